#include "framework/analysis/keyed_tables.h"

#include "framework/base/status.h"
#include "framework/op/registry.h"

namespace lode::internal {
namespace {

bool MayTakeKeyedTable(const OpDesc& op, const std::string& slot) {
  if (op.type.starts_with("keyed_") || SubBlockOf(op)) return true;
  const OpDef* def = FindOp(op.type);
  const int index = def != nullptr ? def->InputIndex(slot) : -1;
  return index >= 0 && def->inputs[index].shape_only;
}

}  // namespace

const std::string* KeyedTableOf(const OpDesc& op) {
  if (op.type != "keyed_lookup") return nullptr;
  const auto table = op.inputs.find("W");
  return table != op.inputs.end() && table->second.size() == 1 ? table->second.data() : nullptr;
}

VariableNames KeyedTables(const Program& program) {
  VariableNames tables;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      if (const std::string* table = KeyedTableOf(op)) tables.insert(*table);
    }
  }
  return tables;
}

absl::Status CheckKeyedTableUses(const Program& program, const std::vector<std::string>& fetches) {
  const VariableNames tables = KeyedTables(program);
  if (tables.empty()) return absl::OkStatus();
  for (const std::string& name : fetches) {
    LODE_REQUIRE(!tables.contains(name), "cannot fetch '", name,
                 "', which is a keyed table; read it with lode.tables.rows or ReadTableRows");
  }
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      for (const auto& [slot, names] : op.inputs) {
        for (const std::string& name : names) {
          LODE_REQUIRE(!tables.contains(name) || MayTakeKeyedTable(op, slot), op.type, " reads '",
                       name, "', which is a keyed table; work on the rows that a lookup gives");
        }
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace lode::internal
