#include "executor/describe/dry_run.h"

#include <map>
#include <string_view>

#include "executor/compile/uses.h"
#include "framework/graph/evaluate.h"
#include "framework/op/signature.h"

namespace lode::internal {
namespace {

// One sequence, or one row.
Operand SmallestFeed(const VarDesc& var) {
  Operand type = TypeOf(var);
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (!Known(type.shape[axis])) type.shape[axis] = 1;
  }
  if (var.lod_level == 0 || type.rank() == 0) return type;
  LoD::Levels offsets(var.lod_level, {0, 1});
  offsets.back().back() = type.rows();
  type.lod = *LoD::FromOffsets(std::move(offsets));
  return type;
}

Operand Foreseen(const Value& value) {
  return value.typed ? value.type : Operand{.shape = {kUnknown}};
}

// By value.
struct Knowledge {
  std::vector<Operand> types;
  std::vector<Tensor> tensors;
};

bool TryToEvaluate(const Node& node, Knowledge& known) {
  bool possible = true;
  ForEachInput(node, [&](const Value& input, Use use) {
    const Operand& type = known.types[input.id];
    possible &= use == Use::kShape ? type.shape.known() && type.lod.known() : type.data != nullptr;
  });
  if (!possible) return false;
  const auto results = Evaluate(node, [&](const Value& input) {
    const Operand& type = known.types[input.id];
    return Tensor::FromMemory(type.dtype, type.shape, known.tensors[input.id].memory(), type.lod);
  });
  if (!results.ok()) return false;
  auto result = results->begin();
  ForEachOutput(node, [&](const Value& output) {
    known.types[output.id].View(known.tensors[output.id] = *result++);
  });
  return true;
}

void TryToInfer(const Node& node, Knowledge& known) {
  Signature signature;
  for (const std::vector<Value*>& slot : node.inputs) {
    std::vector<Operand>& operands = signature.inputs.emplace_back();
    for (const Value* value : slot) {
      if (!value->typed && !known.types[value->id].shape.known()) return;
      operands.push_back(known.types[value->id]);
    }
  }
  for (const std::vector<Value*>& slot : node.outputs) signature.outputs.emplace_back(slot.size());
  // Unlike Signature::Infer, this keeps the upper bound of a size that depends on data.
  const absl::StatusOr<BoundAttrs> attrs = BindAttrs(*node.def, node.attrs);
  const OperandTable table = signature.Table();
  Scratch scratch;
  const OpCall call = table.Call(attrs->get(), &scratch);
  if (!InferOp(*node.def, call).ok()) return;
  for (Operand* output : AllOutputs(*node.def, call)) {
    if (node.def->traits.data_dependent) output->lod = LoD::Unknown(output->lod.levels());
  }
  for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
    for (size_t i = 0; i < node.outputs[slot].size(); ++i) {
      known.types[node.outputs[slot][i]->id] = signature.outputs[slot][i];
    }
  }
}

}  // namespace

DryRun InferWithoutRunning(const Routine& routine, absl::Span<const VarDesc> declared,
                           absl::Span<const std::optional<Tensor>> given) {
  const Graph& graph = routine.graph();
  Knowledge known;
  for (const Value& value : graph.values()) {
    known.types.push_back(Foreseen(value));
    known.tensors.push_back(value.constant);
  }
  std::map<std::string_view, const VarDesc*> by_name;
  for (const VarDesc& var : declared) by_name[var.name] = &var;
  for (size_t i = 0; i < given.size(); ++i) {
    const Value& feed = *graph.feeds()[i];
    if (const std::optional<Tensor>& tensor = given[i]) {
      known.types[feed.id].View(known.tensors[feed.id] = *tensor);
      if (tensor->place().is_gpu())
        known.types[feed.id].data = nullptr;  // Inference runs on the host.
    } else if (by_name.contains(feed.name)) {
      known.types[feed.id] = SmallestFeed(*by_name[feed.name]);
    }
  }
  for (const Launch& launch : routine.schedule().launches) {
    if (launch.node->def->traits.control) continue;
    if (!launch.early || !TryToEvaluate(*launch.node, known)) TryToInfer(*launch.node, known);
  }

  DryRun run;
  for (const PlacedValue& placed : routine.schedule().values) {
    run.operands.Add(known.types[placed.value->id]);
  }
  run.tensors = std::move(known.tensors);
  return run;
}

}  // namespace lode::internal
