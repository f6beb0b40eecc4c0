#include "framework/graph/import.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "framework/base/status.h"
#include "framework/graph/translation.h"
#include "framework/op/registry.h"
#include "framework/op/signature.h"

namespace lode {
namespace {

bool IsUnusedOutput(const OpDef* def, std::string_view slot) {
  return def != nullptr && def->OutputIndex(slot) < 0;
}

class Importer {
 public:
  Importer(const Program& program, Graph& graph) : program_(program), graph_(graph) {
    for (const Block& block : program.blocks) {
      for (const OpDesc& op : block.ops) NoteWrites(op);
    }
  }

  absl::Status ImportBlock(const std::vector<std::string>& fetches) {
    const std::vector<OpDesc>& ops = program_.blocks[0].ops;
    for (int i = 0; i < std::ssize(ops); ++i) {
      origin_ = {i, ops[i].type};
      guard_ = ops[i].device();
      LODE_RETURN_IF_ERROR(InContext(ImportOp(ops[i]), "op ", i, ", ", ops[i].type));
    }
    for (const std::string& name : fetches) {
      absl::StatusOr<Value*> value = Read(name);
      LODE_RETURN_IF_ERROR(InContext(value.status(), "cannot fetch '", name, "'"));
      graph_.AddFetch(*value);
    }
    for (const auto& [name, value] : scope_writes_) graph_.AddScopeWrite(name, value);
    return absl::OkStatus();
  }

 private:
  class AliasTranslation final : public Translation {
   public:
    AliasTranslation(Importer& importer, const OpDesc& op) : Translation(op), importer_(importer) {}

    const Operand* TypeOf(const std::string& variable) override {
      const absl::StatusOr<Value*> value = importer_.Read(variable);
      return value.ok() && (*value)->typed ? &(*value)->type : nullptr;
    }
    std::string Temporary() override { return Cat(op().type, "@", importer_.temporaries_++); }

   private:
    absl::Status Import(const OpDesc& op) override { return importer_.ImportOp(op); }

    Importer& importer_;
  };

  void NoteWrites(const OpDesc& op) {
    const OpDef* def = FindOp(op.type);
    for (const auto& [slot, names] : op.outputs) {
      if (!IsUnusedOutput(def, slot)) written_.insert(names.begin(), names.end());
    }
  }

  absl::Status ImportOp(const OpDesc& op) {
    if (const OpDef* def = FindOp(op.type)) return AddNode(*def, op);
    const AliasDef* alias = FindAlias(op.type);
    LODE_REQUIRE(alias != nullptr, "Lode lacks the op ", op.type);
    AliasTranslation translation(*this, op);
    const absl::Status translated = alias->translate(translation);
    return translation.status().ok() ? translated : translation.status();
  }

  absl::Status AddNode(const OpDef& def, const OpDesc& op) {
    Node node;
    node.def = &def;
    node.attrs = op.attrs;
    node.attrs.erase("op_callstack");
    node.origins = {origin_};
    node.guard = guard_;
    LODE_ASSIGN_OR_RETURN(const auto input_names, InputNames(def, op));
    for (const std::vector<std::string>& names : input_names) {
      std::vector<Value*>& slot = node.inputs.emplace_back();
      for (const std::string& name : names) {
        LODE_ASSIGN_OR_RETURN(slot.emplace_back(), Read(name));
      }
    }
    bool writes_scope = false;
    node.outputs.resize(def.outputs.size());
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) {
        if (IsUnusedOutput(&def, slot)) {
          never_computed_[name] = Cat(op.type, "'s output ", slot);
          continue;
        }
        node.outputs[def.OutputIndex(slot)].push_back(Write(name));
        writes_scope |= scope_writes_.contains(name);
      }
    }
    for (size_t i = 0; i < def.outputs.size(); ++i) {
      LODE_RETURN_IF_ERROR(CheckSlotSize(def.outputs[i], node.outputs[i].size()));
    }
    // A folded value stays with the plan, which must not keep a second copy of a weight.
    return graph_.Add(std::move(node), /*foldable=*/!writes_scope);
  }

  Value* Write(const std::string& name) {
    Value* value = current_[name] = graph_.NewValue(name);
    const VarDesc* var = program_.FindVar(name);
    if (var != nullptr && var->is_weight()) scope_writes_[name] = value;
    return value;
  }

  absl::StatusOr<Value*> Read(const std::string& name) {
    if (const auto found = current_.find(name); found != current_.end()) return found->second;
    const VarDesc* var = program_.FindVar(name);
    LODE_REQUIRE(var != nullptr, "the program has no variable '", name, "'");
    LODE_REQUIRE(var->kind == VarKind::kTensor, "variable '", name,
                 "' is not a dense tensor, and Lode does not implement its kind");
    if (const auto unused = never_computed_.find(name);
        !var->persistable && unused != never_computed_.end()) {
      return Invalid("'", name, "' is ", unused->second, ", which Lode does not compute");
    }
    const bool is_feed =
        !var->persistable || std::count(program_.feeds.begin(), program_.feeds.end(), name) > 0;
    Value* value = graph_.NewValue(name, is_feed ? Value::Source::kFeed : Value::Source::kScope);
    value->type = TypeOf(*var);
    value->typed = true;
    value->stable = !is_feed && !written_.contains(name);
    if (is_feed && !var->exact) {
      for (int axis = 0; axis < var->shape.rank(); ++axis) value->type.shape[axis] = kUnknown;
    }
    return current_[name] = value;
  }

  const Program& program_;
  Graph& graph_;
  std::set<std::string> written_;  // Anywhere in the program.
  std::unordered_map<std::string, Value*> current_;
  std::map<std::string, Value*> scope_writes_;
  std::map<std::string, std::string> never_computed_;
  Origin origin_ = {};
  std::string guard_;
  int temporaries_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Graph>> ImportProgram(const Program& program,
                                                     const std::vector<std::string>& fetches,
                                                     bool fold) {
  LODE_REQUIRE(!program.blocks.empty(), "the program has no blocks");
  LODE_RETURN_IF_ERROR(CheckOpsSupported(program));
  auto graph = std::make_unique<Graph>(fold);
  LODE_RETURN_IF_ERROR(Importer(program, *graph).ImportBlock(fetches));
  graph->Prune();
  return graph;
}

}  // namespace lode
