// Squeeze-and-excitation blocks, which multiply each image by one gate for each channel.
#include "framework/graph/graph.h"
#include "ops/vision/args.h"
#include "ops/vision/rewrites/layout_rules.h"

namespace lode::kernels {
namespace {

bool IsGate(const Value* value) {
  return value->Is(DType::kFloat32) && IsImage(value) && value->type.shape.Product(1, 3) == 1;
}

}  // namespace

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

}  // namespace lode::kernels
