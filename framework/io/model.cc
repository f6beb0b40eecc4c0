#include "framework/io/model.h"

#include <algorithm>
#include <set>

#include "framework/base/status.h"
#include "framework/builder/random_state.h"
#include "framework/graph/training.h"
#include "framework/io/checkpoint/reader.h"
#include "framework/io/content.h"
#include "framework/io/file.h"
#include "framework/io/model_files.h"
#include "framework/io/pir/pir.h"
#include "framework/io/program_desc.h"
#include "framework/io/weights.h"
#include "framework/op/registry.h"

namespace lode {
namespace {

bool IsCheckpoint(const std::filesystem::path& file) {
  return file.extension() == internal::kCheckpointSuffix;
}

absl::StatusOr<Program> ReadProgramFile(const std::filesystem::path& file) {
  // The head comes first, so that a huge file of another kind is never read.
  LODE_ASSIGN_OR_RETURN(const std::string head, ReadFile(file, kHeadBytes));
  const Content content = GuessContent(head);
  if (content != Content::kBinaryProgram && content != Content::kTextProgram &&
      content != Content::kPirProgram) {
    return WrongContent(head, "a Paddle program");
  }
  LODE_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
  if (content == Content::kPirProgram) return ProgramFromPir(bytes);
  return ParseProgram(
      bytes, content == Content::kTextProgram ? ProgramFormat::kText : ProgramFormat::kBinary);
}

// True of a startup program, and of one with no weights: neither needs a weights file.
bool FillsItsOwnWeights(const Program& program) {
  std::set<std::string_view> unfilled;
  for (const VarDesc* var : program.Weights()) unfilled.insert(var->name);
  for (const OpDesc& op : program.blocks[0].ops) {
    for (const auto& [slot, names] : op.inputs) {
      for (const std::string& name : names) {
        if (unfilled.contains(name)) return false;
      }
    }
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) unfilled.erase(name);
    }
  }
  return unfilled.empty();
}

absl::Status NoWeightsFound(std::filesystem::path program_file,
                            const std::vector<std::string>& names) {
  const std::string combined = program_file.replace_extension(kWeightsSuffix).string();
  const bool checkpoint = PathExists(program_file.replace_extension(".pdparams"));
  return Error(absl::StatusCode::kNotFound, "the weights are missing: there is no ", combined,
               ", nor a file for each of ", QuoteSome(names), "; ",
               checkpoint ? "the .pdparams file is a Python pickle, so export the model with "
                            "paddle.jit.save or save_inference_model"
                          : "put them beside the program");
}

absl::StatusOr<TensorMap> ReadSeparateWeights(const std::filesystem::path& program_file,
                                              const Program& program) {
  TensorMap weights;
  std::vector<std::string> missing;
  for (const VarDesc* var : program.Weights()) {
    LODE_ASSIGN_OR_RETURN(const auto file, SeparateWeightFile(program_file, var->name));
    const absl::Status read = ReadWeightsFile(file, {var}, weights);
    if (absl::IsNotFound(read)) {
      missing.push_back(var->name);
    } else {
      LODE_RETURN_IF_ERROR(InContext(read, file.string()));
    }
  }
  if (missing.empty() || FillsItsOwnWeights(program)) return weights;
  if (weights.empty()) return NoWeightsFound(program_file, missing);
  return Invalid(program_file.string(), " has a file for each weight beside it, but none for ",
                 QuoteSome(missing), "; copy or download the whole folder again");
}

absl::Status WriteWeights(const Program& program, const TensorMap& weights, OutputFile& file) {
  std::vector<std::string> missing;
  for (const VarDesc* var : program.Weights()) {
    const auto found = weights.find(var->name);
    if (found == weights.end()) {
      missing.push_back(var->name);
    } else {
      LODE_RETURN_IF_ERROR(WriteWeight(*var, found->second, file));
    }
  }
  LODE_REQUIRE(missing.empty(), "cannot save the model without values for ", QuoteSome(missing),
               "; run the startup program first, or use SaveProgram");
  file.Sync();
  return file.Close();
}

// Saves the weights too unless they are null.
absl::Status SaveFiles(const std::filesystem::path& prefix, Program program,
                       const TensorMap* weights, ProgramFormat format) {
  LODE_REQUIRE(prefix.has_filename(), "'", prefix.string(),
               "' names no file; give a prefix such as ", (prefix / "inference").string());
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
  if (weights != nullptr && !program.Weights().empty() &&
      !(weights->empty() && FillsItsOwnWeights(program))) {
    OutputFile weights_file(prefix.string() + kWeightsSuffix);
    LODE_RETURN_IF_ERROR(WriteWeights(program, *weights, weights_file));
    LODE_RETURN_IF_ERROR(weights_file.Commit());
  }
  return program_file.Commit();
}

}  // namespace

absl::StatusOr<Program> LoadProgram(const std::filesystem::path& path) {
  LODE_ASSIGN_OR_RETURN(const std::filesystem::path file, FindProgramFile(path));
  if (IsCheckpoint(file)) return internal::ReadCheckpointProgram(file);
  absl::StatusOr<Program> program = ReadProgramFile(file);
  LODE_RETURN_IF_ERROR(InContext(program.status(), file.string()));
  return program;
}

absl::StatusOr<TensorMap> LoadWeights(const std::filesystem::path& path, const Program& program) {
  const std::vector<const VarDesc*> vars = program.Weights();
  TensorMap weights;
  if (vars.empty()) return weights;
  LODE_ASSIGN_OR_RETURN(const std::filesystem::path program_file, FindProgramFile(path));
  if (IsCheckpoint(program_file)) {
    LODE_ASSIGN_OR_RETURN(auto reader, internal::CheckpointReader::Open(program_file));
    return reader.ReadAll(vars);
  }
  const std::optional<std::filesystem::path> combined = FindCombinedWeights(program_file, program);
  if (!combined) return ReadSeparateWeights(program_file, program);
  LODE_RETURN_IF_ERROR(InContext(ReadWeightsFile(*combined, vars, weights), combined->string()));
  return weights;
}

absl::StatusOr<Model> LoadModel(const std::filesystem::path& path) {
  LODE_ASSIGN_OR_RETURN(const std::filesystem::path file, FindProgramFile(path));
  Model model;
  LODE_ASSIGN_OR_RETURN(model.program, LoadProgram(file));
  LODE_RETURN_IF_ERROR(InContext(CheckOpsSupported(model.program), file.string()));
  LODE_ASSIGN_OR_RETURN(model.weights, LoadWeights(file, model.program));
  return model;
}

absl::StatusOr<Model> LoadModel(const std::filesystem::path& program_file,
                                const std::filesystem::path& weights_file) {
  Model model;
  LODE_ASSIGN_OR_RETURN(model.program, LoadProgram(program_file));
  LODE_RETURN_IF_ERROR(InContext(CheckOpsSupported(model.program), program_file.string()));
  const std::vector<const VarDesc*> vars = model.program.Weights();
  if (vars.empty()) return model;
  LODE_RETURN_IF_ERROR(
      InContext(ReadWeightsFile(weights_file, vars, model.weights), weights_file.string()));
  return model;
}

absl::Status SaveModel(const std::filesystem::path& prefix, const Program& program,
                       const TensorMap& weights, ProgramFormat format) {
  return SaveFiles(prefix, program, &weights, format);
}

absl::Status SaveProgram(const std::filesystem::path& prefix, const Program& program,
                         ProgramFormat format) {
  return SaveFiles(prefix, program, nullptr, format);
}

}  // namespace lode
