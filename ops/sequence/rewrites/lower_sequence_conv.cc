#include <climits>

#include "ops/passes.h"
#include "ops/sequence/args.h"
#include "ops/sequence/rewrites/graph_edits.h"

namespace lode::kernels {

void LowerSequenceConv(Graph& graph) {
  graph.ForEach("sequence_conv", [&](Node& conv) {
    if (!conv.output()->Is(DType::kFloat32)) return;
    const auto& attrs = conv.attrs_as<SequenceConvAttrs>();
    Value* filter = conv.input("Filter");
    Value* padding = attrs.padding_trainable ? conv.input("PaddingData") : nullptr;
    Value* windows = InsertFor(graph, conv, {&conv}, "sequence_windows",
                               {{"X", {conv.input("X")}}, {"PaddingData", {padding}}},
                               {{"length", attrs.context_length},
                                {"start", attrs.context_start},
                                {"filter_rows", filter->type.rows()}});
    graph.Fuse({&conv}, "matmul_v2", {{"X", {windows}}, {"Y", {filter}}});
  });
}

}  // namespace lode::kernels
