// The files of a checkpoint: one manifest, and the data files of the generation that it names.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace lode::internal {

inline constexpr char kCheckpointSuffix[] = ".lodeckpt";
inline constexpr std::string_view kCheckpointMagic = "LODECKPT";

// Values are checked, downloaded and dealt out this many bytes at a time.
inline constexpr size_t kCheckpointChunk = 1 << 20;

using CheckpointNotes = std::map<std::string, std::string, std::less<>>;

// `prefix` may already end in the suffix.
std::filesystem::path ManifestPath(const std::filesystem::path& prefix);

// `tail` tells the files of one generation apart.
std::filesystem::path GenerationPath(const std::filesystem::path& prefix, uint64_t generation,
                                     std::string_view tail);

// The manifest, whether or not it exists, and then the data files of any generation.
std::vector<std::filesystem::path> CheckpointFiles(const std::filesystem::path& prefix);

// Whether a save to `prefix` may write or remove a file of this name in its folder.
bool IsCheckpointFile(const std::filesystem::path& prefix, const std::string& name);

// Removes the files beside the manifest whose generation is `doomed`, as far as it can.
void RemoveGenerations(const std::filesystem::path& prefix,
                       const std::function<bool(uint64_t)>& doomed);

}  // namespace lode::internal
