#include "ops/sequence/rewrites/graph_edits.h"

#include <utility>

#include "ops/shape/args.h"

namespace lode::kernels {
namespace {

bool JoinsColumnsOfMatrices(const Node& concat) {
  return !concat.has_run_time_attrs() && concat.output()->Is(DType::kFloat32, 2) &&
         WrapAxis(concat.attrs_as<ConcatAttrs>().axis, 2) == 1;
}

}  // namespace

Graph::NamedInputs InputsEndToEnd(const std::vector<Node*>& nodes) {
  Graph::NamedInputs inputs;
  for (const Node* node : nodes) {
    for (size_t slot = 0; slot < node->inputs.size(); ++slot) {
      inputs.emplace_back(node->def->inputs[slot].name, node->inputs[slot]);
    }
  }
  return inputs;
}

Value* InsertFor(Graph& graph, Node& anchor, const std::vector<Node*>& replaced,
                 std::string_view type, const Graph::NamedInputs& inputs, AttrMap attrs) {
  Value* value = graph.Insert(anchor, type, inputs, std::move(attrs));
  if (value->producer == nullptr) return value;
  std::vector<Origin>& origins = value->producer->origins;
  for (const Node* node : replaced) {
    origins.insert(origins.end(), node->origins.begin(), node->origins.end());
  }
  return value;
}

Node& ReplaceWithStates(Graph& graph, Node& node, std::string_view type,
                        const Graph::NamedInputs& inputs, AttrMap attrs, bool has_states) {
  Node::Slots states(has_states ? node.outputs.size() : 0);
  for (size_t i = 1; i < states.size(); ++i) states[i].swap(node.outputs[i]);
  Node* fused = graph.Fuse({&node}, type, inputs, std::move(attrs))->producer;
  for (size_t i = 1; i < states.size(); ++i) {
    for (Value* state : states[i]) state->producer = fused;
    fused->outputs[i] = std::move(states[i]);
  }
  return *fused;
}

void JoinSideBySide(
    Graph& graph,
    absl::FunctionRef<bool(const std::vector<Node*>& run, const Node& next)> can_extend,
    absl::FunctionRef<AttrMap(const std::vector<Node*>& run)> joined_attrs) {
  graph.ForEach("concat", [&](Node& concat) {
    if (!JoinsColumnsOfMatrices(concat)) return;
    const std::vector<Value*> parts = concat.inputs[0];
    std::vector<Value*> pieces;
    for (size_t i = 0; i < parts.size();) {
      std::vector<Node*> run;
      while (i + run.size() < parts.size()) {
        Node* next = parts[i + run.size()]->producer;
        if (next == nullptr || next->stable || Graph::SoleReader(*next) != &concat ||
            next->output() != parts[i + run.size()] || !can_extend(run, *next)) {
          break;
        }
        run.push_back(next);
      }
      if (run.size() < 2) {
        pieces.push_back(parts[i++]);
        continue;
      }
      const std::string_view type = run[0]->def->type;
      if (run.size() == parts.size()) {
        std::vector<Node*> chain = run;
        chain.push_back(&concat);
        graph.Fuse(chain, type, InputsEndToEnd(run), joined_attrs(run));
        return;
      }
      pieces.push_back(InsertFor(graph, concat, run, type, InputsEndToEnd(run), joined_attrs(run)));
      i += run.size();
    }
    if (pieces.size() < parts.size())
      graph.Fuse({&concat}, "concat", {{"X", pieces}}, concat.attrs);
  });
}

}  // namespace lode::kernels
