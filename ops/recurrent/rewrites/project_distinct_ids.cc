// A text model projects each word's embedding before its first recurrent layer, and text repeats
// its words. So each id is projected once, and the layer reads the results through an index. A
// small table is projected whole, before the first call. That would cost a large one too much time
// and memory, so there each call projects its distinct ids.
#include <algorithm>

#include "ops/nn/args.h"
#include "ops/passes.h"
#include "ops/recurrent/args.h"
#include "ops/sequence/rewrites/graph_edits.h"

namespace lode::kernels {
namespace {

// Whether `node` gives each row of `rows` a row of its own, and nothing else goes into that.
bool ProjectsOnly(const Node* node, const Value* rows) {
  return node != nullptr && node->Is("linear") && node->output()->typed &&
         node->input("X") == rows && node->input("Weight")->stable &&
         node->input("Residual") == nullptr &&
         (node->input("Bias") == nullptr || node->input("Bias")->stable);
}

// The layers that are all that the lookup leads to, through projections. Else none.
std::vector<Node*> LayersFedBy(const Node& lookup) {
  const Value* rows = lookup.output();
  if (rows->exports > 0) return {};
  std::vector<Node*> layers;
  for (const Node* projection : rows->readers) {
    Node* layer = ProjectsOnly(projection, rows) ? Graph::SoleReader(*projection) : nullptr;
    if (layer == nullptr || layer->place != lookup.place || !layer->Is("recurrent_layers") ||
        std::ranges::count(layer->inputs[0], projection->output()) == 0) {
      return {};
    }
    for (size_t i = 0; i < layer->inputs[0].size(); ++i) {
      const bool single_step = layer->attrs_as<RecurrentLayersAttrs>().cells.each[i].single_step;
      if (single_step || !ProjectsOnly(layer->inputs[0][i]->producer, rows)) return {};
    }
    if (std::ranges::count(layers, layer) == 0) layers.push_back(layer);
  }
  return layers;
}

bool WorthProjectingWhole(const Node& lookup) {
  constexpr int64_t kMostFloats = (32 << 20) / sizeof(float);
  const Value* table = lookup.input("W");
  if (!table->stable || !table->Is(DType::kFloat32, 2)) return false;
  if (lookup.attrs_as<LookupTableAttrs>().padding_idx != -1) return false;
  int64_t columns = 0;
  for (const Node* projection : lookup.output()->readers) {
    columns = AddSizes(columns, projection->output()->type.shape.back());
  }
  const int64_t floats = MultiplySizes(table->type.shape[0], columns);
  return Known(floats) && floats <= kMostFloats;
}

// A copy of `node` that has `value` in one slot.
Value* Redone(Graph& graph, Node& node, std::string_view slot, Value* value) {
  Graph::NamedInputs inputs = InputsEndToEnd({&node});
  inputs[node.def->InputIndex(slot)].second = {value};
  return InsertFor(graph, node, {&node}, node.def->type, inputs, node.attrs);
}

struct IndexedRows {
  Value* rows;
  Value* index;  // Of each id among the rows.
};

IndexedRows RowsToProject(Graph& graph, Node& lookup) {
  const Graph::NamedInputs inputs = {{"Ids", {lookup.input("Ids")}},
                                     {"Table", {lookup.input("W")}}};
  if (WorthProjectingWhole(lookup)) {
    return {lookup.input("W"), InsertFor(graph, lookup, {&lookup}, "checked_ids", inputs, {})};
  }
  Value* distinct = InsertFor(graph, lookup, {&lookup}, "distinct_ids", inputs,
                              {{"padding_idx", lookup.attrs_as<LookupTableAttrs>().padding_idx}});
  return {Redone(graph, lookup, "Ids", distinct), distinct->producer->outputs[1][0]};
}

}  // namespace

void ProjectDistinctIds(Graph& graph) {
  graph.ForEach("lookup_table_v2", [&](Node& lookup) {
    Value* ids = lookup.input("Ids");
    if (lookup.place != CPUPlace() || !ids->Is(DType::kInt64, 1)) return;
    const std::vector<Node*> layers = LayersFedBy(lookup);
    if (layers.empty() || ids->stable) return;
    const auto [rows, index] = RowsToProject(graph, lookup);
    for (Node* layer : layers) {
      Graph::NamedInputs inputs = InputsEndToEnd({layer});
      for (Value*& input : inputs[0].second) input = Redone(graph, *input->producer, "X", rows);
      inputs.emplace_back("InputRows", std::vector{index});
      ReplaceWithStates(graph, *layer, "recurrent_layers", inputs, layer->attrs,
                        /*has_states=*/true);
    }
  });
}

}  // namespace lode::kernels
