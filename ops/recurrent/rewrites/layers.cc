#include "ops/passes.h"
#include "ops/recurrent/kernels/gru_lstm.h"
#include "ops/recurrent/kernels/rnn.h"
#include "ops/sequence/rewrites/graph_edits.h"

namespace lode::kernels {
namespace {

// A typed output also means that inference has accepted the node's slots and attributes.
// An op on weights alone would be folded, and leave no node to take over the states.
bool WorthPacking(const Node& node) {
  const auto stable = [](const std::vector<Value*>& slot) {
    return std::ranges::all_of(slot, &Value::stable);
  };
  return !std::ranges::all_of(node.inputs, stable) && node.output()->Is(DType::kFloat32);
}

bool OnlyFirstOutputIsUsed(const Node& node) {
  for (size_t slot = 1; slot < node.outputs.size(); ++slot) {
    for (const Value* value : node.outputs[slot]) {
      if (!value->readers.empty() || value->exports > 0) return false;
    }
  }
  return true;
}

Value* PackedStateWeights(Graph& graph, Node& node, Value* weights, const RecurrentCell& cell) {
  return graph.Insert(node, "pack_state_weights", {{"X", {weights}}},
                      {{"cell", Attribute::Opaque(cell)}});
}

bool IsLayerOnCpu(const Node& node, std::string_view suffix) {
  return (node.Is(Cat("gru", suffix)) || node.Is(Cat("lstm", suffix))) &&
         node.place == CPUPlace() && node.output() != nullptr && WorthPacking(node);
}

// Of gru, lstm or the backward op of either.
RecurrentCell CellOfLayer(const Node& node) {
  return node.def->type.starts_with("gru") ? CellOf(node.attrs_as<GruAttrs>())
                                           : CellOf(node.attrs_as<LstmAttrs>());
}

// The layer among `earlier` whose steps `backward` would run again, or null.
Node* LayerBehind(const Node& backward, const std::vector<Node*>& earlier) {
  const auto found = std::ranges::find_if(earlier, [&](const Node* layer) {
    return !layer->dead && CellOfLayer(*layer) == CellOfLayer(backward) &&
           std::equal(layer->inputs.begin(), layer->inputs.end(), backward.inputs.begin());
  });
  return found != earlier.end() ? *found : nullptr;
}

void ShareTrace(Graph& graph, Node& layer, Node& backward) {
  const RecurrentCell cell = CellOfLayer(layer);
  const AttrMap attrs = {{"cell", Attribute::Opaque(cell)}};
  Graph::NamedInputs inputs = InputsEndToEnd({&layer});
  inputs[1].second = {PackedStateWeights(graph, layer, layer.input("Weight"), cell)};
  const Node& traced =
      ReplaceWithStates(graph, layer, "traced_layer", inputs, attrs, /*has_states=*/true);
  inputs = InputsEndToEnd({&backward});
  inputs.emplace_back("Trace", traced.outputs.back());
  ReplaceWithStates(graph, backward, "gradients_from_trace", inputs, attrs, /*has_states=*/true);
}

void LowerRaggedLayer(Graph& graph, Node& node, const RecurrentCell& cell) {
  if (!WorthPacking(node) || (cell.single_step && !OnlyFirstOutputIsUsed(node))) return;
  const bool packed = node.place == CPUPlace();
  Value* weights = node.input("Weight");
  ReplaceWithStates(
      graph, node, "recurrent_layers",
      {{"Input", {node.input("Input")}},
       {"Weight", {packed ? PackedStateWeights(graph, node, weights, cell) : weights}},
       {"Bias", {node.input("Bias")}},
       {"H0", {node.input(cell.single_step ? "HiddenPrev" : "H0")}},
       {"C0", {cell.is_lstm() ? node.input("C0") : nullptr}}},
      {{"cells", Attribute::Opaque(RecurrentCells{{cell}})}, {"packed", packed}}, cell.is_lstm());
}

void PackRnn(Graph& graph, Node& node) {
  if (!WorthPacking(node) || node.place != CPUPlace()) return;
  const auto& attrs = node.attrs_as<RnnAttrs>();
  const RecurrentCell cell = CellOf(attrs);
  std::vector<Value*> weights = node.inputs[node.def->InputIndex("WeightList")];
  for (size_t i = 0; i < weights.size() / 2; i += 2) {
    weights[i] = graph.Insert(node, "pack_input_weights", {{"X", {weights[i]}}},
                              {{"columns", cell.gates() * attrs.hidden_size}});
    weights[i + 1] = PackedStateWeights(graph, node, weights[i + 1], cell);
  }
  ReplaceWithStates(graph, node, "packed_rnn",
                    {{"Input", {node.input("Input")}},
                     {"PreState", node.inputs[node.def->InputIndex("PreState")]},
                     {"WeightList", weights},
                     {"SequenceLength", {node.input("SequenceLength")}}},
                    {{"rnn", Attribute::Opaque(attrs)}}, /*has_states=*/true);
}

bool CanRunBeside(const std::vector<Node*>& run, const Node& next) {
  if (!next.Is("recurrent_layers") || next.inputs[0].size() > 1 || !OnlyFirstOutputIsUsed(next)) {
    return false;
  }
  const auto size = [](const std::vector<Value*>& slot) { return slot.size(); };
  return run.empty() || (run.size() < RecurrentCells::kMost &&
                         std::ranges::equal(run[0]->inputs, next.inputs, {}, size, size));
}

AttrMap JoinedLayerAttrs(const std::vector<Node*>& run) {
  RecurrentCells cells;
  for (size_t i = 0; i < run.size(); ++i) {
    cells.each[i] = run[i]->attrs_as<RecurrentLayersAttrs>().cells.each[0];
  }
  AttrMap attrs = run[0]->attrs;
  attrs["cells"] = Attribute::Opaque(cells);
  return attrs;
}

}  // namespace

void TraceRecurrentLayers(Graph& graph) {
  std::vector<Node*> layers;
  graph.ForEach([&](Node& node) {
    if (IsLayerOnCpu(node, "")) layers.push_back(&node);
    if (!IsLayerOnCpu(node, "_backward")) return;
    if (Node* layer = LayerBehind(node, layers)) ShareTrace(graph, *layer, node);
  });
}

void PackRecurrentWeights(Graph& graph) {
  graph.ForEach([&](Node& node) {
    if (node.Is("gru")) LowerRaggedLayer(graph, node, CellOf(node.attrs_as<GruAttrs>()));
    if (node.Is("gru_unit")) LowerRaggedLayer(graph, node, CellOf(node.attrs_as<GruUnitAttrs>()));
    if (node.Is("lstm")) LowerRaggedLayer(graph, node, CellOf(node.attrs_as<LstmAttrs>()));
    if (node.Is("rnn")) PackRnn(graph, node);
  });
}

void JoinRecurrentDirections(Graph& graph) {
  JoinSideBySide(graph, CanRunBeside, JoinedLayerAttrs);
}

}  // namespace lode::kernels
