#include "ops/vision/norm.h"

#include <numeric>

#include "ops/simd/elementwise.h"
#include "ops/simd/reduce.h"

namespace lode::kernels {
namespace {

template <class Args>
absl::StatusOr<int64_t> InferNorm(const Args& op, ImageLayout layout) {
  LODE_REQUIRE(op.x.rank() >= 2, "input X has shape ", op.x.shape,
               ", but must have a batch axis and a channel axis");
  const int64_t channels = Images::Of(op.x.shape, layout).channels;
  if (op.scale != nullptr) LODE_RETURN_IF_ERROR(CheckShape("Scale", *op.scale, {channels}));
  if (op.bias != nullptr) LODE_RETURN_IF_ERROR(CheckShape("Bias", *op.bias, {channels}));
  op.y.ShapeLike(op.x);
  return channels;
}

// Gives each channel the mean of its group, from the sums of one image's channels.
template <class T>
void SpreadGroupMeans(const double* sums, const Images& images, int64_t groups, T* means) {
  const int64_t size = images.channels / groups;
  for (int64_t first = 0; first < images.channels; first += size) {
    const double sum = std::accumulate(sums + first, sums + first + size, 0.0);
    std::fill_n(means + first, size, sum / static_cast<double>(size * images.pixels()));
  }
}

// Normalises the channels of one image at a time, in sweeps that follow the order of memory.
template <class T>
class ImageNormalizer {
 public:
  ImageNormalizer(const Images& images, const Rescaling<T>& rescaling, Scratch& scratch)
      : one_({1, images.channels, images.height, images.width, images.channels_last}),
        rescaling_(rescaling),
        factors_(scratch.Take<T>(images.channels)),
        sums_(scratch.Take<double>(images.channels)) {}

  int64_t image_size() const { return one_.channels * one_.pixels(); }

  // Gives each channel the mean over its group of measure(channel, value).
  template <class Measure>
  void Average(const T* x, int64_t groups, const Measure& measure, T* means) const {
    std::fill_n(sums_, one_.channels, 0.0);
    one_.ForEach(
        [&](const Position& p, int64_t i) { sums_[p.channel] += measure(p.channel, x[i]); });
    SpreadGroupMeans(sums_, one_, groups, means);
  }

  void Normalize(const T* x, const T* means, const T* variances, T* y) const {
    for (int64_t c = 0; c < one_.channels; ++c) factors_[c] = rescaling_.Factor(c, variances[c]);
    one_.ForEach([&](const Position& p, int64_t i) {
      y[i] = (x[i] - means[p.channel]) * factors_[p.channel] + rescaling_.Term(p.channel);
    });
  }

 private:
  Images one_;
  Rescaling<T> rescaling_;
  T* factors_;
  double* sums_;
};

template <class T>
void NormalizeGroups(const Images& images, int64_t groups, const Rescaling<T>& rescaling,
                     const T* x, T* y, Scratch& scratch) {
  const ImageNormalizer<T> normalizer(images, rescaling, scratch);
  auto* means = scratch.Take<T>(images.channels);
  auto* variances = scratch.Take<T>(images.channels);
  const auto itself = [](int64_t, T value) { return value; };
  const auto square = [&](int64_t c, T value) { return (value - means[c]) * (value - means[c]); };
  for (int64_t image = 0; image < images.batch; ++image) {
    const int64_t start = image * normalizer.image_size();
    normalizer.Average(x + start, groups, itself, means);
    normalizer.Average(x + start, groups, square, variances);
    normalizer.Normalize(x + start, means, variances, y + start);
  }
}

template <class Args>
absl::Status RunGroupNorm(const Args& op, ImageLayout layout, int64_t groups) {
  if (op.x.numel() == 0) return absl::OkStatus();
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    NormalizeGroups(Images::Of(op.x.shape, layout), groups, Rescaling<T>::Of(op),
                    op.x.template as<T>(), op.y.template as<T>(), op.scratch);
  });
  return absl::OkStatus();
}

}  // namespace

bool UsesStoredStatistics(const BatchNormAttrs& attrs) {
  return attrs.use_global_stats || (attrs.is_test && !attrs.trainable_statistics);
}

