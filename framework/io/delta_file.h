// The file of a delta. docs/formats.md gives the layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/io/model.h"
#include "framework/table/keyed_table.h"

namespace lode::internal {

// What a delta says of one weight. It lists those that have not changed too, to know its base by.
struct WeightChange {
  enum class Kind : uint32_t {
    kNone,
    kWhole,  // The payload is the tensor's bytes.
    kRows,   // It is PackedRows.
  };

  std::string name;
  TableVersion before;
  TableVersion after;
  Kind kind = Kind::kNone;
  RowFormat format = RowFormat::kFloat32;  // In which the base holds its rows.
  std::shared_ptr<const std::byte> payload;
  size_t size = 0;
};

// That of a table, or for a host tensor the checksum of its values.
TableVersion VersionOfWeight(const Tensor& weight);

bool IsDeltaFile(const std::filesystem::path& path);

// Gives the file's size. It appears whole or not at all.
absl::StatusOr<uint64_t> WriteDeltaFile(const std::filesystem::path& path,
                                        const std::vector<WeightChange>& changes);
// Errors do not name the file. Throws std::bad_alloc.
absl::StatusOr<std::vector<WeightChange>> ReadDeltaFile(const std::filesystem::path& path,
                                                        const LoadLimits& limits);

}  // namespace lode::internal
