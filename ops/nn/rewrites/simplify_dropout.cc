#include <atomic>

#include "ops/elementwise/rewrites/match_arithmetic.h"
#include "ops/nn/kernels/dropout.h"
#include "ops/passes.h"

namespace lode::kernels {

void SimplifyDropout(Graph& graph) {
  graph.ForEach("dropout", [&](Node& node) {
    const auto& attrs = node.attrs_as<DropoutAttrs>();
    // An untyped result may be an error, which the op itself must report.
    if (!attrs.is_test || node.has_run_time_attrs() || !node.output()->typed) return;
    if (const float factor = DropoutFactor(attrs); factor != 1) {
      graph.Fuse({&node}, "scale", {{"X", {node.input("X")}}}, {{"scale", factor}});
    } else {
      Bypass(graph, node, node.input("X"));
    }
  });
}

}  // namespace lode::kernels
