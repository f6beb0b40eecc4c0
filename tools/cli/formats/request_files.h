// Where the "file" of a tensor may lead.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace lode::cli {

// Whoever writes a request need not be the user, so its files must lie in the working folder or in
// the folder of the file of requests, or below them.
class RequestFiles {
 public:
  // For a tensor that the user typed in a flag, which may name any file.
  RequestFiles() = default;
  // For the requests of --input.
  explicit RequestFiles(const std::string& input);
  // For the requests of a server, which may name none.
  static RequestFiles None();

  // The error is the same for a file that is missing as for one that is out of bounds.
  absl::StatusOr<std::filesystem::path> Find(std::string_view name) const;

 private:
  bool confined_ = false;
  std::filesystem::path base_;  // Of relative names.
  std::vector<std::filesystem::path> allowed_;
};

}  // namespace lode::cli
