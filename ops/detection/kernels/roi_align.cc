#include <algorithm>
#include <cmath>

#include "framework/base/parallel.h"
#include "ops/detection/args.h"
#include "ops/detection/kernels/batches.h"

namespace lode::kernels {
namespace {

constexpr int64_t kMaxRoiSamples = 1 << 16;  // Along one side of one bin.
constexpr int64_t kMaxSamplingRatio = 256;   // More come only from a bin's length, a pixel apart.

// Bilinear weights are a product of one for the row and one for the column, so a bin's samples add
// up to one weight for each row that it touches, and one for each column.
template <class T>
class RoiSide {
 public:
  struct Range {
    int64_t begin;
    int64_t end;
  };

  RoiSide(int64_t bins, int64_t pixels, T* weights, Range* ranges)
      : bins_(bins), pixels_(pixels), weights_(weights), ranges_(ranges) {}

  static T Length(const RoiAlignAttrs& attrs, T near, T far) {
    const T length = far * attrs.spatial_scale - near * attrs.spatial_scale;
    return attrs.aligned ? length : std::max<T>(length, 1);
  }

  void Cover(const RoiAlignAttrs& attrs, T near, T far) {
    const T start = near * attrs.spatial_scale - T(attrs.aligned ? 0.5 : 0);
    const T bin_length = Length(attrs, near, far) / bins_;
    const auto samples = attrs.sampling_ratio > 0 ? attrs.sampling_ratio
                                                  : static_cast<int64_t>(std::ceil(bin_length));
    std::fill_n(weights_, bins_ * pixels_, 0);
    for (int64_t bin = 0; bin < bins_; ++bin) {
      Range& range = ranges_[bin] = {pixels_, 0};
      const Range nearby = SamplesNearImage(start + bin_length * bin, bin_length, samples);
      for (int64_t i = nearby.begin; i < nearby.end; ++i) {
        const T position = start + bin_length * (bin + (i + T(0.5)) / samples);
        if (!(position >= -1 && position <= pixels_)) continue;
        const T inside = std::max<T>(position, 0);
        const int64_t low = std::min(static_cast<int64_t>(inside), pixels_ - 1);
        const int64_t high = std::min(low + 1, pixels_ - 1);
        const T fraction = low == high ? 0 : inside - low;
        weights_[bin * pixels_ + low] += (1 - fraction) / samples;
        weights_[bin * pixels_ + high] += fraction / samples;
        range = {std::min(range.begin, low), std::max(range.end, high + 1)};
      }
    }
  }

  // The sum over the pixels of a bin of their weights times value(pixel).
  template <class Value>
  T Weigh(int64_t bin, Value value) const {
    const T* weights = weights_ + bin * pixels_;
    T sum = 0;
    for (int64_t i = ranges_[bin].begin; i < ranges_[bin].end; ++i) sum += weights[i] * value(i);
    return sum;
  }

 private:
  // Keeps the time for a bin in proportion to the image, however far it sticks out.
  Range SamplesNearImage(double bin_start, double bin_length, int64_t samples) const {
    if (samples <= kMaxSamplingRatio) return {0, samples};
    const auto samples_before = [&](int64_t pixel) {
      const double share = (pixel - bin_start) / bin_length;
      return share > 0 ? static_cast<int64_t>(std::min(share, 1.0) * samples) : 0;
    };
    return {samples_before(-3), samples_before(pixels_ + 3)};
  }

  int64_t bins_;
  int64_t pixels_;
  T* weights_;
  Range* ranges_;
};

template <class T>
absl::Status AlignRois(const RoiAlignArgs& op, absl::Span<const int64_t> offsets) {
  const RoiAlignAttrs& attrs = op.attrs;
  const int64_t count = op.rois.rows();
  const T* rois = op.rois.as<T>();
  for (int64_t i = 0; i < 2 * count; ++i) {
    const T* near = rois + i / 2 * 4 + i % 2;
    LODE_REQUIRE(std::abs(RoiSide<T>::Length(attrs, near[0], near[2])) <=
                     kMaxRoiSamples * (i % 2 == 0 ? attrs.pooled_width : attrs.pooled_height),
                 "box ", i / 2, " runs from ", near[0], " to ", near[2],
                 ", which is far beyond any image");
  }
  if (op.x.numel() == 0) {
    std::fill_n(op.out.as<T>(), op.out.numel(), 0);
    return absl::OkStatus();
  }
  const int64_t channels = op.x.shape[1];
  const int64_t height = op.x.shape[2];
  const int64_t width = op.x.shape[3];
  const int tasks = TasksFor(32 * op.out.numel());
  auto* sides = op.scratch.Take<RoiSide<T>>(2 * tasks);
  for (int i = 0; i < 2 * tasks; ++i) {
    const int64_t bins = op.out.shape[2 + i % 2];
    const int64_t pixels = op.x.shape[2 + i % 2];
    new (sides + i) RoiSide<T>(bins, pixels, op.scratch.Take<T>(MultiplySizes(bins, pixels)),
                               op.scratch.Take<typename RoiSide<T>::Range>(bins));
  }
  ParallelFor(tasks, [&](int64_t task) {
    RoiSide<T>& down = sides[2 * task];
    RoiSide<T>& across = sides[2 * task + 1];
    for (int64_t roi = task; roi < count; roi += tasks) {
      const int64_t image =
          std::upper_bound(offsets.begin(), offsets.end(), roi) - offsets.begin() - 1;
      across.Cover(attrs, rois[4 * roi], rois[4 * roi + 2]);
      down.Cover(attrs, rois[4 * roi + 1], rois[4 * roi + 3]);
      T* out = op.out.as<T>() + roi * op.out.row_size();
      for (int64_t channel = 0; channel < channels; ++channel) {
        const T* plane = op.x.as<T>() + (image * channels + channel) * height * width;
        for (int64_t row = 0; row < attrs.pooled_height; ++row) {
          for (int64_t column = 0; column < attrs.pooled_width; ++column) {
            *out++ = down.Weigh(row, [&](int64_t y) {
              return across.Weigh(column, [&](int64_t x) { return plane[y * width + x]; });
            });
          }
        }
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(const RoiAlignArgs& op) {
  const RoiAlignAttrs& attrs = op.attrs;
  LODE_REQUIRE(attrs.sampling_ratio <= kMaxSamplingRatio, "sampling_ratio is ",
               attrs.sampling_ratio, ", but may be at most ", kMaxSamplingRatio);
  return InferRoiBins(op);
}

absl::Status RunCpu(const RoiAlignArgs& op) {
  LODE_ASSIGN_OR_RETURN(const auto offsets, BoxOffsetsOf(op.rois, op.rois_num, op.scratch));
  if (op.out.numel() == 0) return absl::OkStatus();
  return VisitFloat(op.x.dtype, [&]<class T>(T) { return AlignRois<T>(op, offsets); });
}

}  // namespace lode::kernels
