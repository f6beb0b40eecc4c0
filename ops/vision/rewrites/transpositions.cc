// Joins the transpositions at the edges of channels-last regions to the program's own.
#include <algorithm>

#include "framework/graph/graph.h"
#include "ops/elementwise/rewrites/match_arithmetic.h"
#include "ops/passes.h"
#include "ops/shape/args.h"
#include "ops/vision/args.h"

namespace lode::kernels {
namespace {

// Whether only axes of size 1 change places, as with masks and pooled images.
bool MovesNoBytes(const Node& node) {
  const Shape& shape = node.input("X")->type.shape;
  std::vector<int> others;
  for (const int64_t entry : node.attrs_as<TransposeAttrs>().axis) {
    const int axis = WrapAxis(entry, shape.rank());
    if (shape[axis] != 1) others.push_back(axis);
  }
  return std::is_sorted(others.begin(), others.end());
}

}  // namespace

void CancelTranspositions(Graph& graph) {
  graph.ForEach("transpose2", [&](Node& second) {
    Node* first = second.input("X")->producer;
    if (second.stable || !second.output()->typed || first == nullptr || !first->Is("transpose2")) {
      return;
    }
    Value* x = first->input("X");
    const int rank = x->type.rank();
    std::vector<int64_t> order;
    for (const int64_t axis : second.attrs_as<TransposeAttrs>().axis) {
      order.push_back(WrapAxis(first->attrs_as<TransposeAttrs>().axis[WrapAxis(axis, rank)], rank));
    }
    if (std::is_sorted(order.begin(), order.end()) && x->type.lod.empty()) {
      Bypass(graph, second, x);
    } else if (Graph::SoleReader(*first) == &second) {
      graph.Fuse({first, &second}, "transpose2", {{"X", {x}}}, {{"axis", order}});
    }
  });
  graph.ForEach("transpose2", [&](Node& node) {
    if (!node.output()->typed || !MovesNoBytes(node)) return;
    graph.Fuse({&node}, "permute_shape", {{"X", {node.input("X")}}}, node.attrs);
  });
}

}  // namespace lode::kernels
