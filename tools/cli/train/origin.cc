#include "tools/cli/train/origin.h"

#include <cstring>
#include <set>

#include "framework/base/status.h"
#include "framework/io/program_desc.h"

namespace lode::cli {
namespace {

absl::Status CheckHasWeightsOf(const Program& program, const Program& other) {
  for (const VarDesc* var : other.Weights()) {
    const VarDesc* own = program.FindVar(var->name);
    LODE_REQUIRE(own != nullptr, "only one of them has '", var->name, "'");
    LODE_REQUIRE(own->dtype == var->dtype && own->shape == var->shape, "'", var->name, "' is ",
                 *own, " in one and ", *var, " in the other");
  }
  return absl::OkStatus();
}

std::vector<std::string> SettingsOf(const Program& program) {
  std::set<std::string> written;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      for (const auto& [slot, names] : op.outputs) written.insert(names.begin(), names.end());
    }
  }
  std::vector<std::string> settings;
  for (const VarDesc* var : program.Weights()) {
    if (!var->is_parameter && var->shape.numel() == 1 && !written.contains(var->name)) {
      settings.push_back(var->name);
    }
  }
  return settings;
}

}  // namespace

absl::Status CheckSameOrigin(internal::CheckpointReader& named,
                             internal::CheckpointReader& resumed) {
  const Program& program = named.program();
  LODE_RETURN_IF_ERROR(CheckHasWeightsOf(resumed.program(), program));
  LODE_RETURN_IF_ERROR(CheckHasWeightsOf(program, resumed.program()));
  LODE_ASSIGN_OR_RETURN(const std::string bytes, SerializeProgram(program, ProgramFormat::kBinary));
  LODE_ASSIGN_OR_RETURN(const std::string resumed_bytes,
                        SerializeProgram(resumed.program(), ProgramFormat::kBinary));
  LODE_REQUIRE(bytes == resumed_bytes, "their ops, inputs or outputs differ");
  for (const std::string& name : SettingsOf(program)) {
    LODE_ASSIGN_OR_RETURN(const Tensor a, named.Read(name));
    LODE_ASSIGN_OR_RETURN(const Tensor b, resumed.Read(name));
    LODE_REQUIRE(
        a.byte_size() == b.byte_size() && std::memcmp(a.data(), b.data(), a.byte_size()) == 0,
        "they have different values of '", name, "'");
  }
  return absl::OkStatus();
}

}  // namespace lode::cli
