// Public API: the forms in which an export stores the rows of a table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace lode {

// Numbered as in files. A row in int8 is a float32 scale, and then a multiple of it for each value.
enum class RowFormat : uint32_t { kFloat32 = 0, kFloat16 = 1, kInt8 = 2 };

std::string_view RowFormatName(RowFormat format);
absl::StatusOr<RowFormat> ParseRowFormat(std::string_view name);

namespace internal {

size_t RowBytes(RowFormat format, int64_t width);

// A stored row need not be aligned.
void DecodeRow(RowFormat format, const std::byte* row, int64_t width, float* values);
// Returns false if the format cannot hold one of the values.
bool EncodeRow(RowFormat format, const float* values, int64_t width, std::byte* row);

}  // namespace internal
}  // namespace lode
