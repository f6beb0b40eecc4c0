// Squeeze-and-excitation blocks, which multiply each image by one gate for each channel.
#include "framework/graph/graph.h"
#include "ops/passes.h"
#include "ops/vision/args.h"
#include "ops/vision/rewrites/convolution.h"
#include "ops/vision/rewrites/layout_rules.h"

namespace lode::kernels {
// x + x * gate is x * (gate + 1).
void MergeGates(Graph& graph) {
  graph.ForEach("elementwise_mul", [&](Node& product) {
    const bool gate_last = IsGate(product.input("Y"));
    Value* gate = product.input(gate_last ? "Y" : "X");
    Value* x = product.input(gate_last ? "X" : "Y");
    Node* sum = Graph::SoleReader(product);
    if (!IsGate(gate) || !IsImage(x) || sum == nullptr || !sum->Is("elementwise_add") ||
        !IsImage(sum->output()) || (sum->input("X") != x && sum->input("Y") != x)) {
      return;
    }
    Value* raised = graph.Insert(*sum, "scale", {{"X", {gate}}}, {{"bias", 1.0F}});
    graph.Fuse({&product, sum}, "elementwise_mul", {{"X", {x}}, {"Y", {raised}}});
  });
}

// The mean of a pointwise convolution is the convolution of the mean, which has fewer channels to
// read. The gate then no longer waits for the convolution, which may fuse with what follows.
void PoolBeforeExpanding(Graph& graph) {
  graph.ForEach("pool2d", [&](Node& pool) {
    const auto& attrs = pool.attrs_as<Pool2dAttrs>();
    const Node* before = pool.input("X")->producer;
    std::optional<Convolution> conv = before ? Convolution::Of(*before) : std::nullopt;
    const bool global = attrs.global_pooling || (attrs.adaptive && IsGate(pool.output()));
    if (!conv || !conv->linear() || !conv->expands() || before->place != pool.place || !global ||
        attrs.pooling_type != PoolingType::kAvg || attrs.data_format != ImageLayout::kNhwc) {
      return;
    }
    conv->input =
        graph.Insert(pool, "pool2d", {{"X", {conv->input}}},
                     {{"pooling_type", "avg"}, {"global_pooling", true}, {"data_format", "NHWC"}});
    conv->Replace(graph, {&pool});
  });
}

}  // namespace lode::kernels
