#include <algorithm>
#include <iostream>
#include <map>

#include "absl/strings/str_format.h"
#include "executor/report.h"
#include "framework/base/status.h"
#include "framework/graph/import.h"
#include "framework/io/model.h"
#include "framework/io/model_files.h"
#include "framework/op/support.h"
#include "tools/cli/commands.h"
#include "tools/cli/formats/json_writer.h"
#include "tools/cli/formats/text.h"
#include "tools/cli/session.h"

namespace lode::cli {
namespace {

// What only compiling shows, such as a bad value of an attribute, and then the dtypes that a run
// would refuse.
absl::Status TryToPlan(const Program& program, const Flags& flags) {
  LODE_ASSIGN_OR_RETURN(const CompileOptions options, OptionsFromFlags(flags));
  LODE_ASSIGN_OR_RETURN(const Plan plan, Plan::Compile(program, options));
  LODE_RETURN_IF_ERROR(plan.Report({}).status());
  LODE_ASSIGN_OR_RETURN(const auto graph, ImportProgram(program, program.fetches, /*fold=*/false));
  return CheckKnownInputs(*graph);
}

struct Summary {
  Summary(const Program& program, const Flags& flags) {
    for (const std::string& name : program.feeds) inputs.push_back(Declaration(program, name));
    for (const std::string& name : program.fetches) outputs.push_back(Declaration(program, name));
    for (const VarDesc* var : program.Weights()) {
      weights.push_back(*var);
      const size_t bytes = ByteSize(var->dtype, var->shape).value_or(0);
      weight_bytes += bytes;
      parameters += bytes / SizeOf(var->dtype);
    }
    for (const Block& block : program.blocks) {
      op_count += std::ssize(block.ops);
      for (const OpDesc& op : block.ops) {
        ++ops[op.type];
        if (!op.device().empty()) ++guards[std::string(op.device())];
      }
    }
    Unsupported unsupported = FindUnsupported(program);
    for (const auto& [type, count] : unsupported.ops) missing.push_back(type);
    refusals = std::move(unsupported.uses);
    // The plan would only repeat those.
    if (missing.empty() && !refusals.empty()) return;
    if (const absl::Status planned = TryToPlan(program, flags); !planned.ok()) {
      refusals.emplace(refusals.begin(), planned.message());
    }
  }

  static VarDesc Declaration(const Program& program, const std::string& name) {
    const VarDesc* var = program.FindVar(name);
    return var != nullptr ? *var : VarDesc{.name = name};
  }

  std::vector<VarDesc> inputs, outputs, weights;
  std::map<std::string, int> ops, guards;
  std::vector<std::string> missing;
  std::vector<std::string> refusals;  // Why it could not be planned or run.
  int64_t op_count = 0;
  uint64_t parameters = 0;
  uint64_t weight_bytes = 0;
};

void WriteVariables(const std::vector<VarDesc>& vars, JsonLine& json) {
  json.BeginList();
  for (const VarDesc& var : vars) {
    json.BeginObject().Key("name").String(var.name).Key("dtype").String(DTypeName(var.dtype));
    json.Key("shape").Integers(var.shape.dims()).Key("lod_level").Integer(var.lod_level).End();
  }
  json.End();
}

void WriteCounts(const std::map<std::string, int>& counts, JsonLine& json) {
  json.BeginObject();
  for (const auto& [name, count] : counts) json.Key(name).Integer(count);
  json.End();
}

void WriteSummary(const std::string& file, int64_t blocks, const Summary& summary) {
  JsonLine json(std::cout);
  json.Key("program").String(file);
  WriteVariables(summary.inputs, json.Key("inputs"));
  WriteVariables(summary.outputs, json.Key("outputs"));
  json.Key("blocks").Integer(blocks);
  WriteCounts(summary.ops, json.Key("ops"));
  json.Key("missing_ops").Strings(summary.missing);
  WriteCounts(summary.guards, json.Key("guards"));
  json.Key("parameters").Integer(summary.parameters);
  json.Key("weight_bytes").Integer(summary.weight_bytes);
  WriteVariables(summary.weights, json.Key("weights"));
  json.Key("refusals").Strings(summary.refusals);
}

void PrintVariables(absl::Span<const VarDesc> vars) {
  constexpr size_t kWidest = 60;  // A longer name does not push all the others' types aside.
  size_t width = 0;
  for (const VarDesc& var : vars) width = std::max(width, std::min(var.name.size(), kWidest));
  for (const VarDesc& var : vars) {
    std::cout << absl::StreamFormat("  %-*s  ", width, var.name) << var << '\n';
  }
}

void PrintSummary(const std::string& file, int64_t blocks, Summary summary) {
  constexpr size_t kWeightsShown = 5;
  std::cout << file << "\n\n" << Counted(summary.inputs.size(), "input") << '\n';
  PrintVariables(summary.inputs);
  std::cout << Counted(summary.outputs.size(), "output") << '\n';
  PrintVariables(summary.outputs);

  std::cout << Counted(summary.op_count, "op");
  if (blocks > 1) std::cout << " in " << blocks << " blocks";
  for (const auto& [device, count] : summary.guards)
    std::cout << ", " << count << " guarded " << device;
  std::cout << '\n';
  for (const auto& [type, count] : summary.ops) {
    const bool missing = std::binary_search(summary.missing.begin(), summary.missing.end(), type);
    std::cout << absl::StreamFormat("  %4d  %s%s\n", count, type,
                                    missing ? "  (Lode lacks it)" : "");
  }

  std::vector<VarDesc>& weights = summary.weights;
  std::cout << Counted(weights.size(), "weight") << ": " << Counted(summary.parameters, "value")
            << " in " << ReadableBytes(summary.weight_bytes)
            << (weights.size() > kWeightsShown ? "; the largest are\n" : "\n");
  std::stable_sort(weights.begin(), weights.end(), [](const VarDesc& a, const VarDesc& b) {
    return a.shape.numel() > b.shape.numel();
  });
  PrintVariables(absl::MakeConstSpan(weights).subspan(0, kWeightsShown));

  if (!summary.refusals.empty()) std::cout << "\nLode cannot run it:\n";
  for (const std::string& refusal : summary.refusals) std::cout << "  " << refusal << '\n';
}

}  // namespace

absl::Status InspectCommand(const Flags& flags) {
  LODE_ASSIGN_OR_RETURN(const std::filesystem::path file, FindProgramFile(flags.model));
  LODE_ASSIGN_OR_RETURN(const Program program, LoadProgram(file, flags.load_limits));
  if (flags.json) {
    WriteSummary(file, std::ssize(program.blocks), Summary(program, flags));
  } else {
    PrintSummary(file, std::ssize(program.blocks), Summary(program, flags));
  }
  return absl::OkStatus();
}

}  // namespace lode::cli
