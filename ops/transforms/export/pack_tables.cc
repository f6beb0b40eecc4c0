// PackTables, of shipping.h.
#include <algorithm>
#include <string>
#include <utility>

#include "framework/analysis/dependencies.h"
#include "framework/analysis/keyed_tables.h"
#include "framework/analysis/roles.h"
#include "framework/base/status.h"
#include "framework/builder/program_builder.h"
#include "framework/io/delta_file.h"
#include "framework/io/load_limits.h"
#include "framework/io/weights.h"
#include "framework/table/growing_table.h"
#include "framework/table/packed_table.h"
#include "ops/transforms/export/shipping.h"
#include "ops/transforms/gradients/forward_pass.h"

namespace lode {
namespace {

// Null unless the op is a lookup in a fixed table.
const std::string* FixedTableOf(const OpDesc& op) {
  const auto table = op.inputs.find("W");
  const bool looks_up = op.type == "lookup_table_v2" && table != op.inputs.end();
  return looks_up && table->second.size() == 1 ? table->second.data() : nullptr;
}

absl::Status RespellOldLookups(Program& program) {
  const auto has_one = [](const Block& block) {
    return std::ranges::count(block.ops, "lookup_table", &OpDesc::type) > 0;
  };
  if (std::ranges::none_of(program.blocks, has_one)) return absl::OkStatus();
  ProgramBuilder builder(std::move(program));
  LODE_RETURN_IF_ERROR(internal::ExpandAliases(builder));
  program = builder.program();
  return absl::OkStatus();
}

VariableNames FindFixedTables(const Program& program) {
  VariableNames tables;
  BlockUsage others;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      if (const std::string* table = FixedTableOf(op)) {
        tables.insert(*table);
      } else if (!SubBlockOf(op)) {
        NoteUsage(op, others);
      }
    }
  }
  std::erase_if(tables, [&](const std::string& name) {
    const VarDesc* var = program.FindVar(name);
    return var == nullptr || !var->is_weight() || var->dtype != DType::kFloat32 ||
           var->shape.rank() != 2 || var->shape.numel() <= 0 || others.reads.contains(name) ||
           others.writes.contains(name) || std::ranges::count(program.fetches, name) > 0;
  });
  return tables;
}

void LookUpByKey(Program& program, const VariableNames& tables) {
  for (Block& block : program.blocks) {
    for (OpDesc& op : block.ops) {
      const std::string* table = FixedTableOf(op);
      if (table == nullptr || !tables.contains(*table)) continue;
      op.type = "keyed_lookup";
      std::erase_if(op.attrs, [](const auto& attr) { return attr.first != "padding_idx"; });
      op.attrs.insert({{"fixed_rows", program.FindVar(*table)->shape[0]}, {kDeviceAttr, "cpu"}});
    }
  }
  for (Block& block : program.blocks) {
    for (auto& [name, var] : block.vars) {
      if (var.persistable && tables.contains(name)) var.shape = var.shape.With(0, 0);
    }
  }
}

absl::Status PackTable(Tensor& weight, RowFormat format) {
  const internal::KeyedTable* table = internal::KeyedTable::Of(weight);
  if (table != nullptr && table->format() == format) return absl::OkStatus();
  if (table != nullptr) LODE_RETURN_IF_ERROR(internal::CheckWholeTable(*table));
  LODE_ASSIGN_OR_RETURN(const Tensor host, weight.To(CPUPlace()));
  LODE_ASSIGN_OR_RETURN(internal::PackedRows rows,
                        internal::PackedRows::Pack(
                            table != nullptr ? internal::RowSource::Of(*table, format)
                                             : internal::RowSource::OfMatrix(
                                                   host, internal::VersionOfWeight(host), format)));
  weight = internal::PackedTable::TensorOf(std::move(rows));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Model> PackTables(Model model, RowFormat format) {
  Program& program = model.program;
  LODE_REQUIRE(!internal::HasBackwardPass(program),
               "the program trains; pack the tables of what ForInference gives");
  LODE_RETURN_IF_ERROR(RespellOldLookups(program));
  const VariableNames fixed = FindFixedTables(program);
  VariableNames tables = internal::KeyedTables(program);
  tables.insert(fixed.begin(), fixed.end());
  LODE_REQUIRE(!tables.empty(), "the model has no table to store in ", RowFormatName(format),
               "; that takes a keyed table, or a float32 weight that only lookups read");
  for (const std::string& name : tables) {
    const VarDesc* var = program.FindVar(name);
    LODE_REQUIRE(var != nullptr, "the program has no variable '", name, "'");
    LODE_RETURN_IF_ERROR(CheckWeights({var}, model.weights));
    Tensor& weight = model.weights.at(name);
    LODE_REQUIRE(fixed.contains(name) || internal::KeyedTable::Of(weight) != nullptr, "'", name,
                 "' holds an ordinary tensor in place of a keyed table");
    LODE_RETURN_IF_ERROR(InContext(UnlessOutOfMemory([&] { return PackTable(weight, format); }),
                                   "the table '", name, "'"));
  }
  LookUpByKey(program, fixed);
  return model;
}

}  // namespace lode
