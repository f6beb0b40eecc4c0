#include "tools/cli/train/claim.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "framework/base/status.h"
#include "framework/io/checkpoint/files.h"

namespace lode::cli {

absl::StatusOr<std::unique_ptr<Claim>> Claim::Make(const std::filesystem::path& prefix) {
  const std::filesystem::path path =
      prefix.parent_path() / Cat(".", internal::ManifestPath(prefix).filename().string(), ".lock");
  while (true) {
    OpenFile file(std::fopen(path.c_str(), "ae"));
    LODE_REQUIRE(file != nullptr, "cannot write ", path.string(), ": ", std::strerror(errno));
    LODE_REQUIRE(flock(fileno(file.get()), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK,
                 "another lode train is writing ", prefix.string(),
                 "; wait for it, or name another checkpoint");
    // The last holder may have removed the file between the opening and the locking.
    struct stat status = {};
    if (fstat(fileno(file.get()), &status) != 0 || status.st_nlink > 0) {
      return std::make_unique<Claim>(path, std::move(file));
    }
  }
}

}  // namespace lode::cli
