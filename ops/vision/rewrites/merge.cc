// Makes one convolution of two that have nothing but a bias between them.
#include "ops/passes.h"
#include "ops/vision/rewrites/convolution.h"

namespace lode::kernels {
namespace {

bool IsDense(const Convolution& conv) {
  return conv.foldable() && conv.spec.groups == 1 && !conv.spec.transposed;
}

}  // namespace

void MergeLinearConvolutions(Graph& graph) {
  graph.ForEach("packed_conv2d", [&](Node& node) {
    const Convolution first = *Convolution::Of(node);
    Node* reader = Graph::SoleReader(node);
    const std::optional<Convolution> second = reader ? Convolution::Of(*reader) : std::nullopt;
    if (!second || second->input != node.output() || !first.linear() || !IsDense(first) ||
        !IsDense(*second) || !second->spec.pointwise()) {
      return;
    }
    const int64_t depth = first.spec.in_channels * first.spec.taps();
    const int64_t middle = first.spec.out_channels;
    const int64_t outputs = second->spec.out_channels;
    if (MultiplySizes(depth, outputs) >= MultiplySizes(depth + outputs, middle)) return;

    const auto reshape = [&](Value* x, const Shape& shape) {
      return graph.Insert(*reader, "reshape2", {{"X", {x}}},
                          {{"shape", std::vector<int64_t>(shape.begin(), shape.end())}});
    };
    Value* product = graph.Insert(*reader, "matmul_v2",
                                  {{"X", {reshape(second->filter, {outputs, middle})}},
                                   {"Y", {reshape(first.filter, {middle, depth})}}});
    Convolution merged = *second;
    merged.input = first.input;
    merged.filter = reshape(product, first.filter->type.shape.With(0, outputs));
    merged.bias = second->ShiftedBias(graph, *reader, first.bias);
    merged.spec = first.spec;
    merged.spec.out_channels = outputs;
    merged.Replace(graph, {&node, reader});
  });
}

}  // namespace lode::kernels
