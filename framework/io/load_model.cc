// The loading half of model.h.
#include "framework/analysis/keyed_tables.h"
#include "framework/base/status.h"
#include "framework/io/checkpoint/reader.h"
#include "framework/io/content.h"
#include "framework/io/file.h"
#include "framework/io/load_limits.h"
#include "framework/io/model.h"
#include "framework/io/model_files.h"
#include "framework/io/pir/pir.h"
#include "framework/io/program_desc.h"
#include "framework/io/weights.h"
#include "framework/op/support.h"

namespace lode {
namespace {

constexpr char kNothingToMap[] =
    "map_tables needs an export with a keyed or a packed table; make one with `lode export --rows`";

bool IsCheckpoint(const std::filesystem::path& file) {
  return file.extension() == internal::kCheckpointSuffix;
}

absl::StatusOr<Program> ReadProgramFile(absl::StatusOr<InputFile> opened,
                                        const LoadLimits& limits) {
  LODE_ASSIGN_OR_RETURN(InputFile file, std::move(opened));
  // The head comes first, so that a huge file of another kind is never read.
  LODE_ASSIGN_OR_RETURN(const std::string head, ReadHead(file));
  const Content content = GuessContent(head);
  if (content != Content::kBinaryProgram && content != Content::kTextProgram &&
      content != Content::kPirProgram) {
    return WrongContent(head, "a Paddle program");
  }
  LODE_RETURN_IF_ERROR(CheckProgramSize(file.size(), limits));
  LODE_ASSIGN_OR_RETURN(const std::string bytes, file.ReadString(file.size()));
  if (content == Content::kPirProgram) return ProgramFromPir(bytes, limits);
  return ParseProgram(
      bytes, content == Content::kTextProgram ? ProgramFormat::kText : ProgramFormat::kBinary,
      limits);
}

absl::Status NoWeightsFound(std::filesystem::path program_file,
                            const std::vector<std::string>& names) {
  const std::string combined = program_file.replace_extension(kWeightsSuffix).string();
  const bool checkpoint = PathExists(program_file.replace_extension(kPickleSuffix));
  return Error(absl::StatusCode::kNotFound, "the weights are missing: there is no ", combined,
               ", nor a file for each of ", QuoteSome(names), "; ",
               checkpoint ? "the .pdparams file is a Python pickle, so export the model with "
                            "paddle.jit.save or save_inference_model"
                          : "put them beside the program");
}

absl::StatusOr<TensorMap> ReadCombinedWeights(const std::filesystem::path& file,
                                              const Program& program, const LoadLimits& limits) {
  TensorMap weights;
  const std::vector<const VarDesc*> vars = program.Weights();
  if (vars.empty()) return weights;
  if (internal::KeyedTables(program).empty()) {
    LODE_REQUIRE(!limits.map_tables, kNothingToMap);
    LODE_RETURN_IF_ERROR(InContext(CheckWeightsSize(SizeOfFile(file), limits), file.string()));
  }
  LODE_RETURN_IF_ERROR(ReadWeightsFile(file, vars, LooselyDeclaredWeights(program), weights,
                                       {limits, file.parent_path()}));
  return weights;
}

absl::StatusOr<TensorMap> ReadSeparateWeights(const std::filesystem::path& program_file,
                                              const Program& program, const LoadLimits& limits) {
  std::vector<std::pair<const VarDesc*, std::string>> files;
  uint64_t bytes = 0;
  const std::set<std::string> loose = LooselyDeclaredWeights(program);
  for (const VarDesc* var : program.Weights()) {
    LODE_ASSIGN_OR_RETURN(const auto file, SeparateWeightFile(program_file, var->name));
    LODE_RETURN_IF_ERROR(
        InContext(CheckWeightsSize(bytes += SizeOfFile(file), limits), file.string()));
    files.emplace_back(var, file);
  }
  TensorMap weights;
  std::vector<std::string> missing;
  for (const auto& [var, file] : files) {
    const absl::Status read =
        ReadWeightsFile(file, {var}, loose, weights, {limits, program_file.parent_path()});
    if (absl::IsNotFound(read)) {
      missing.push_back(var->name);
    } else {
      LODE_RETURN_IF_ERROR(read);
    }
  }
  if (missing.empty() || FillsItsOwnWeights(program)) return weights;
  if (weights.empty()) return NoWeightsFound(program_file, missing);
  return Invalid(program_file.string(), " has a file for each weight beside it, but none for ",
                 QuoteSome(missing), "; copy or download the whole folder again");
}

absl::StatusOr<Model> ModelWithoutWeights(const std::filesystem::path& file,
                                          const LoadLimits& limits) {
  Model model;
  LODE_ASSIGN_OR_RETURN(model.program, LoadProgram(file, limits));
  LODE_RETURN_IF_ERROR(InContext(CheckOpsSupported(model.program), file.string()));
  return model;
}

absl::StatusOr<Program> ProgramInMemory(std::string_view bytes, const LoadLimits& limits) {
  LODE_ASSIGN_OR_RETURN(Program program, UnlessOutOfMemory([&] {
                          return ReadProgramFile(InputFile::FromMemory(bytes), limits);
                        }));
  LODE_RETURN_IF_ERROR(CheckOpsSupported(program));
  return program;
}

absl::Status ReadWeightsInMemory(std::string_view bytes, const LoadLimits& limits, Model& model) {
  const std::vector<const VarDesc*> vars = model.program.Weights();
  if (vars.empty()) return absl::OkStatus();
  LODE_REQUIRE(!bytes.empty(), "there are none, but the program has ", vars.size(),
               "; give the bytes of its combined weights file too");
  LODE_RETURN_IF_ERROR(CheckWeightsSize(bytes.size(), limits));
  LODE_ASSIGN_OR_RETURN(InputFile file, InputFile::FromMemory(bytes));
  return ReadWeights(file, vars, LooselyDeclaredWeights(model.program), model.weights,
                     {.limits = {.max_weights_size = limits.max_weights_size}});
}

// Only a weight of known shape is packed for the fast kernels.
Model WithPaddedShapes(Model model) {
  for (VarDesc* var : PaddedWeights(model.program)) {
    const auto weight = model.weights.find(var->name);
    if (weight != model.weights.end()) var->shape = weight->second.shape();
  }
  return model;
}

}  // namespace

absl::StatusOr<Program> LoadProgram(const std::filesystem::path& path, const LoadLimits& limits) {
  LODE_ASSIGN_OR_RETURN(const std::filesystem::path file, FindProgramFile(path));
  if (IsCheckpoint(file)) return internal::ReadCheckpointProgram(file, limits);
  absl::StatusOr<Program> program =
      UnlessOutOfMemory([&] { return ReadProgramFile(InputFile::Open(file), limits); });
  LODE_RETURN_IF_ERROR(InContext(program.status(), file.string()));
  return program;
}

absl::StatusOr<TensorMap> LoadWeights(const std::filesystem::path& path, const Program& program,
                                      const LoadLimits& limits) {
  const std::vector<const VarDesc*> vars = program.Weights();
  if (vars.empty()) return TensorMap();
  LODE_ASSIGN_OR_RETURN(const std::filesystem::path program_file, FindProgramFile(path));
  if (IsCheckpoint(program_file)) {
    LODE_REQUIRE(!limits.map_tables, kNothingToMap);
    LODE_ASSIGN_OR_RETURN(auto reader, internal::CheckpointReader::Open(program_file, limits));
    return reader.ReadAll(vars);
  }
  const std::optional<std::filesystem::path> combined = FindCombinedWeights(program_file, program);
  return combined ? ReadCombinedWeights(*combined, program, limits)
                  : ReadSeparateWeights(program_file, program, limits);
}

absl::StatusOr<Model> LoadModel(const std::filesystem::path& path, const LoadLimits& limits) {
  LODE_ASSIGN_OR_RETURN(const std::filesystem::path file, FindProgramFile(path));
  return WithOneProgram(file, [&]() -> absl::StatusOr<Model> {
    LODE_ASSIGN_OR_RETURN(Model model, ModelWithoutWeights(file, limits));
    LODE_ASSIGN_OR_RETURN(model.weights, LoadWeights(file, model.program, limits));
    return WithPaddedShapes(std::move(model));
  });
}

absl::StatusOr<Model> LoadModel(const std::filesystem::path& program_file,
                                const std::filesystem::path& weights_file,
                                const LoadLimits& limits) {
  return WithOneProgram(program_file, [&]() -> absl::StatusOr<Model> {
    LODE_ASSIGN_OR_RETURN(Model model, ModelWithoutWeights(program_file, limits));
    LODE_ASSIGN_OR_RETURN(model.weights, ReadCombinedWeights(weights_file, model.program, limits));
    return WithPaddedShapes(std::move(model));
  });
}

absl::StatusOr<Model> LoadModelFromMemory(std::string_view program, std::string_view weights,
                                          const LoadLimits& limits) {
  absl::StatusOr<Program> read = ProgramInMemory(program, limits);
  LODE_RETURN_IF_ERROR(InContext(read.status(), "the program in memory"));
  Model model = {*std::move(read), {}};
  LODE_RETURN_IF_ERROR(
      InContext(ReadWeightsInMemory(weights, limits, model), "the weights in memory"));
  return WithPaddedShapes(std::move(model));
}

}  // namespace lode
