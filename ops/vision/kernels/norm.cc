#include "ops/vision/kernels/norm.h"

#include <algorithm>
#include <cstring>

#include "ops/vision/kernels/normalizer.h"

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

void CopyIfWanted(const Operand& from, const Operand* to) {
  if (to != nullptr && from.numel() > 0) std::memmove(to->data, from.data, from.byte_size());
}

Images OneOf(Images images) {
  images.batch = 1;
  return images;
}

template <class T>
void NormalizeBatch(const BatchNormArgs& op, bool tuned) {
  const Images images = Images::Of(op.x.shape, op.attrs.data_layout);
  CopyIfWanted(op.mean, op.mean_out);
  CopyIfWanted(op.variance, op.variance_out);
  if (PassesThrough(op.attrs, images)) return CopyIfWanted(op.x, &op.y);
  Normalizer<T> normalizer(images, Rescaling<T>::Of(op), tuned, op.scratch);
  if (UsesStoredStatistics(op.attrs)) {
    normalizer.Assume(op.mean.as<T>(), op.variance.as<T>(), op.x.as<T>(), nullptr);
    return normalizer.Normalize(op.x.as<T>(), op.y.as<T>());
  }
  normalizer.Measure(op.x.as<T>(), nullptr, images.channels);
  normalizer.Normalize(op.x.as<T>(), op.y.as<T>());
  const auto running = RunningStatistics<T>::Of(op);
  for (int64_t c = 0; c < images.channels; ++c) {
    running.Update(c, normalizer.mean(c), normalizer.variance(c));
  }
}

template <class T>
void DifferentiateBatch(const BatchNormBackwardArgs& op, bool tuned) {
  const Images images = Images::Of(op.x.shape, op.attrs.data_layout);
  ZeroIfWanted({op.d_scale, op.d_bias, op.d_mean, op.d_variance});
  if (PassesThrough(op.attrs, images)) return CopyIfWanted(op.d_y, op.d_x);
  const T* x = op.x.as<T>();
  const T* d_y = op.d_y.as<T>();
  const bool stored = UsesStoredStatistics(op.attrs);
  Normalizer<T> normalizer(images, Rescaling<T>::WithoutBias(op), tuned, op.scratch);
  stored ? normalizer.Assume(op.mean.as<T>(), op.variance.as<T>(), x, d_y)
         : normalizer.Measure(x, d_y, images.channels);
  const auto wanted = WantedNormGradients<T>(op);
  for (int64_t c = 0; c < images.channels; ++c) normalizer.GradientsOf(c).AddTo(wanted, c);
  if (op.d_x != nullptr) normalizer.PassGradient(x, d_y, op.d_x->as<T>());
}

template <class T, class Args>
void NormalizeGroups(const Args& op, ImageLayout layout, int64_t groups, bool tuned) {
  if (op.x.numel() == 0) return;
  Normalizer<T> normalizer(OneOf(Images::Of(op.x.shape, layout)), Rescaling<T>::Of(op), tuned,
                           op.scratch);
  for (int64_t at = 0; at < op.x.numel(); at += op.x.row_size()) {
    normalizer.Measure(op.x.template as<T>() + at, nullptr, groups);
    normalizer.Normalize(op.x.template as<T>() + at, op.y.template as<T>() + at);
  }
}

template <class T, class Args>
void DifferentiateGroups(const Args& op, ImageLayout layout, int64_t groups, bool tuned) {
  ZeroIfWanted({op.d_scale, op.d_bias});
  if (op.x.numel() == 0) return;
  const Images one = OneOf(Images::Of(op.x.shape, layout));
  Normalizer<T> normalizer(one, Rescaling<T>::WithoutBias(op), tuned, op.scratch);
  const NormGradients<T*> wanted = {ElementsOrNull<T>(op.d_scale), ElementsOrNull<T>(op.d_bias)};
  for (int64_t at = 0; at < op.x.numel(); at += op.x.row_size()) {
    const T* x = op.x.template as<T>() + at;
    const T* d_y = op.d_y.template as<T>() + at;
    normalizer.Measure(x, d_y, groups);
    for (int64_t c = 0; c < one.channels; ++c) normalizer.GradientsOf(c).AddTo(wanted, c);
    if (op.d_x != nullptr) normalizer.PassGradient(x, d_y, op.d_x->template as<T>() + at);
  }
}

}  // namespace

bool UsesStoredStatistics(const BatchNormAttrs& attrs) {
  return attrs.use_global_stats || (attrs.is_test && !attrs.trainable_statistics);
}

bool PassesThrough(const BatchNormAttrs& attrs, const Images& images) {
  if (images.batch == 0 || images.channels == 0 || images.height == 0 || images.width == 0)
    return true;
  return images.batch * images.pixels() == 1 && !UsesStoredStatistics(attrs);
}

absl::Status Infer(const BatchNormArgs& op) {
  LODE_ASSIGN_OR_RETURN(const int64_t channels, InferNorm(op, op.attrs.data_layout));
  if (op.mean_out != nullptr) op.mean_out->shape = op.mean.shape;
  if (op.variance_out != nullptr) op.variance_out->shape = op.variance.shape;
  LODE_RETURN_IF_ERROR(CheckShape("Mean", op.mean, {channels}));
  return CheckShape("Variance", op.variance, {channels});
}

absl::Status RunCpu(const BatchNormArgs& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) { NormalizeBatch<T>(op, /*tuned=*/false); });
  return absl::OkStatus();
}

absl::Status RunTuned(const BatchNormArgs& op) {
  NormalizeBatch<float>(op, /*tuned=*/true);
  return absl::OkStatus();
}

absl::Status RunCpu(const BatchNormBackwardArgs& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) { DifferentiateBatch<T>(op, /*tuned=*/false); });
  return absl::OkStatus();
}

absl::Status RunTuned(const BatchNormBackwardArgs& op) {
  DifferentiateBatch<float>(op, /*tuned=*/true);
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
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    NormalizeGroups<T>(op, op.attrs.data_layout, op.attrs.groups, /*tuned=*/false);
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const GroupNormArgs& op) {
  NormalizeGroups<float>(op, op.attrs.data_layout, op.attrs.groups, /*tuned=*/true);
  return absl::OkStatus();
}

absl::Status RunCpu(const GroupNormBackwardArgs& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    DifferentiateGroups<T>(op, op.attrs.data_layout, op.attrs.groups, /*tuned=*/false);
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const GroupNormBackwardArgs& op) {
  DifferentiateGroups<float>(op, op.attrs.data_layout, op.attrs.groups, /*tuned=*/true);
  return absl::OkStatus();
}

absl::Status Infer(const InstanceNormArgs& op) {
  return InferNorm(op, ImageLayout::kNchw).status();
}

absl::Status RunCpu(const InstanceNormArgs& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    NormalizeGroups<T>(op, ImageLayout::kNchw, op.x.shape[1], /*tuned=*/false);
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const InstanceNormBackwardArgs& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    DifferentiateGroups<T>(op, ImageLayout::kNchw, op.x.shape[1], /*tuned=*/false);
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
