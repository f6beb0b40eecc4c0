#include "framework/graph/import.h"

#include "framework/analysis/keyed_tables.h"
#include "framework/base/status.h"
#include "framework/graph/block_importer.h"
#include "framework/graph/translation.h"
#include "framework/op/registry.h"
#include "framework/op/signature.h"
#include "framework/op/support.h"

namespace lode {
namespace internal {

class BlockImporter::AliasTranslation final : public Translation {
 public:
  AliasTranslation(BlockImporter& importer, const OpDesc& op)
      : Translation(op), importer_(importer) {}

  const Operand* TypeOf(const std::string& variable) override {
    const absl::StatusOr<Value*> value = importer_.Read(variable);
    return value.ok() && (*value)->typed ? &(*value)->type : nullptr;
  }
  const VarDesc* Declared(const std::string& variable) const override {
    return importer_.source_.program.FindVar(variable, importer_.block_);
  }
  std::string Temporary() override { return Cat(op().type, "@", importer_.temporaries_++); }

 private:
  absl::Status Import(const OpDesc& op) override { return importer_.ImportOp(op); }

  BlockImporter& importer_;
};

absl::Status BlockImporter::Import(const std::vector<std::string>& results) {
  const std::vector<OpDesc>& ops = source_.program.blocks[block_].ops;
  for (int i = 0; i < std::ssize(ops); ++i) {
    origin_ = {i, ops[i].type};
    guard_ = ops[i].device();
    LODE_RETURN_IF_ERROR(InContext(ImportOp(ops[i]), "op ", i, ", ", ops[i].type));
  }
  for (const std::string& name : results) {
    LODE_REQUIRE(parent_ != nullptr || !IsArray(name), "cannot fetch '", name,
                 "', which is an array; join it into a tensor with tensor_array_to_tensor");
    absl::StatusOr<Value*> value = Read(name);
    LODE_RETURN_IF_ERROR(InContext(value.status(), "cannot fetch '", name, "'"));
    graph_.AddFetch(*value);
  }
  if (parent_ == nullptr) {
    for (const auto& [name, value] : scope_writes_) graph_.AddScopeWrite(name, value);
  }
  graph_.Prune();
  return absl::OkStatus();
}

absl::Status BlockImporter::ImportOp(const OpDesc& op) {
  const auto input = op.inputs.find("Input");
  if (op.type == "slice" && input != op.inputs.end() && input->second.size() == 1 &&
      IsArray(input->second[0])) {
    return AddNode(*FindOp("slice_array"), op);  // Files have one name for the two.
  }
  const auto loss = source_.softmax_losses.find(&op);
  if (loss != source_.softmax_losses.end()) {
    AliasTranslation translation(*this, op);
    LODE_RETURN_IF_ERROR(TranslateSoftmaxLoss(translation, loss->second));
  } else if (const AliasDef* alias = AliasFor(op)) {
    LODE_RETURN_IF_ERROR(AliasTranslation(*this, op).Run(*alias));
  } else {
    const OpDef* def = FindOp(op.type);
    LODE_REQUIRE(def != nullptr, "Lode lacks the op ", op.type);
    const std::optional<int64_t> block = SubBlockOf(op);
    const bool needs_block = op.type == "while" || op.type == "conditional_block";
    LODE_REQUIRE(block.has_value() == needs_block,
                 needs_block ? "it has no sub_block" : "it cannot have a sub_block");
    return block ? AddNodeWithBody(*def, op, *block) : AddNode(*def, op);
  }
  // An output that the translation left out must not be taken for a feed.
  for (const auto& [slot, names] : op.outputs) {
    for (const std::string& name : names) {
      if (!current_.contains(name)) never_computed_[name] = Cat(op.type, "'s output ", slot);
    }
  }
  return absl::OkStatus();
}

Node BlockImporter::NewNode(const OpDef& def, const OpDesc& op) const {
  Node node;
  node.def = &def;
  node.attrs = op.attrs;
  node.attrs.erase("op_callstack");
  node.origins = {origin_};
  node.guard = guard_;
  node.outputs.resize(def.outputs.size());
  return node;
}

absl::Status BlockImporter::AddNode(const OpDef& def, const OpDesc& op) {
  Node node = NewNode(def, op);
  LODE_ASSIGN_OR_RETURN(auto input_names, InputNames(def, op));
  const auto out = op.outputs.find("Out");
  if (out != op.outputs.end() && out->second.size() == 1 && IsArray(out->second[0])) {
    if (def.type == "assign") {  // Arrays are immutable, so a copy is only another name.
      LODE_ASSIGN_OR_RETURN(Value * array, Read(input_names[0][0]));
      current_[out->second[0]] = array;
      return absl::OkStatus();
    }
    // A file names an array that is updated only as an output.
    if (const int slot = def.InputIndex("Array"); slot >= 0) input_names[slot] = out->second;
  }
  LODE_RETURN_IF_ERROR(CheckArrays(def, op));
  for (size_t i = 0; i < input_names.size(); ++i) {
    // A file may leave out a required attribute that a tensor overrides anyway.
    const int attr = def.inputs[i].attr;
    if (attr >= 0 && def.attrs[attr].required && !input_names[i].empty())
      node.attrs.emplace(def.attrs[attr].name, 0);
  }
  for (const std::vector<std::string>& names : input_names) {
    std::vector<Value*>& slot = node.inputs.emplace_back();
    for (const std::string& name : names) {
      LODE_ASSIGN_OR_RETURN(slot.emplace_back(), Read(name));
    }
  }
  LODE_RETURN_IF_ERROR(CastInt8Weights(node));
  bool writes_scope = false;
  for (const auto& [slot, names] : op.outputs) {
    const int index = WrittenOutput(def, op, slot);
    for (const std::string& name : names) {
      if (index < 0) {
        never_computed_[name] = Cat(op.type, "'s output ", slot);
        continue;
      }
      node.outputs[index].push_back(Write(name));
      writes_scope |= scope_writes_.contains(name);
    }
  }
  for (size_t i = 0; i < def.outputs.size(); ++i) {
    LODE_RETURN_IF_ERROR(CheckSlotSize(def.outputs[i], node.outputs[i].size()));
  }
  // A folded value stays with the plan, which must not keep a second copy of a weight.
  return graph_.Add(std::move(node), /*foldable=*/!writes_scope);
}

absl::Status BlockImporter::CastInt8Weights(Node& node) {
  // Paddle Lite's form keeps the weights' scales in attributes, and no later op applies them.
  if (source_.program.blocks[block_].ops[origin_.index].attrs.contains("quantize_weight_bits"))
    return absl::OkStatus();
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (!node.def->inputs[i].takes_int8 || node.inputs[i].empty() || node.inputs[0].empty())
      continue;
    Value*& weight = node.inputs[i][0];
    if (!weight->Is(DType::kInt8) || BehindViews(*weight).source != Value::Source::kScope ||
        !node.inputs[0][0]->Is(DType::kFloat32))
      continue;
    Node cast = NewNode(*FindOp("cast"), {.attrs = {{"out_dtype", DType::kFloat32}}});
    cast.inputs = {{weight}};
    cast.outputs = {{weight = graph_.NewValue(Cat("cast(", weight->name, ")"))}};
    LODE_RETURN_IF_ERROR(graph_.Add(std::move(cast), /*foldable=*/true));
  }
  return absl::OkStatus();
}

absl::Status BlockImporter::CheckArrays(const OpDef& def, const OpDesc& op) const {
  if (def.traits.control) return absl::OkStatus();
  for (const auto& [slot, names] : op.inputs) {
    for (const std::string& name : names) {
      LODE_REQUIRE(!IsArray(name), "input ", slot, " is the array '", name,
                   "', but must be a tensor; use read_from_array or tensor_array_to_tensor");
    }
  }
  return absl::OkStatus();
}

const VarDesc* BlockImporter::FindVar(const std::string& name) const {
  const auto& vars = source_.program.blocks[block_].vars;
  if (const auto found = vars.find(name); found != vars.end()) return &found->second;
  return parent_ != nullptr ? parent_->FindVar(name) : nullptr;
}

bool BlockImporter::IsArray(const std::string& name) const {
  const VarDesc* var = FindVar(name);
  return var != nullptr && var->kind == VarKind::kTensorArray;
}

bool BlockImporter::IsOuter(const std::string& name) const {
  return parent_ != nullptr && !IsLocalTo(source_.program.blocks[block_], name);
}

bool BlockImporter::HasValue(const std::string& name) const {
  if (current_.contains(name)) return true;
  if (parent_ != nullptr) return IsOuter(name) && parent_->HasValue(name);
  const VarDesc* var = FindVar(name);
  return var != nullptr && (var->is_weight() || source_.feeds.contains(name));
}

Value* BlockImporter::Write(const std::string& name) {
  Value* value = current_[name] = graph_.NewValue(name);
  const VarDesc* var = FindVar(name);
  if (var != nullptr && var->is_weight() && source_.usage[0].writes.contains(name))
    scope_writes_[name] = value;
  return value;
}

absl::StatusOr<Value*> BlockImporter::Read(const std::string& name) {
  if (const auto found = current_.find(name); found != current_.end()) return found->second;
  LODE_ASSIGN_OR_RETURN(Value * value, ReadFirst(name));
  return current_[name] = value;
}

absl::StatusOr<Value*> BlockImporter::ReadFirst(const std::string& name) {
  const VarDesc* var = FindVar(name);
  LODE_REQUIRE(var != nullptr, "the program has no variable '", name, "'");
  if (const auto unused = never_computed_.find(name);
      !var->persistable && unused != never_computed_.end()) {
    return Invalid("'", name, "' is ", unused->second, ", which Lode does not compute");
  }
  const bool is_feed = !var->persistable || source_.feeds.contains(name);
  // Each graph reads such a weight from the scope itself, so that its rewrites can pack it.
  const bool stable = !is_feed && var->is_weight() && !source_.usage[0].writes.contains(name);
  if (!stable && IsOuter(name)) return Capture(name);
  if (var->kind == VarKind::kTensorArray) return Undefined(name);
  LODE_REQUIRE(var->kind == VarKind::kTensor, "variable '", name,
               "' is not a dense tensor, and Lode does not implement its kind");
  LODE_REQUIRE(stable || parent_ == nullptr, "'", name, "' is read before its block writes it");

  Value* value = graph_.NewValue(name, is_feed ? Value::Source::kFeed : Value::Source::kScope);
  value->type = TypeOf(*var);
  value->typed = true;
  value->stable = stable;
  if (is_feed && !var->exact) {
    for (int axis = 0; axis < var->shape.rank(); ++axis) value->type.shape[axis] = kUnknown;
  }
  LODE_RETURN_IF_ERROR(InContext(CheckKnownSizes(value->type), "variable '", name, "'"));
  return value;
}

Value* BlockImporter::Undefined(const std::string& name) {
  Value* value = graph_.AddConstant(Tensor());
  value->name = name;
  value->typed = false;
  value->undefined = true;
  return value;
}

}  // namespace internal

