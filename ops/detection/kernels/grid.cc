#include <algorithm>
#include <cmath>

#include <numeric>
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

// Blends the samples of the two layers around each position.
template <class T>
void SampleVolumeGrid(const GridSamplerArgs& op) {
  const Shape& in = op.x.shape;
  const int64_t points = op.grid.shape.Product(1, 4);
  for (int64_t i = 0; i < in[0] * points; ++i) {
    const T* point = op.grid.as<T>() + 3 * i;
    const BilinearTaps<T> taps(GridPixel(op.attrs, point[0], in[4]),
                               GridPixel(op.attrs, point[1], in[3]), in[3], in[4]);
    const BilinearTaps<T> layers(GridPixel(op.attrs, point[2], in[2]), 0, 1, in[2]);
    for (int64_t plane = i / points * in[1]; plane < (i / points + 1) * in[1]; ++plane) {
      T sum = 0;
      for (const int side : {0, 1}) {
        if (layers.offsets[side] < 0) continue;
        const T* layer = op.x.as<T>() + (plane * in[2] + layers.offsets[side]) * in[3] * in[4];
        sum += layers.weights[side] * taps.Sample(layer);
      }
      op.output.as<T>()[plane * points + i % points] = sum;
    }
  }
}

}  // namespace

absl::Status Infer(const GridSamplerArgs& op) {
  const int axes = op.x.rank() == 5 ? 3 : 2;
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, axes + 2));
  LODE_RETURN_IF_ERROR(
      CheckShape("Grid", op.grid,
                 Shape{op.x.rows(), kUnknown, kUnknown, kUnknown}.Slice(0, axes + 1).Append(axes)));
  LODE_REQUIRE(op.x.shape.Product(2, axes + 2) != 0, "X has shape ", op.x.shape,
               ", with no pixel to sample");
  op.output.shape = op.x.shape.Slice(0, 2).Append(op.grid.shape.dims().subspan(1, axes));
  return absl::OkStatus();
}

absl::Status RunCpu(const GridSamplerArgs& op) {
  if (op.output.numel() == 0) return absl::OkStatus();
  VisitFloat(op.x.dtype,
             [&]<class T>(T) { op.x.rank() == 4 ? SampleGrid<T>(op) : SampleVolumeGrid<T>(op); });
  return absl::OkStatus();
}

absl::Status Infer(const AffineGridArgs& op) {
  const std::vector<int64_t>& shape = op.attrs.output_shape;
  LODE_REQUIRE(shape.size() == 4 || shape.size() == 5, "output_shape has ", shape.size(),
               " entries, but must be [N, C, H, W] or [N, C, D, H, W]");
  const int64_t axes = std::ssize(shape) - 2;
  LODE_RETURN_IF_ERROR(CheckShape("Theta", op.theta, {kUnknown, axes, axes + 1}));
  op.output.shape = {op.theta.rows()};
  for (int i = 0; i < axes; ++i) op.output.shape.Append(std::max(shape[2 + i], kUnknown));
  op.output.shape.Append(axes);
  return absl::OkStatus();
}

absl::Status RunCpu(const AffineGridArgs& op) {
  if (op.output.numel() == 0) return absl::OkStatus();
  const Shape& shape = op.output.shape;
  const int axes = shape.rank() - 2;
  const auto coordinate = [&](int64_t i, int64_t size) {
    if (!op.attrs.align_corners) return (2.0 * i + 1) / size - 1;
    return size > 1 ? 2.0 * i / (size - 1) - 1 : -1;
  };
  VisitFloat(op.theta.dtype, [&]<class T>(T) {
    T* out = op.output.as<T>();
    for (int64_t point = 0, count = op.output.numel() / axes; point < count; ++point) {
      double position[4];  // x, y and perhaps z, and then a 1.
      int64_t rest = point;
      for (int i = 0; i < axes; rest /= shape[axes - i++])
        position[i] = coordinate(rest % shape[axes - i], shape[axes - i]);
      position[axes] = 1;
      const T* theta = op.theta.as<T>() + rest * axes * (axes + 1);
      for (int i = 0; i < axes; ++i, theta += axes + 1)
        *out++ = static_cast<T>(std::inner_product(theta, theta + axes + 1, position, 0.0));
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
