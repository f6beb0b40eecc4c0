#include "framework/analysis/sharding.h"

#include <algorithm>

#include "framework/analysis/dependencies.h"
#include "framework/analysis/roles.h"
#include "framework/base/status.h"

namespace lode::internal {
namespace {

const VarDesc* WeightIn(const Program& program, const OpDesc& op, const char* slot) {
  const auto names = op.inputs.find(slot);
  if (names == op.inputs.end() || names->second.size() != 1) return nullptr;
  const VarDesc* var = program.FindVar(names->second[0]);
  return var != nullptr && var->is_weight() && var->shape.rank() == 2 ? var : nullptr;
}

}  // namespace

absl::Status CheckRank(Rank rank) {
  LODE_REQUIRE(rank.index >= 0 && rank.index < rank.count, "there is no rank ", rank.index,
               " among ", rank.count, "; they count from 0");
  return absl::OkStatus();
}

const VarDesc* SparseTableOf(const Program& program, const OpDesc& op) {
  const auto sparse = op.attrs.find("is_sparse");
  const bool is_sparse = sparse != op.attrs.end() && sparse->second.ints == std::vector<int64_t>{1};
  const bool looks_up = op.type == "keyed_lookup" || (op.type == "lookup_table_v2" && is_sparse);
  return looks_up ? WeightIn(program, op, "W") : nullptr;
}

std::set<std::string> ShardedVariables(const Program& program) {
  const auto by_block = FindBlockUsage(program);
  if (!by_block.ok()) return {};
  const std::vector<OpDesc>& ops = program.blocks[0].ops;
  std::set<std::string> tables;
  VariableNames read_whole;
  for (const OpDesc& op : ops) {
    if (HasRole(op, kSeedRole)) break;
    if (const VarDesc* table = SparseTableOf(program, op)) {
      tables.insert(table->name);
    } else {
      UsageOf(op, *by_block).AddReadsTo(read_whole);
    }
  }
  std::erase_if(tables, [&](const std::string& name) { return read_whole.contains(name); });

  std::set<std::string> sharded = tables;
  for (const OpDesc& op : ops) {
    const VarDesc* table = WeightIn(program, op, "Param");
    if (table == nullptr || !tables.contains(table->name)) continue;
    for (const std::string& name : UsageOf(op, *by_block).writes) {
      const VarDesc* state = program.FindVar(name);
      if (state != nullptr && state->shape.rank() == 2 && state->shape[0] == table->shape[0]) {
        sharded.insert(name);
      }
    }
  }
  return sharded;
}

Program WithShards(Program program, Rank rank) {
  for (const std::string& name : ShardedVariables(program)) {
    Shape& shape = program.blocks[0].vars.at(name).shape;
    shape = ShareOf(rank).Of(shape);
  }
  return program;
}

}  // namespace lode::internal
