// The saving half of model.h.
#include "framework/base/status.h"
#include "framework/builder/random_state.h"
#include "framework/graph/training.h"
#include "framework/io/file.h"
#include "framework/io/model.h"
#include "framework/io/model_files.h"
#include "framework/io/program_desc.h"
#include "framework/io/weights.h"

namespace lode {
namespace {

absl::Status SaveWeights(const std::filesystem::path& path, const Program& program,
                         const TensorMap& weights) {
  const std::vector<const VarDesc*> vars = program.Weights();
  if (vars.empty() || (weights.empty() && FillsItsOwnWeights(program))) return absl::OkStatus();
  LODE_RETURN_IF_ERROR(CheckWeights(vars, weights));
  OutputFile file(path);
  for (const VarDesc* var : vars) LODE_RETURN_IF_ERROR(WriteWeight(weights.at(var->name), file));
  file.Sync();
  return file.Commit();
}

// Saves the weights too unless they are null.
absl::Status SaveFiles(const std::filesystem::path& prefix, Program program,
                       const TensorMap* weights, ProgramFormat format) {
  LODE_RETURN_IF_ERROR(CheckPrefix(prefix));
  // Paddle has no such state, and only a gradient cannot do without it.
  if (!program.blocks.empty() && !internal::HasBackwardPass(program)) {
    internal::DropRandomState(program);
  }
  LODE_ASSIGN_OR_RETURN(const std::string bytes, SerializeProgram(program, format));
  OutputFile program_file(prefix.string() + (format == ProgramFormat::kText
                                                 ? kTextProgramSuffix
                                                 : kBinaryProgramSuffix));
  program_file.Write(bytes);
  program_file.Sync();
  LODE_RETURN_IF_ERROR(program_file.Close());
  if (weights != nullptr) {
    LODE_RETURN_IF_ERROR(SaveWeights(prefix.string() + kWeightsSuffix, program, *weights));
  }
  return program_file.Commit();
}

}  // namespace

absl::Status SaveModel(const std::filesystem::path& prefix, const Program& program,
                       const TensorMap& weights, ProgramFormat format) {
  return SaveFiles(prefix, program, &weights, format);
}

absl::Status SaveProgram(const std::filesystem::path& prefix, const Program& program,
                         ProgramFormat format) {
  return SaveFiles(prefix, program, nullptr, format);
}

}  // namespace lode
