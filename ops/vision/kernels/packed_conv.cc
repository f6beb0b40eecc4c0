// One convolution with its epilogue, and chains of them.
#include <utility>

#include "framework/base/check.h"
#include "ops/elementwise/kernels/broadcast.h"
#include "ops/elementwise/kernels/optional.h"
#include "ops/simd/arrays/requantize.h"
#include "ops/simd/conv/conv_chain.h"
#include "ops/simd/matmul/packed_weights.h"
#include "ops/vision/kernels/conv.h"

namespace lode::kernels {
namespace {

using ConvolveInto = absl::FunctionRef<void(float* result, const simd::Epilogue& epilogue)>;

const float* PanelsOf(const Operand& filter, const ConvSpec& spec) {
  if (filter.dtype != DType::kUInt8) RefuseDType(filter.dtype);
  const auto& packed = simd::PackedWeights::At(filter.data);
  LODE_CHECK(packed.precision == spec.precision);
  return packed.panels();
}

absl::Status InferWithResidual(const Images& convolved, const Operand* residual, Operand& output) {
  output.shape = convolved.shape();
  if (residual == nullptr) return absl::OkStatus();
  return InContext(InferBroadcast(convolved.shape(), residual->shape, -1, output.shape),
                   "in a sum of images as [batch, height, width, channels]");
}

void RunWithResidual(const Images& convolved, simd::Epilogue epilogue, const Operand* residual,
                     Operand& output, Scratch& scratch, ConvolveInto convolve) {
  auto* result = output.as<float>();
  if (residual == nullptr || residual->shape == convolved.shape()) {
    epilogue.residual = ElementsOrNull<float>(residual);
    return convolve(result, epilogue);
  }
  // Only now that sizes are known does it turn out that the sum broadcasts.
  if (output.numel() == 0) return;
  const bool last = epilogue.residual_last;
  auto* sums = scratch.Take<float>(convolved.shape().numel());
  const simd::Grid* grid = std::exchange(epilogue.grid, nullptr);
  convolve(sums, last ? epilogue : simd::Epilogue{.bias = epilogue.bias});
  CombinePairs(simd::Arithmetic::kAdd, {convolved.shape(), residual->shape}, sums,
               residual->as<float>(), result, last ? simd::Activation{} : epilogue.activation);
  if (!last) {
    simd::Activate(simd::Activation::Affine(epilogue.scale, epilogue.shift), result, result,
                   output.numel());
  }
  if (grid != nullptr) simd::RoundToGrid({result}, output.numel(), *grid, {result});
}

}  // namespace

simd::Epilogue EpilogueOf(const Operand* bias, const simd::Activation& activation,
                          const Operand* scale, const Operand* shift) {
  return {.bias = ElementsOrNull<float>(bias),
          .activation = activation,
          .scale = scale != nullptr ? *scale->as<float>() : 1,
          .shift = shift != nullptr ? *shift->as<float>() : 0};
}

absl::Status Infer(const PackedConv2dArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Images in, CheckImages("Input", op.input, ImageLayout::kNhwc));
  LODE_ASSIGN_OR_RETURN(const Images out, ConvOutput(op.attrs.spec, in));
  return InferWithResidual(out, op.residual, op.output);
}

absl::Status RunCpu(const PackedConv2dArgs& op) {
  const ConvSpec& spec = op.attrs.spec;
  const Images in = Images::Of(op.input.shape, ImageLayout::kNhwc);
  LODE_ASSIGN_OR_RETURN(const Images out, ConvOutput(spec, in));
  simd::Epilogue whole = EpilogueOf(op.bias, op.attrs.activation, op.scale, op.shift);
  whole.residual_last = op.attrs.residual_last;
  whole.grid = ElementsOrNull<simd::Grid>(op.grid);
  simd::ConvFilter filter = VectorFilter(spec, in.height, in.width);
  filter.finite = simd::PackedWeights::At(op.filter.data).finite;
  const auto convolve = [&](float* result, const simd::Epilogue& epilogue) {
    simd::Conv(filter, PanelsOf(op.filter, spec), SizesOf(in, out), op.input.as<float>(),
               {result, out.channels}, epilogue, op.scratch);
  };
  RunWithResidual(out, whole, op.residual, op.output, op.scratch, convolve);
  return absl::OkStatus();
}

absl::Status Infer(const ConvChainArgs& op) {
  LODE_ASSIGN_OR_RETURN(Images images, CheckImages("Input", op.input, ImageLayout::kNhwc));
  for (int i = 0; i < op.attrs.stages.count; ++i) {
    LODE_ASSIGN_OR_RETURN(images, ConvOutput(op.attrs.stages.specs[i], images));
  }
  return InferWithResidual(images, op.residual, op.output);
}

absl::Status RunCpu(const ConvChainArgs& op) {
  const ChainSpec& chain = op.attrs.stages;
  const std::span stages(op.scratch.Take<simd::ConvStage>(chain.count), chain.count);
  Images images = Images::Of(op.input.shape, ImageLayout::kNhwc);
  for (size_t i = 0; i < stages.size(); ++i) {
    const Images in = images;
    LODE_ASSIGN_OR_RETURN(images, ConvOutput(chain.specs[i], in));
    const InputList weights = op.weights.subspan(i * ChainSpec::kWeightsPerStage);
    const auto given = [&](int k) { return weights[k]->numel() > 0 ? weights[k] : nullptr; };
    stages[i] = {VectorFilter(chain.specs[i], in.height, in.width),
                 PanelsOf(*weights[0], chain.specs[i]), SizesOf(in, images),
                 EpilogueOf(given(1), chain.activations[i], given(2), given(3))};
    stages[i].epilogue.grid = ElementsOrNull<simd::Grid>(given(4));
  }
  stages.back().epilogue.residual_last = chain.residual_last;
  const auto convolve = [&](float* result, const simd::Epilogue& epilogue) {
    stages.back().epilogue = epilogue;
    simd::ConvChain(stages, op.input.as<float>(), result, op.scratch);
  };
  RunWithResidual(images, stages.back().epilogue, op.residual, op.output, op.scratch, convolve);
  return absl::OkStatus();
}

}  // namespace lode::kernels
