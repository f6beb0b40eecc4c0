#include <algorithm>
#include <iostream>

#include "framework/base/status.h"
#include "framework/io/model.h"
#include "framework/io/model_files.h"
#include "tools/cli/commands.h"
#include "tools/cli/formats/json_writer.h"
#include "tools/cli/overwrites.h"

namespace lode::cli {
namespace {

// Weights that are there already must be the model's own, as they are when its program gains a
// form.
absl::Status CheckNoOtherWeights(const std::string& program_file, const Program& program,
                                 const std::vector<std::filesystem::path>& model_files) {
  const std::optional<std::filesystem::path> weights = FindCombinedWeights(program_file, program);
  if (!weights || program.Weights().empty()) return absl::OkStatus();
  const auto is_it = [&](const std::filesystem::path& file) { return SameFile(file, *weights); };
  LODE_REQUIRE(std::ranges::any_of(model_files, is_it), weights->string(),
               " belongs to another model, but would be loaded with this program; remove it, or "
               "leave out --program-only");
  return absl::OkStatus();
}

}  // namespace

absl::Status ConvertCommand(const Flags& flags) {
  std::filesystem::path prefix = flags.out;
  const bool text = flags.text || prefix.extension() == kTextProgramSuffix;
  const char* suffix = text ? kTextProgramSuffix : kBinaryProgramSuffix;
  LODE_REQUIRE(!flags.out.empty(), "OUT is empty; give a path prefix");
  LODE_REQUIRE(!text || prefix.extension() != kBinaryProgramSuffix, "--text writes a ", suffix,
               " file, not ", flags.out);
  if (std::error_code ignored; !prefix.has_filename() || is_directory(prefix, ignored)) {
    prefix /= "inference";
  } else if (prefix.extension() == suffix) {
    prefix.replace_extension();
  }
  const ProgramFormat format = text ? ProgramFormat::kText : ProgramFormat::kBinary;

  // Not LoadModel: a program can be converted even if Lode lacks some of its ops.
  LODE_ASSIGN_OR_RETURN(const Program program, LoadProgram(flags.model, flags.load_limits));
  std::vector<std::string> files = {prefix.string() + suffix};
  const std::vector<std::filesystem::path> model_files = FilesOfModel(flags.model, program);
  OverwriteCheck check(flags, model_files);
  if (flags.program_only) {
    LODE_RETURN_IF_ERROR(check.AddOutput("OUT", files[0]));
    LODE_RETURN_IF_ERROR(CheckNoOtherWeights(files[0], program, model_files));
    LODE_RETURN_IF_ERROR(SaveProgram(prefix, program, format));
  } else {
    LODE_RETURN_IF_ERROR(check.AddModel("OUT", prefix));
    const absl::StatusOr<TensorMap> weights = LoadWeights(flags.model, program, flags.load_limits);
    LODE_REQUIRE(weights.ok(), weights.status().message(),
                 absl::IsNotFound(weights.status()) ? ", or use --program-only" : "");
    LODE_RETURN_IF_ERROR(SaveModel(prefix, program, *weights, format));
    if (!weights->empty()) files.push_back(prefix.string() + kWeightsSuffix);
  }
  if (flags.json) {
    JsonLine(std::cout).Key("files").Strings(files);
  } else {
    for (const std::string& file : files) std::cout << "wrote " << file << '\n';
  }
  return absl::OkStatus();
}

}  // namespace lode::cli
