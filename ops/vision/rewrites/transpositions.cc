// Joins the transpositions at the edges of channels-last regions to the program's own.
#include <algorithm>

#include "framework/graph/graph.h"
#include "ops/math/pattern.h"
#include "ops/shape/args.h"
#include "ops/vision/args.h"

namespace lode::kernels {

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
}

}  // namespace lode::kernels
