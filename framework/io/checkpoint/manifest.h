// A checkpoint's manifest: its bytes, and where it says that each tensor lies.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "framework/io/checkpoint/reader.h"
#include "proto/checkpoint.pb.h"

namespace lode::internal {

using Manifest = proto::checkpoint::Manifest;

absl::Status Damaged(const std::string& how);
uint32_t ExtendCrc(uint32_t crc, const void* bytes, size_t size);

absl::StatusOr<std::string> SealManifest(const Manifest& manifest);
// Errors name the file.
absl::StatusOr<Manifest> ReadManifest(const std::filesystem::path& prefix,
                                      const LoadLimits& limits);

// Fails unless the pieces make up whole tensors, and each data file has exactly their size.
absl::StatusOr<CheckpointContents> OpenContents(const std::filesystem::path& prefix,
                                                const Manifest& manifest);

}  // namespace lode::internal
