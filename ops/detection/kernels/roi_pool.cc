#include <algorithm>
#include <cmath>

#include "framework/base/parallel.h"
#include "ops/detection/args.h"
#include "ops/detection/kernels/batches.h"

namespace lode::kernels {
namespace {

// The pixels of one bin along one side.
struct PixelRange {
  // Cut to the image, whatever the bounds are.
  PixelRange(double low, double high, int64_t pixels)
      : begin(Within(low, pixels)), end(std::max(begin, Within(high, pixels))) {}

  static int64_t Within(double edge, int64_t pixels) {
    return edge > 0 ? static_cast<int64_t>(std::min(edge, static_cast<double>(pixels))) : 0;
  }

  int64_t begin;
  int64_t end;
};

// Calls pool(index in Out, image, rows, columns) for each result. A box's edges along a side give
// the pixels of its bins by side(near, far, bin, bins, pixels).
template <class T, class Args, class Side, class Pool>
absl::Status ForEachRoiBin(const Args& op, const Side& side, const Pool& pool) {
  LODE_ASSIGN_OR_RETURN(const auto offsets, BoxOffsetsOf(op.rois, op.rois_num, op.scratch));
  const Shape& shape = op.out.shape;
  const int64_t results = op.out.row_size();
  ParallelRanges(op.rois.rows(), 32 * results, [&](int64_t begin, int64_t end) {
    for (int64_t roi = begin; roi < end; ++roi) {
      const int64_t image =
          std::upper_bound(offsets.begin(), offsets.end(), roi) - offsets.begin() - 1;
      const T* box = op.rois.template as<T>() + 4 * roi;
      for (int64_t bin = 0; results > 0 && bin < shape[2] * shape[3]; ++bin) {
        const PixelRange rows = side(box[1], box[3], bin / shape[3], shape[2], op.x.shape[2]);
        const PixelRange columns = side(box[0], box[2], bin % shape[3], shape[3], op.x.shape[3]);
        for (int64_t i = bin; i < results; i += shape[2] * shape[3])
          pool(roi * results + i, image, rows, columns);
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(const RoiPoolArgs& op) {
  LODE_RETURN_IF_ERROR(InferRoiBins(op));
  if (op.argmax != nullptr) {
    op.argmax->shape = op.out.shape;
    op.argmax->dtype = DType::kInt64;
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const RoiPoolArgs& op) {
  const Shape& in = op.x.shape;
  const int64_t bins_in_box = op.attrs.pooled_height * op.attrs.pooled_width;
  return VisitFloat(op.x.dtype, [&]<class T>(T) {
    const auto side = [&](T near, T far, int64_t bin, int64_t bins, int64_t pixels) {
      const T start = std::round(near * op.attrs.spatial_scale);
      const T length = std::max<T>(std::round(far * op.attrs.spatial_scale) - start + 1, 1) / bins;
      return PixelRange(start + std::floor(bin * length), start + std::ceil((bin + 1) * length),
                        pixels);
    };
    const auto pool = [&](int64_t index, int64_t image, PixelRange rows, PixelRange columns) {
      const T* x = op.x.as<T>() + (image * in[1] + index / bins_in_box % in[1]) * in[2] * in[3];
      int64_t best = -1;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t at = row * in[3] + columns.begin; at < row * in[3] + columns.end; ++at) {
          if (best < 0 || x[at] > x[best]) best = at;
        }
      }
      op.out.as<T>()[index] = best < 0 ? 0 : x[best];
      if (op.argmax != nullptr) op.argmax->as<int64_t>()[index] = best;
    };
    return ForEachRoiBin<T>(op, side, pool);
  });
}

absl::Status Infer(const PsroiPoolArgs& op) {
  const PsroiPoolAttrs& a = op.attrs;
  LODE_RETURN_IF_ERROR(InferRoiBins(op));
  const int64_t needed =
      MultiplySizes(a.output_channels, MultiplySizes(a.pooled_height, a.pooled_width));
  LODE_REQUIRE(a.output_channels > 0 && Compatible(op.x.shape[1], needed), "X has ", op.x.shape[1],
               " channels, but needs one for each of the ", a.pooled_height, " by ", a.pooled_width,
               " bins of each of the ", a.output_channels, " output channels");
  op.out.shape[1] = a.output_channels;
  return absl::OkStatus();
}

absl::Status RunCpu(const PsroiPoolArgs& op) {
  const Shape& in = op.x.shape;
  return VisitFloat(op.x.dtype, [&]<class T>(T) {
    const auto side = [&](T near, T far, int64_t bin, int64_t bins, int64_t pixels) {
      const T start = std::round(near) * op.attrs.spatial_scale;
      const T length =
          std::max<T>((std::round(far) + 1) * op.attrs.spatial_scale - start, 0.1) / bins;
      return PixelRange(std::floor(bin * length + start), std::ceil((bin + 1) * length + start),
                        pixels);
    };
    const auto pool = [&](int64_t index, int64_t image, PixelRange rows, PixelRange columns) {
      const T* x = op.x.as<T>() + (image * in[1] + index % in[1]) * in[2] * in[3];
      T sum = 0;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t i = columns.begin; i < columns.end; ++i) sum += x[row * in[3] + i];
      }
      const int64_t area = (rows.end - rows.begin) * (columns.end - columns.begin);
      op.out.as<T>()[index] = area > 0 ? sum / area : 0;
    };
    return ForEachRoiBin<T>(op, side, pool);
  });
}

}  // namespace lode::kernels
