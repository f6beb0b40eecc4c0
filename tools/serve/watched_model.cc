#include "tools/serve/watched_model.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "executor/delta.h"
#include "framework/base/status.h"
#include "framework/device/memory_use.h"
#include "framework/io/folder.h"
#include "framework/io/load_limits.h"
#include "framework/io/model_files.h"
#include "tools/serve/log.h"

namespace lode::serve {
namespace {

namespace fs = std::filesystem;

std::string StampOf(const fs::path& path) {
  struct stat file = {};
  stat(path.c_str(), &file);
  return Cat(file.st_dev, " ", file.st_ino, " ", file.st_size, " ", file.st_mtim.tv_sec, " ",
             file.st_mtim.tv_nsec, " ", file.st_ctim.tv_sec, " ", file.st_ctim.tv_nsec);
}

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

// Links are not followed, so that one can be pointed at a new version.
std::string NameOfModel(const std::string& given) {
  std::error_code ignored;
  fs::path path = fs::absolute(given, ignored).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  if (IsFolder(path)) return path.filename();
  const std::string stem = PathExists(path) ? path.stem() : path.filename();
  const bool says_nothing = stem == "inference" || stem == "model" || stem == "__model__";
  return says_nothing ? path.parent_path().filename().string() : stem;
}

}  // namespace

WatchedModel::WatchedModel(const std::string& argument, const cli::Flags& flags, Metrics& metrics)
    : flags_(flags), metrics_(metrics) {
  const size_t split = argument.find('=');
  const bool named = split < argument.find('/') && !FindProgramFile(argument).ok();
  path_ = named ? argument.substr(split + 1) : argument;
  name_ = named ? argument.substr(0, split) : NameOfModel(argument);
}

std::shared_ptr<const LoadedModel> WatchedModel::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

absl::Status WatchedModel::Open() {
  constexpr int kTries = 3;
  absl::Status status = Load();
  for (int i = 1; i < kTries && absl::IsAborted(status); ++i) status = Load();
  LODE_RETURN_IF_ERROR(status);
  // A rate needs a series that begins at 0.
  for (const char* result : {"ok", "failed"}) {
    metrics_.Add(Metric::kReloads, name_, 0, result);
    metrics_.Add(Metric::kDeltas, name_, 0, result);
  }
  metrics_.Add(Metric::kQueueLength, name_, 0);
  metrics_.Add(Metric::kFailedBatches, name_, 0);
  Log(name_, ": ", current()->batching);
  return absl::OkStatus();
}

void WatchedModel::Poll() {
  if (must_trim_ && replaced_.expired()) {
    must_trim_ = false;
    internal::ReturnFreedMemory();
  }
  const Stamps files = ModelFiles();
  const Stamps deltas = DeltaFiles();
  // Files that are still changing may be half written.
  const bool files_settled = std::exchange(seen_files_, files) == files;
  const Stamps earlier_deltas = std::exchange(seen_deltas_, deltas);
  if (!files_settled) return;
  Stamps settled = deltas;
  std::erase_if(settled, [&](const auto& delta) {
    const auto earlier = earlier_deltas.find(delta.first);
    return earlier == earlier_deltas.end() || earlier->second != delta.second;
  });
  const bool has_new_delta =
      !std::includes(tried_deltas_.begin(), tried_deltas_.end(), settled.begin(), settled.end());
  if (files != tried_files_ || (has_new_delta && !current()->updatable)) {
    const absl::Status status = UnlessOutOfMemory([&] { return Load(); });
    must_trim_ = true;
    if (absl::IsAborted(status)) return;
    metrics_.Add(Metric::kReloads, name_, 1, status.ok() ? "ok" : "failed");
    if (status.ok()) return Log(name_, ": reloaded; ", current()->batching);
    Log(name_, ": the old model goes on serving, as the new one is broken: ", status.message());
  }
  if (has_new_delta && current()->updatable) {
    tried_deltas_ = settled;
    ApplyDeltas(*current(), settled);
  }
}

WatchedModel::Stamps WatchedModel::ModelFiles() const {
  Stamps stamps;
  for (const fs::path& file : FilesOfModel(path_, program_)) stamps[file] = StampOf(file);
  return stamps;
}

WatchedModel::Stamps WatchedModel::DeltaFiles() const {
  Stamps stamps;
  const absl::StatusOr<fs::path> program = FindProgramFile(path_);
  if (!program.ok()) return stamps;
  // A model that was not named by its folder may share that with others.
  const std::string prefix = IsFolder(path_) ? "" : program->stem().string() + ".";
  for (const fs::path& file : EntriesOf(program->parent_path())) {
    const std::string name = file.filename();
    if (name.ends_with(".delta") && name.starts_with(prefix) && name[0] != '.')
      stamps[file] = StampOf(file);
  }
  return stamps;
}

// Fails as Aborted if the files changed meanwhile.
absl::Status WatchedModel::Load() {
  if (absl::StatusOr<Program> program = LoadProgram(path_, flags_.load_limits); program.ok()) {
    program_ = *std::move(program);
  }
  const Stamps files = ModelFiles();
  const Stamps deltas = DeltaFiles();
  auto loaded = LoadedModel::Load(name_, path_, flags_, /*updatable=*/!deltas.empty());
  if (ModelFiles() != files) {
    return Error(absl::StatusCode::kAborted, path_, " changed while it was being loaded");
  }
  tried_files_ = files;
  if (loaded.ok() || current() == nullptr || !current()->updatable) tried_deltas_ = deltas;
  LODE_RETURN_IF_ERROR(loaded.status());
  applied_.clear();
  ApplyDeltas(**loaded, deltas);
  replaced_ = current();
  const std::lock_guard lock(mutex_);
  current_.swap(*loaded);  // The old one is freed after the lock is.
  return absl::OkStatus();
}

// A delta applies only to its own base, so trying them all until none fits finds their order.
void WatchedModel::ApplyDeltas(const LoadedModel& model, const Stamps& deltas) {
  struct Pending {
    fs::path file;
    std::string stamp;
    absl::Status status;
  };
  std::vector<Pending> pending;
  std::set<std::string> present;
  for (const auto& [file, stamp] : deltas) {
    present.insert(stamp);
    if (!applied_.contains(stamp)) pending.push_back({file, stamp});
  }
  // That puts 9.delta before 10.delta, which saves a second round.
  std::stable_sort(pending.begin(), pending.end(), [](const Pending& a, const Pending& b) {
    return a.file.native().size() < b.file.native().size();
  });
  do {
    for (Pending& delta : pending) {
      delta.status = ApplyDelta(delta.file, *model.scope, flags_.load_limits);
      if (!delta.status.ok()) continue;
      applied_.insert(delta.stamp);
      metrics_.Add(Metric::kDeltas, name_, 1, "ok");
      Log(name_, ": applied ", delta.file.string());
    }
  } while (std::erase_if(pending, [](const Pending& delta) { return delta.status.ok(); }) > 0);
  for (const Pending& delta : pending) {
    if (!refused_.insert(delta.stamp).second) continue;
    metrics_.Add(Metric::kDeltas, name_, 1, "failed");
    Log(name_, ": did not apply ", delta.status.message());
  }
  const auto is_gone = [&](const std::string& stamp) { return !present.contains(stamp); };
  std::erase_if(applied_, is_gone);
  std::erase_if(refused_, is_gone);
}

}  // namespace lode::serve
