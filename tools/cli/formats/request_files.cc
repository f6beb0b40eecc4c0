#include "tools/cli/formats/request_files.h"

#include <algorithm>

#include "framework/base/status.h"
#include "framework/io/folder.h"

namespace lode::cli {

RequestFiles::RequestFiles(const std::string& input) : confined_(true) {
  const std::filesystem::path own = IsDescriptor(input) ? "" : std::filesystem::path(input);
  for (const std::filesystem::path& folder : {std::filesystem::path(), own.parent_path()}) {
    std::error_code missing;
    base_ = std::filesystem::canonical(folder / ".", missing);
    if (!missing) allowed_.push_back(base_);
  }
}

RequestFiles RequestFiles::None() {
  RequestFiles none;
  none.confined_ = true;
  return none;
}

absl::StatusOr<std::filesystem::path> RequestFiles::Find(std::string_view name) const {
  if (!confined_) return name;
  LODE_REQUIRE(!allowed_.empty(), "this request cannot name a file; give the values themselves");
  // A ".." is resolved by name alone, or a detour would tell whether a folder elsewhere exists.
  std::error_code missing;
  std::filesystem::path real =
      std::filesystem::canonical((base_ / name).lexically_normal(), missing);
  const auto holds_it = [&](const std::filesystem::path& folder) { return IsWithin(real, folder); };
  LODE_REQUIRE(!missing && name.find('\0') == name.npos && std::ranges::any_of(allowed_, holds_it),
               name,
               ": cannot read it: there is no such file inside the working folder or the folder of "
               "the requests, and a request may read no others");
  return real;
}

}  // namespace lode::cli
