#include <cstddef>
#include <vector>

#include "framework/graph/graph.h"
#include "ops/nn/args.h"
#include "ops/passes.h"

namespace lode::kernels {

// A table that many lookups share would otherwise have a gradient of its own size for each.
void JoinTableGradients(Graph& graph) {
  graph.ForEach("sum", [&](Node& sum) {
    std::vector<Node*> chain;
    std::vector<Value*> ids;
    std::vector<Value*> gradients;
    std::vector<int64_t> padding_ids;
    std::vector<Value*> terms;
    for (Value* term : sum.inputs[0]) {
      Node* lookup = term->producer;
      if (lookup == nullptr || !lookup->Is("lookup_table_v2_backward") ||
          Graph::SoleReader(*lookup) != &sum ||
          (!chain.empty() && lookup->input("W") != chain[0]->input("W"))) {
        terms.push_back(term);
        continue;
      }
      chain.push_back(lookup);
      ids.push_back(lookup->input("Ids"));
      gradients.push_back(lookup->input("Out@GRAD"));
      padding_ids.push_back(lookup->attrs_as<LookupTableAttrs>().padding_idx);
    }
    if (chain.size() < 2) return;
    const Graph::NamedInputs inputs = {
        {"W", {chain[0]->input("W")}}, {"Ids", ids}, {"Grad", gradients}};
    const AttrMap attrs = {{"padding_idx", padding_ids}};
    chain.push_back(&sum);
    if (terms.empty()) {
      graph.Fuse(chain, "scatter_rows", inputs, attrs);
    } else {
      terms.push_back(graph.Insert(sum, "scatter_rows", inputs, attrs));
      graph.Fuse(chain, "sum", {{"X", terms}});
    }
  });
}

}  // namespace lode::kernels
