#include "tools/cli/train/earlier_run.h"

#include <algorithm>

#include "framework/base/status.h"
#include "framework/io/folder.h"
#include "framework/io/model_files.h"

namespace lode::cli {
namespace {

namespace fs = std::filesystem;

absl::Status CopyDurably(const fs::path& from, const fs::path& to) {
  constexpr uint64_t kChunk = 1 << 20;
  LODE_ASSIGN_OR_RETURN(InputFile source, InputFile::Open(from));
  OutputFile copy(to, {from});
  while (source.remaining() > 0) {
    LODE_ASSIGN_OR_RETURN(const std::string bytes,
                          source.ReadString(std::min(source.remaining(), kChunk)));
    copy.Write(bytes);
  }
  LODE_RETURN_IF_ERROR(copy.Sync());
  return copy.Commit();
}

bool HardLink(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::create_directory(to.parent_path(), error);
  fs::create_hard_link(fs::canonical(from, error), to, error);
  return !error;
}

}  // namespace

EarlierRun::EarlierRun(const std::vector<fs::path>& outputs) {
  const auto is_used = [&](const fs::path& file) { return PathExists(FolderBeside(file)); };
  while (std::ranges::any_of(outputs, is_used)) ++number_;
}

absl::Status EarlierRun::Keep(const std::string& what, std::vector<fs::path> files, Fate fate) {
  std::erase_if(files, [](const fs::path& file) { return !PathExists(file) || IsStream(file); });
  if (files.empty()) return absl::OkStatus();
  const fs::path parent = files[0].parent_path();
  const auto kept = [&](const fs::path& file) { return FolderBeside(file) / file.filename(); };
  // Another run in the same folder may have picked the same number.
  const OpenFile turn = LockFolder(parent);
  while (std::ranges::any_of(files, PathExists, kept)) ++number_;
  for (const fs::path& file : files) {
    if (fate == Fate::kReplaced && HardLink(file, kept(file))) continue;
    LODE_RETURN_IF_ERROR(InContext(CopyDurably(file, kept(file)), "cannot keep ", file.string()));
  }
  SyncFolder(FolderBeside(files[0]));
  SyncFolder(parent);
  WarnOnce(Cat("the earlier ", what, " is kept in ", FolderBeside(files[0]).string()));
  return absl::OkStatus();
}

fs::path EarlierRun::FolderBeside(const fs::path& file) const {
  return file.parent_path() / Cat("earlier-run-", number_);
}

}  // namespace lode::cli