absl::Status Infer(const BatchNormArgs& op) {
  if (!UsesStoredStatistics(op.attrs)) {
    return Error(absl::StatusCode::kUnimplemented,
                 "Lode does not implement the batch's own statistics, which 'is_test' false or "
                 "'trainable_statistics' true asks for; export the model for inference, or set "
                 "'use_global_stats'");
  }
  LODE_ASSIGN_OR_RETURN(const int64_t channels, InferNorm(op, op.attrs.data_layout));
  LODE_RETURN_IF_ERROR(CheckShape("Mean", op.mean, {channels}));
  return CheckShape("Variance", op.variance, {channels});
}

absl::Status RunCpu(const BatchNormArgs& op) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const Images images = Images::Of(op.x.shape, op.attrs.data_layout);
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const ImageNormalizer<T> normalizer(images, Rescaling<T>::Of(op), op.scratch);
    for (int64_t start = 0; start < op.x.numel(); start += normalizer.image_size()) {
      normalizer.Normalize(op.x.as<T>() + start, op.mean.as<T>(), op.variance.as<T>(),
                           op.y.as<T>() + start);
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const GroupNormArgs& op) {
  LODE_ASSIGN_OR_RETURN(const int64_t channels, InferNorm(op, op.attrs.data_layout));
  const int64_t groups = op.attrs.groups;
  LODE_REQUIRE(groups > 0 && (!Known(channels) || channels % groups == 0), "'groups' is ", groups,
               ", but must be a positive divisor of the channels of X, whose shape is ",
               op.x.shape);
  return absl::OkStatus();
}

absl::Status RunCpu(const GroupNormArgs& op) {
  return RunGroupNorm(op, op.attrs.data_layout, op.attrs.groups);
}

absl::Status RunTuned(const GroupNormArgs& op) {
  if (op.attrs.data_layout != ImageLayout::kNhwc || op.x.numel() == 0) return RunCpu(op);
  constexpr int64_t kPiece = 64;  // Pixels that are summed as floats.
  const Images images = Images::Of(op.x.shape, ImageLayout::kNhwc);
  const auto rescaling = Rescaling<float>::Of(op);
  const int64_t channels = images.channels;
  auto* sums = op.scratch.Take<double>(channels);
  auto* means = op.scratch.Take<float>(channels);
  auto* squares = op.scratch.Take<float>(kPiece * channels);
  const auto average = [&](const float* values, bool squared) {
    std::fill_n(sums, channels, 0.0);
    for (int64_t pixel = 0; pixel < images.pixels(); pixel += kPiece) {
      const int64_t count = std::min(kPiece, images.pixels() - pixel);
      const float* piece = values + pixel * channels;
      if (squared)
        simd::Combine(simd::Arithmetic::kMultiply, {piece}, {piece}, squares, count * channels);
      simd::ReduceColumns(simd::Reduction::kSum, squared ? squares : piece, means, count, channels,
                          channels);
      for (int64_t c = 0; c < channels; ++c) sums[c] += means[c];
    }
    SpreadGroupMeans(sums, images, op.attrs.groups, means);
  };
  for (int64_t start = 0; start < op.x.numel(); start += images.pixels() * channels) {
    const float* x = op.x.as<float>() + start;
    float* y = op.y.as<float>() + start;
    average(x, /*squared=*/false);
    for (int64_t c = 0; c < channels; ++c) means[c] = -means[c];
    simd::ScaleChannels(x, {.shift = means}, y, 1, images.pixels(), channels);
    average(y, /*squared=*/true);
    for (int64_t c = 0; c < channels; ++c) means[c] = rescaling.Factor(c, means[c]);
    simd::ScaleChannels(y, {means, rescaling.bias}, y, 1, images.pixels(), channels);
  }
  return absl::OkStatus();
}

absl::Status Infer(const InstanceNormArgs& op) {
  return InferNorm(op, ImageLayout::kNchw).status();
}

absl::Status RunCpu(const InstanceNormArgs& op) {
  return RunGroupNorm(op, ImageLayout::kNchw, op.x.shape[1]);
}

}  // namespace lode::kernels
