#include "framework/io/pir/pir.h"

#include <algorithm>
#include <map>

#include "framework/base/status.h"
#include "framework/io/load_limits.h"
#include "framework/io/pir/translator.h"

namespace lode {
namespace pir {
namespace {

void FindChangedValues(const Region& region, std::set<ValueId>& changed) {
  for (const Op& op : region.ops) {
    if (const std::optional<size_t> operand = OverwrittenOperand(op)) {
      changed.insert(op.operands[*operand]);
      if (!op.results.empty()) changed.insert(op.results[0].id);
    }
    for (const Region& inner : op.regions) FindChangedValues(inner, changed);
  }
}

// Keeps the op under its own name, so that it is listed with all the others that Lode lacks.
void KeepUnknownOp(const Op& op, Translator& translator) {
  OpDesc kept = {op.name.find('.') == std::string::npos ? "pd_op." + op.name : op.name};
  for (size_t i = 0; i < op.operands.size(); ++i) {
    kept.inputs[Cat("X", i)] = translator.Operand(op, i).names;
  }
  for (size_t i = 0; i < op.results.size(); ++i) {
    kept.outputs[Cat("Out", i)] = translator.Outputs(op, i);
  }
  kept.attrs = op.attrs;
  translator.Emit(std::move(kept));
}

// Removes the constants that became attributes, and the stacks whose members were used instead.
void RemoveUnreadConstants(Program& program) {
  for (const std::string_view type : {"stack", "fill_constant", "assign_value"}) {
    std::map<std::string, int> mentions;
    for (const std::string& name : program.fetches) ++mentions[name];
    for (const Block& block : program.blocks) {
      for (const OpDesc& op : block.ops) {
        for (const SlotMap* slots : {&op.inputs, &op.outputs}) {
          for (const auto& [slot, names] : *slots) {
            for (const std::string& name : names) ++mentions[name];
          }
        }
        for (const auto& [attr, value] : op.attrs) {
          for (const std::string& name : value.strings) mentions[name] += value.names_variables();
        }
      }
    }
    for (Block& block : program.blocks) {
      std::erase_if(block.ops, [&](const OpDesc& op) {
        if (op.type != type || op.outputs.size() != 1) return false;
        const std::vector<std::string>& names = op.outputs.begin()->second;
        const auto var = names.size() == 1 ? block.vars.find(names[0]) : block.vars.end();
        if (var == block.vars.end() || var->second.persistable || mentions[names[0]] > 1)
          return false;
        block.vars.erase(var);
        return true;
      });
    }
  }
}

}  // namespace

void TranslateOps(const Region& region, Translator& translator) {
  for (const Op& op : region.ops) {
    if (op.name == "cf.yield" || !translator.status().ok()) return;
    const std::string_view name =
        std::string_view(op.name).substr(0, op.name.size() - op.name.ends_with('_'));
    if (!TranslateStructure(name, op, translator) && !TranslateByRule(op, translator)) {
      KeepUnknownOp(op, translator);
    }
    translator.NameOpInError(&op - region.ops.data(), op);
  }
}

}  // namespace pir

absl::StatusOr<Program> ProgramFromPir(std::string_view json, const LoadLimits& limits) {
  // An object of ten bytes can become a type, an op or a variable.
  constexpr uint64_t kBytesPerObject = 256;
  const uint64_t parsed_bytes = std::ranges::count(json, '{') * kBytesPerObject;
  LODE_RETURN_IF_ERROR(CheckParsedSize(parsed_bytes, limits));
  LODE_ASSIGN_OR_RETURN(const pir::Document document, pir::ParseDocument(json));
  std::set<pir::ValueId> changed;
  pir::FindChangedValues(document.entry, changed);
  pir::Translator translator(document.version, std::move(changed), limits, parsed_bytes);
  pir::TranslateOps(document.entry, translator);
  LODE_RETURN_IF_ERROR(translator.status());
  Program& program = translator.program();
  LODE_REQUIRE(std::count(program.fetches.begin(), program.fetches.end(), "") == 0,
               "the `col` attributes of the fetch ops must count up from 0 without a gap");
  pir::RemoveUnreadConstants(program);
  pir::ListOuterVariables(program);
  return std::move(program);
}

}  // namespace lode
