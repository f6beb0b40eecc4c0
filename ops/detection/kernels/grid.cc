#include <algorithm>
#include <cmath>

#include "framework/base/parallel.h"
#include "ops/detection/args.h"
#include "ops/detection/kernels/taps.h"

namespace lode::kernels {
namespace {

// The position in pixels that a grid's coordinate stands for.
template <class T>
T GridPixel(const GridSamplerAttrs& attrs, T coordinate, int64_t size) {
  const T margin = attrs.align_corners ? 0 : 0.5;  // From the outer pixels' centres to -1 and 1.
  const T span = size - 1 + 2 * margin;
  T position = (coordinate + 1) * (span / 2);
  if (attrs.padding_mode == GridPadding::kReflection) {
    const T within = span > 0 ? std::fmod(std::abs(position), 2 * span) : 0;
    position = std::min(within, 2 * span - within);
  }
  position -= margin;
  if (attrs.padding_mode != GridPadding::kZeros) position = std::clamp<T>(position, 0, size - 1);
  return attrs.mode == GridSampleMode::kNearest ? std::round(position) : position;
}

template <class T>
void SampleGrid(const GridSamplerArgs& op) {
  const int64_t channels = op.x.shape[1];
  const int64_t height = op.x.shape[2];
  const int64_t width = op.x.shape[3];
  const int64_t pixels = height * width;
  const int64_t points = op.grid.shape.Product(1, 3);
  auto* taps = op.scratch.Take<BilinearTaps<T>>(points);
  for (int64_t image = 0; image < op.x.rows(); ++image) {
    for (int64_t i = 0; i < points; ++i) {
      const T* point = op.grid.as<T>() + 2 * (image * points + i);
      taps[i] = {GridPixel(op.attrs, point[0], width), GridPixel(op.attrs, point[1], height),
                 height, width};
    }
    ParallelRanges(channels, 32 * points, [&](int64_t begin, int64_t end) {
      for (int64_t plane = image * channels + begin; plane < image * channels + end; ++plane) {
        T* out = op.output.as<T>() + plane * points;
        for (int64_t i = 0; i < points; ++i) out[i] = taps[i].Sample(op.x.as<T>() + plane * pixels);
      }
    });
  }
}

}  // namespace

absl::Status Infer(const GridSamplerArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, 4));
  LODE_RETURN_IF_ERROR(CheckShape("Grid", op.grid, {op.x.rows(), kUnknown, kUnknown, 2}));
  LODE_REQUIRE(op.x.shape.Product(2, 4) != 0, "X has shape ", op.x.shape,
               ", with no pixel to sample");
  op.output.shape = {op.x.rows(), op.x.shape[1], op.grid.shape[1], op.grid.shape[2]};
  return absl::OkStatus();
}

absl::Status RunCpu(const GridSamplerArgs& op) {
  if (op.output.numel() > 0) VisitFloat(op.x.dtype, [&]<class T>(T) { SampleGrid<T>(op); });
  return absl::OkStatus();
}

absl::Status Infer(const AffineGridArgs& op) {
  LODE_RETURN_IF_ERROR(CheckShape("Theta", op.theta, {kUnknown, 2, 3}));
  const std::vector<int64_t>& shape = op.attrs.output_shape;
  LODE_REQUIRE(shape.size() == 4, "output_shape has ", shape.size(),
               " entries, but must be [N, C, H, W]");
  op.output.shape = {op.theta.rows(), std::max(shape[2], kUnknown), std::max(shape[3], kUnknown),
                     2};
  return absl::OkStatus();
}

absl::Status RunCpu(const AffineGridArgs& op) {
  if (op.output.numel() == 0) return absl::OkStatus();
  const int64_t height = op.output.shape[1];
  const int64_t width = op.output.shape[2];
  const auto coordinate = [&](int64_t i, int64_t size) {
    if (!op.attrs.align_corners) return (2.0 * i + 1) / size - 1;
    return size > 1 ? 2.0 * i / (size - 1) - 1 : -1;
  };
  VisitFloat(op.theta.dtype, [&]<class T>(T) {
    T* out = op.output.as<T>();
    for (int64_t line = 0; line < op.theta.rows() * height; ++line) {
      const T* theta = op.theta.as<T>() + line / height * 6;
      const double y = coordinate(line % height, height);
      for (int64_t column = 0; column < width; ++column) {
        const double x = coordinate(column, width);
        *out++ = static_cast<T>(theta[0] * x + theta[1] * y + theta[2]);
        *out++ = static_cast<T>(theta[3] * x + theta[4] * y + theta[5]);
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