absl::StatusOr<std::unique_ptr<Graph>> ImportProgram(const Program& program,
                                                     const std::vector<std::string>& fetches,
                                                     bool fold) {
  LODE_REQUIRE(!program.blocks.empty(), "the program has no blocks");
  LODE_RETURN_IF_ERROR(CheckOpsSupported(program));
  LODE_RETURN_IF_ERROR(internal::CheckKeyedTableUses(program, fetches));
  internal::ImportedProgram source = {
      program, {}, {program.feeds.begin(), program.feeds.end()}, fold};
  LODE_ASSIGN_OR_RETURN(source.usage, FindBlockUsage(program));
  source.softmax_losses = internal::FindSoftmaxLosses(program, source.usage);
  source.imports.resize(program.blocks.size());
  for (const std::string& name : fetches) ++source.usage[0].reads[name];
  auto graph = std::make_unique<Graph>(fold);
  LODE_RETURN_IF_ERROR(internal::BlockImporter(source, 0, nullptr, *graph).Import(fetches));
  return graph;
}

absl::Status CheckKnownInputs(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    if (node.body != nullptr) LODE_RETURN_IF_ERROR(CheckKnownInputs(*node.body));
    Signature signature;
    bool known = !node.def->traits.control;
    for (const std::vector<Value*>& slot : node.inputs) {
      std::vector<Operand>& operands = signature.inputs.emplace_back();
      for (const Value* value : slot) {
        known &= value->typed;
        operands.push_back(value->type);
      }
    }
    if (!known) continue;
    const OperandTable table = signature.Table();
    const absl::Status checked = CheckInputs(*node.def, table.Call(nullptr, nullptr));
    if (!checked.ok()) return node.Explain(checked);
  }
  return absl::OkStatus();
}

}  // namespace lode
