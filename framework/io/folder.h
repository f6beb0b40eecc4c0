// What saves need of the folder that they write in.
#pragma once

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/io/file.h"

namespace lode {

// Sorted, hidden ones included. An empty path is the working folder, and a missing one has none.
std::vector<std::filesystem::path> EntriesOf(const std::filesystem::path& folder);

// Whether `path` is `folder` or lies below it, going by their names alone.
bool IsWithin(const std::filesystem::path& path, const std::filesystem::path& folder);

// Waits until the folder's list of names is on the disk. Some file systems cannot do that, nor the
// locking below, which is no reason to give up a save.
void SyncFolder(const std::filesystem::path& folder);

// Saves take turns at changing the names in a folder. A turn lasts while the result is open.
[[nodiscard]] OpenFile LockFolder(const std::filesystem::path& folder);

// Removes the temporary files of processes that were killed while they wrote there.
void RemoveLeftovers(const std::filesystem::path& folder);

}  // namespace lode
