// Public API: making tables smaller for serving, and shipping only what has changed. See
// docs/keyed-tables.md.
#pragma once

#include <cstdint>
#include <filesystem>

#include "absl/status/statusor.h"
#include "framework/io/model.h"
#include "framework/table/row_format.h"

namespace lode {

// The inference model with its tables' rows in `format`, for SaveModel. That goes for keyed tables,
// and for the float32 matrices that only lookups read. Those become keyed by the numbers of their
// rows, so they too can be served from disk. Paddle cannot run the result.
absl::StatusOr<Model> PackTables(Model model, RowFormat format);

struct DeltaStats {
  int64_t rows = 0;     // Of tables.
  int64_t tensors = 0;  // The weights that it holds whole.
  uint64_t bytes = 0;
};

// Writes to `path` what has changed in `weights` since an export, a checkpoint or an earlier delta.
// ApplyDelta takes it. Keyed tables must be as training or a checkpoint has them, and `since` must
// be from their own past. It replaces no file but an older delta.
absl::StatusOr<DeltaStats> SaveDelta(const std::filesystem::path& path, const TensorMap& weights,
                                     const std::filesystem::path& since,
                                     const LoadLimits& limits = {});

}  // namespace lode
