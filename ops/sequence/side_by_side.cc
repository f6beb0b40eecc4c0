#include "ops/sequence/side_by_side.h"

#include "ops/shape/args.h"

namespace lode::kernels {
namespace {

bool JoinsColumnsOfMatrices(const Node& concat) {
  return !concat.has_run_time_attrs() && concat.output()->Is(DType::kFloat32, 2) &&
         WrapAxis(concat.attrs_as<ConcatAttrs>().axis, 2) == 1;
}

Graph::NamedInputs InputsEndToEnd(const std::vector<Node*>& run) {
  Graph::NamedInputs inputs;
  for (const Node* node : run) {
    for (size_t slot = 0; slot < node->inputs.size(); ++slot) {
      inputs.emplace_back(node->def->inputs[slot].name, node->inputs[slot]);
    }
  }
  return inputs;
}

}  // namespace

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
      pieces.push_back(graph.Insert(concat, type, InputsEndToEnd(run), joined_attrs(run)));
      std::vector<Origin>& origins = pieces.back()->producer->origins;
      for (const Node* node : run) {
        origins.insert(origins.end(), node->origins.begin(), node->origins.end());
      }
      i += run.size();
    }
    if (pieces.size() < parts.size())
      graph.Fuse({&concat}, "concat", {{"X", pieces}}, concat.attrs);
  });
}

}  // namespace lode::kernels
