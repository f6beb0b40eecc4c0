// Keeps what an earlier run of `lode train` left under the names that this one writes.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace lode::cli {

// The files keep their names, in a folder "earlier-run-N" beside them. They stay in place as well,
// until the caller replaces them.
class EarlierRun {
 public:
  // Picks a number that none of the folders of `outputs` has used.
  explicit EarlierRun(const std::vector<std::filesystem::path>& outputs);

  // Passes over files that do not exist, and says where the others now are. `what` names them all.
  // Files that will be replaced whole are linked, which costs no room.
  enum class Fate { kReplaced, kChanged };
  absl::Status Keep(const std::string& what, std::vector<std::filesystem::path> files, Fate fate);

 private:
  std::filesystem::path FolderBeside(const std::filesystem::path& file) const;

  int number_ = 1;
};

}  // namespace lode::cli
