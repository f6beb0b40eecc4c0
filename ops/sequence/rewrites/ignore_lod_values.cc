
#include "framework/graph/graph.h"
#include "ops/passes.h"
#include "ops/sequence/args.h"

namespace lode::kernels {

void IgnoreLodValues(Graph& graph) {
  graph.ForEach("lod_reset", [&](Node& reset) {
    Value* y = reset.input("Y");
    if (y == nullptr || !y->typed || y->type.lod.empty()) return;
    graph.Fuse({&reset}, "lod_like", {{"X", {reset.input("X")}}, {"Y", {y}}});
  });
}

}  // namespace lode::kernels
