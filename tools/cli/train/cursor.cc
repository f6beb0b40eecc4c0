#include "tools/cli/train/cursor.h"

#include <sstream>

#include "framework/base/status.h"
#include "tools/cli/formats/json_tensor.h"
#include "tools/cli/formats/json_writer.h"

namespace lode::cli {

std::optional<int64_t> Cursor::StepsAfter(int64_t epochs, int64_t batch) const {
  if (epochs <= epochs_) return steps_;
  if (examples_ == kUncounted) return std::nullopt;
  const auto steps_for = [&](int64_t examples) { return (examples + batch - 1) / batch; };
  return steps_ + steps_for(examples_ - taken_) + (epochs - epochs_ - 1) * steps_for(examples_);
}

void Cursor::Advance(int64_t examples, bool ends_epoch) {
  ++steps_;
  epochs_ += ends_epoch;
  taken_ = ends_epoch ? 0 : taken_ + examples;
}

std::string Cursor::ToNote() const {
  std::ostringstream note;
  {
    JsonLine json(note);
    json.Key("steps").Integer(steps_).Key("epochs").Integer(epochs_).Key("taken").Integer(taken_);
    json.Key("examples")
        .Integer(examples_)
        .Key("shuffle")
        .Bool(shuffle_)
        .Key("seed")
        .Integer(seed_);
    if (!fingerprint_.empty()) json.Key("files").String(fingerprint_);
    if (!contents_.empty()) json.Key("contents").String(contents_);
  }
  return note.str();
}

absl::Status Cursor::Restore(std::string_view note) {
  simdjson::dom::parser parser;
  const absl::StatusOr<Json> json = ParseJson(parser, note);
  const auto read = [&](const char* key, auto& to) {
    return json.ok() && (*json)[key].get(to) == simdjson::SUCCESS;
  };
  constexpr int64_t kMostSteps = int64_t{1} << 60;
  Cursor saved;
  if (std::string_view contents; read("contents", contents)) saved.contents_ = contents;
  if (std::string_view files; read("files", files)) saved.fingerprint_ = files;
  LODE_REQUIRE(read("steps", saved.steps_) && read("epochs", saved.epochs_) &&
                   read("taken", saved.taken_) && read("examples", saved.examples_) &&
                   read("shuffle", saved.shuffle_) && read("seed", saved.seed_) &&
                   saved.epochs_ >= 0 && saved.epochs_ <= saved.steps_ &&
                   saved.steps_ < kMostSteps && saved.taken_ >= 0 && saved.taken_ < saved.examples_,
               "the checkpoint's position in the data makes no sense; leave out --resume");
  data_has_changed_ =
      saved.contents_ != contents_ || (contents_.empty() && saved.examples_ != examples_);
  steps_ = saved.steps_;
  epochs_ = saved.epochs_;
  if (saved.examples_ == examples_ && saved.fingerprint_ == fingerprint_ &&
      saved.shuffle_ == shuffle_ && (!shuffle_ || saved.seed_ == seed_)) {
    taken_ = saved.taken_;
  } else if (saved.taken_ > 0) {
    WarnOnce(Cat("epoch ", epochs_ + 1, " starts again, since the checkpoint was saved with ",
                 saved.examples_ != kUncounted        ? Cat(saved.examples_, " examples")
                 : saved.fingerprint_ == fingerprint_ ? "these files"
                                                      : "other files or another --shuffle-buffer",
                 " and ", saved.shuffle_ ? Cat("--seed ", saved.seed_) : "--no-shuffle"));
  }
  return absl::OkStatus();
}

}  // namespace lode::cli
