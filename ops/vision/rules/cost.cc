#include "framework/op/cost.h"
#include "ops/vision/args.h"
#include "ops/vision/kernels/conv.h"

namespace lode::kernels {
namespace {

double CostOfStages(absl::Span<const ConvSpec> stages, const Shape& input) {
  Images in = Images::Of(input, ImageLayout::kNhwc);
  double terms = 0;
  for (const ConvSpec& spec : stages) {
    const Images out = ConvOutput(spec, in).value_or(in);
    const Images& visited = spec.transposed ? in : out;
    terms += 1.0 * visited.batch * visited.height * visited.width * spec.taps() * spec.in_channels *
             spec.out_channels / spec.groups;
    in = out;
  }
  return terms;
}

}  // namespace

double ConvCost(const CostCall& op) { return op.Elements("Output") * op.RowSize("Filter"); }

double TransposedConvCost(const CostCall& op) {
  return op.Elements("Input") * op.RowSize("Filter");
}

double PackedConvCost(const CostCall& op) {
  return CostOfStages({op.attrs<PackedConv2dAttrs>().spec}, op.shape("Input"));
}

double ConvChainCost(const CostCall& op) {
  const ChainSpec& chain = op.attrs<ConvChainAttrs>().stages;
  return CostOfStages(absl::MakeSpan(chain.specs, chain.count), op.shape("Input"));
}

double PyramidConvCost(const CostCall& op) {
  const ConvSpec& spec = op.attrs<PyramidConv2dAttrs>().spec;
  return op.Elements("Output") * spec.taps() * spec.in_channels;
}

}  // namespace lode::kernels
