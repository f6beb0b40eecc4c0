#include "ops/math/broadcast.h"
#include "ops/math/optional.h"
#include "ops/vision/conv.h"

namespace lode::kernels {

absl::Status Infer(const FusedConv2dArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Images in, CheckImages("Input", op.input, ImageLayout::kNhwc));
  LODE_ASSIGN_OR_RETURN(const Images out, ConvOutput(op.attrs.spec, in));
  op.output.shape = out.shape();
  if (op.residual == nullptr) return absl::OkStatus();
  return InContext(InferBroadcast(out.shape(), op.residual->shape, -1, op.output.shape),
                   "in a sum of images as [batch, height, width, channels]");
}

absl::Status RunCpu(const FusedConv2dArgs& op) {
  const FusedConv2dAttrs& attrs = op.attrs;
  const Images in = Images::Of(op.input.shape, ImageLayout::kNhwc);
  LODE_ASSIGN_OR_RETURN(const Images out, ConvOutput(attrs.spec, in));
  const auto convolve = [&](float* to, const simd::Epilogue& epilogue) {
    simd::Conv(VectorFilter(attrs.spec, in.height, in.width), op.filter.as<float>(),
               SizesOf(in, out), op.input.as<float>(), {to, out.channels}, epilogue, op.scratch);
  };
  simd::Epilogue epilogue = {.bias = ElementsOrNull<float>(op.bias),
                             .activation = attrs.activation,
                             .scale = op.scale != nullptr ? *op.scale->as<float>() : 1,
                             .shift = op.shift != nullptr ? *op.shift->as<float>() : 0,
                             .residual = ElementsOrNull<float>(op.residual),
                             .residual_last = attrs.residual_last};
  auto* result = op.output.as<float>();
  if (op.residual == nullptr || op.residual->shape == out.shape()) {
    convolve(result, epilogue);
    return absl::OkStatus();
  }
  // Only now that sizes are known does it turn out that the sum broadcasts.
  if (op.output.numel() == 0) return absl::OkStatus();
  auto* sums = op.scratch.Take<float>(out.shape().numel());
  epilogue.residual = nullptr;
  convolve(sums, attrs.residual_last ? epilogue : simd::Epilogue{.bias = epilogue.bias});
  CombinePairs(simd::Arithmetic::kAdd, {out.shape(), op.residual->shape}, sums,
               op.residual->as<float>(), result,
               attrs.residual_last ? simd::Activation{} : attrs.activation);
  if (!attrs.residual_last) {
    simd::Activate(simd::Activation::Affine(epilogue.scale, epilogue.shift), result, result,
                   op.output.numel());
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
