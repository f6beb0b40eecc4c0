#include "tools/cli/train/reporter.h"

#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "absl/strings/str_format.h"
#include "framework/base/status.h"
#include "tools/cli/formats/json_tensor.h"
#include "tools/cli/formats/json_writer.h"
#include "tools/cli/train/signals.h"

namespace lode::cli {
namespace {

constexpr std::chrono::milliseconds kBarPeriod(100);
constexpr std::chrono::seconds kSummaryPeriod(30);  // Where there is no bar.
constexpr char kEraseLine[] = "\r\x1b[K";

// The size of the whole lines at the start of a log that are for steps up to `step`.
uint64_t LogBytesUpTo(const std::string& path, int64_t step) {
  std::ifstream log(path);
  simdjson::dom::parser parser;
  uint64_t bytes = 0;
  for (std::string line; std::getline(log, line) && !log.eof(); bytes += line.size() + 1) {
    const absl::StatusOr<Json> json = ParseJson(parser, line);
    int64_t logged = 0;
    if (!json.ok() || (*json)["step"].get(logged) != simdjson::SUCCESS || logged > step) break;
  }
  return bytes;
}

// Gives up on a signal, so that a reader who has stopped reading cannot keep a run from saving.
bool AwaitRoomInOutput() {
  constexpr int kPeriodMs = 100;
  pollfd output = {STDOUT_FILENO, POLLOUT};
  while (poll(&output, 1, kPeriodMs) != 1) {
    if (StopSignalled()) return false;
  }
  return true;
}

size_t TerminalColumns() {
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Reporter::Reporter(const Flags& flags, std::vector<std::string> names, int64_t steps_done,
                   std::optional<int64_t> last_step, bool speaks, EarlierRun& earlier)
    : flags_(flags),
      names_(std::move(names)),
      steps_done_(steps_done),
      last_step_(last_step),
      speaks_(speaks),
      has_bar_(isatty(STDERR_FILENO) != 0 && !(flags.json && isatty(STDOUT_FILENO) != 0)),
      earlier_(earlier),
      sums_(names_.size()) {}

Reporter::~Reporter() {
  ClearBar();
  std::cout << unprinted_ << std::flush;
}

absl::Status Reporter::OpenLog() {
  const std::filesystem::path path = flags_.train.log;
  if (path.empty() || !speaks_) return absl::OkStatus();
  std::error_code ignored;  // Opening reports what matters.
  std::filesystem::create_directories(path.parent_path(), ignored);
  log_.reset(std::fopen(path.c_str(), "ae"));
  LODE_REQUIRE(log_ != nullptr, "cannot write ", path.string(), ": ", std::strerror(errno));
  LODE_REQUIRE(
      IsStream(path) || flock(fileno(log_.get()), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK,
      "another lode train is writing ", path.string(), "; wait for it, or name another log");
  return absl::OkStatus();
}

// Leaves the lines of the steps that are done, and so of no others.
absl::Status Reporter::TrimLog() {
  const std::string& path = flags_.train.log;
  if (IsStream(path)) return absl::OkStatus();
  const uint64_t bytes = steps_done_ > 0 ? LogBytesUpTo(path, steps_done_) : 0;
  if (bytes == SizeOfFile(path)) return absl::OkStatus();
  LODE_RETURN_IF_ERROR(earlier_.Keep("log " + path, {path}, EarlierRun::Fate::kChanged));
  LODE_REQUIRE(ftruncate(fileno(log_.get()), static_cast<off_t>(bytes)) == 0, "cannot write ", path,
               ": ", std::strerror(errno));
  return absl::OkStatus();
}

absl::Status Reporter::Log(const std::string& line, bool is_first) {
  if (is_first) LODE_RETURN_IF_ERROR(TrimLog());
  LODE_REQUIRE(std::fputs(line.c_str(), log_.get()) >= 0 && std::fflush(log_.get()) == 0,
               "cannot write ", flags_.train.log, ": ", std::strerror(errno));
  return absl::OkStatus();
}

void Reporter::Print(const std::string& line) {
  unprinted_ += line;
  if (!AwaitRoomInOutput()) return;
  if (!(std::cout << unprinted_ << std::flush)) status_.Update(AlreadyReported());
  unprinted_.clear();
}

void Reporter::Step(const StepResult& result) {
  if (!speaks_) return;
  if (flags_.json || log_ != nullptr) {
    std::ostringstream line;
    WriteJson(result, line);
    if (log_ != nullptr) status_.Update(Log(line.str(), result.step == steps_done_ + 1));
    if (flags_.json) Print(line.str());
  }
  for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += result.values[i] * result.examples;
  summed_ += result.examples;
  const Clock::time_point now = Clock::now();
  if (result.ends_epoch || result.ends_run || !result.evaluated.empty() ||
      (!has_bar_ && now - last_line_ >= kSummaryPeriod)) {
    Summarise(result);
    last_line_ = now;
  } else if (has_bar_ && (!bar_shown_ || now - last_bar_ >= kBarPeriod)) {
    DrawBar(result);
    last_bar_ = now;
  }
}

void Reporter::Evaluation(const StepResult& result) {
  if (!speaks_ || result.evaluated.empty()) return;
  if (!flags_.json) return Say(Evaluated(result));
  std::ostringstream line;
  WriteJson(result, line);
  Print(line.str());
}

void Reporter::Say(const std::string& text) {
  ClearBar();
  if (!speaks_) return;
  if (!flags_.json) Print(text + '\n');
  if (flags_.json || !std::cout) std::cerr << text << '\n';
}

void Reporter::WriteJson(const StepResult& result, std::ostream& out) const {
  JsonLine json(out);
  const auto write = [&](const std::vector<double>& values) {
    json.Key("loss").Real(values[0]);
    if (values.size() == 1) return;
    json.Key("metrics").BeginObject();
    for (size_t i = 1; i < values.size(); ++i) json.Key(names_[i]).Real(values[i]);
    json.End();
  };
  if (!result.values.empty()) {
    json.Key("step").Integer(result.step);
    write(result.values);
    json.Key("epoch").Integer(result.epoch);
  }
  if (result.evaluated.empty()) return;
  json.Key("eval").BeginObject();
  write(result.evaluated);
  if (result.auc) json.Key("auc").Real(*result.auc);
}

std::string Reporter::Listed(const std::vector<double>& values) const {
  std::string text;
  for (size_t i = 0; i < values.size(); ++i) {
    absl::StrAppendFormat(&text, "  %s %#.4g", i == 0 ? "loss" : names_[i], values[i]);
  }
  return text;
}

std::string Reporter::Evaluated(const StepResult& result) const {
  return Cat("eval", Listed(result.evaluated),
             result.auc ? absl::StrFormat("  auc %.4f", *result.auc) : "");
}

void Reporter::Summarise(const StepResult& result) {
  for (double& sum : sums_) sum /= static_cast<double>(summed_);
  if (!flags_.json) {
    Say(Cat("epoch ", result.epoch, "  step ", result.step, last_step_ ? Cat("/", *last_step_) : "",
            Listed(sums_), result.evaluated.empty() ? "" : "  |  " + Evaluated(result)));
  }
  sums_.assign(sums_.size(), 0);
  summed_ = 0;
}

std::string Reporter::Progress(int64_t step) const {
  if (!last_step_) return Cat("step ", step);
  constexpr size_t kCells = 20;
  const int64_t last = *last_step_;
  const auto filled = static_cast<size_t>(static_cast<double>(step) / last * kCells);
  const std::chrono::duration<double> spent = Clock::now() - started_;
  const auto left =
      static_cast<int64_t>(std::min(spent.count() / (step - steps_done_) * (last - step), 1e12));
  return absl::StrFormat("[%s%s] %d/%d  %d:%02d:%02d left", std::string(filled, '='),
                         std::string(kCells - filled, ' '), step, last, left / 3600, left / 60 % 60,
                         left % 60);
}

void Reporter::DrawBar(const StepResult& result) {
  const std::string text =
      Cat(Progress(result.step), "  epoch ", result.epoch, Listed(result.values));
  std::cerr << kEraseLine + text.substr(0, TerminalColumns() - 1);
  bar_shown_ = true;
}

void Reporter::ClearBar() {
  if (std::exchange(bar_shown_, false)) std::cerr << kEraseLine;
}

}  // namespace lode::cli
