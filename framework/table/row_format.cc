#include "framework/table/row_format.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "framework/base/status.h"
#include "framework/tensor/half.h"

namespace lode {

std::string_view RowFormatName(RowFormat format) {
  if (format == RowFormat::kFloat32) return "float32";
  return format == RowFormat::kFloat16 ? "float16" : "int8";
}

absl::StatusOr<RowFormat> ParseRowFormat(std::string_view name) {
  for (const RowFormat format : {RowFormat::kFloat32, RowFormat::kFloat16, RowFormat::kInt8}) {
    if (name == RowFormatName(format)) return format;
  }
  return Invalid("rows cannot be stored as '", name, "'; use float32, float16 or int8");
}

namespace internal {

size_t RowBytes(RowFormat format, int64_t width) {
  if (format == RowFormat::kInt8) return sizeof(float) + width;
  return width * (format == RowFormat::kFloat16 ? sizeof(Float16) : sizeof(float));
}

void DecodeRow(RowFormat format, const std::byte* row, int64_t width, float* values) {
  if (format == RowFormat::kFloat32) {
    std::memcpy(values, row, width * sizeof(float));
  } else if (format == RowFormat::kFloat16) {
    for (int64_t i = 0; i < width; ++i) {
      Float16 half = {};
      std::memcpy(&half, row + i * sizeof half, sizeof half);
      values[i] = half;
    }
  } else {
    float scale = 0;
    std::memcpy(&scale, row, sizeof scale);
    const auto* levels = reinterpret_cast<const int8_t*>(row + sizeof scale);
    for (int64_t i = 0; i < width; ++i) values[i] = scale * static_cast<float>(levels[i]);
  }
}

bool EncodeRow(RowFormat format, const float* values, int64_t width, std::byte* row) {
  if (format == RowFormat::kFloat32) {
    std::memcpy(row, values, width * sizeof(float));
    return true;
  }
  float largest = 0;
  for (int64_t i = 0; i < width; ++i) {
    if (!std::isfinite(values[i])) return false;
    largest = std::max(largest, std::fabs(values[i]));
  }
  if (format == RowFormat::kFloat16) {
    for (int64_t i = 0; i < width; ++i) {
      const Float16 half(values[i]);
      std::memcpy(row + i * sizeof half, &half, sizeof half);
    }
    return std::isfinite(static_cast<float>(Float16(largest)));
  }
  constexpr float kLevels = 127;
  const float scale = largest / kLevels;
  std::memcpy(row, &scale, sizeof scale);
  auto* levels = reinterpret_cast<int8_t*>(row + sizeof scale);
  for (int64_t i = 0; i < width; ++i) {
    const float level = scale > 0 ? std::clamp(values[i] / scale, -kLevels, kLevels) : 0;
    levels[i] = static_cast<int8_t>(std::lrint(level));
  }
  return true;
}

}  // namespace internal
}  // namespace lode
