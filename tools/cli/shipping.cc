// `lode export` and `lode delta`.
#include "ops/transforms/export/shipping.h"

#include <algorithm>
#include <iostream>

#include "executor/delta.h"
#include "framework/analysis/dependencies.h"
#include "framework/base/status.h"
#include "framework/io/checkpoint/files.h"
#include "framework/io/model_files.h"
#include "ops/transforms/export/export.h"
#include "ops/transforms/export/serving.h"
#include "tools/cli/commands.h"
#include "tools/cli/formats/json_writer.h"
#include "tools/cli/overwrites.h"

namespace lode::cli {
namespace {

// Elsewhere a prefix means the model first, which would ship the weights of an earlier export.
absl::StatusOr<Model> LoadModelToShip(const Flags& flags) {
  const std::vector<std::filesystem::path> programs = ProgramsOfPrefix(flags.model);
  const std::string checkpoint = flags.model + internal::kCheckpointSuffix;
  LODE_REQUIRE(PathExists(flags.model) || programs.empty() || !PathExists(checkpoint), flags.model,
               " could be the checkpoint ", checkpoint, " or the model ", programs[0].string(),
               "; name one of those");
  return LoadModel(flags.model, flags.load_limits);
}

// Without the inputs that only training needs, such as the labels.
absl::StatusOr<Model> PartThatServes(Model model, const std::vector<std::string>& fetches) {
  LODE_ASSIGN_OR_RETURN(model, internal::ForServing(std::move(model), fetches));
  Program& program = model.program;
  LODE_ASSIGN_OR_RETURN(const std::vector<BlockUsage> usage, FindBlockUsage(program));
  std::vector<std::string> feeds = program.feeds;
  std::erase_if(feeds, [&](const std::string& name) {
    return !usage[0].reads.contains(name) && std::ranges::count(program.fetches, name) == 0;
  });
  LODE_ASSIGN_OR_RETURN(program, ForInference(program, feeds, program.fetches));
  return model;
}

}  // namespace

absl::Status ExportCommand(const Flags& flags) {
  std::filesystem::path prefix = flags.out;
  LODE_REQUIRE(!prefix.empty(), "OUT is empty; give a path prefix");
  if (std::error_code ignored; !prefix.has_filename() || is_directory(prefix, ignored)) {
    prefix /= "inference";
  } else if (prefix.extension() == kBinaryProgramSuffix) {
    prefix.replace_extension();
  }
  LODE_ASSIGN_OR_RETURN(Model model, LoadModelToShip(flags));
  LODE_REQUIRE(!flags.fetch.empty() || !internal::IsForTraining(model.program, flags.model),
               flags.model, " is for training; name the outputs to serve with --fetch");
  LODE_RETURN_IF_ERROR(
      OverwriteCheck(flags, FilesOfModel(flags.model, model.program)).AddModel("OUT", prefix));
  LODE_ASSIGN_OR_RETURN(model, PartThatServes(std::move(model), flags.fetch));
  Scope scope(std::move(model.weights));
  for (const std::string& delta : flags.deltas) {
    LODE_RETURN_IF_ERROR(ApplyDelta(delta, scope, flags.load_limits));
  }
  model.weights = scope.tensors();
  if (!flags.rows.empty()) {
    LODE_ASSIGN_OR_RETURN(const RowFormat format, ParseRowFormat(flags.rows));
    LODE_ASSIGN_OR_RETURN(model, PackTables(std::move(model), format));
  }
  LODE_RETURN_IF_ERROR(SaveModel(prefix, model.program, model.weights));
  std::vector<std::string> files = {prefix.string() + kBinaryProgramSuffix};
  if (!model.weights.empty()) files.push_back(prefix.string() + kWeightsSuffix);
  if (flags.json) {
    JsonLine(std::cout).Key("files").Strings(files);
  } else {
    for (const std::string& file : files) std::cout << "wrote " << file << '\n';
  }
  return absl::OkStatus();
}

absl::Status DeltaCommand(const Flags& flags) {
  LODE_ASSIGN_OR_RETURN(const Model model, LoadModelToShip(flags));
  LODE_ASSIGN_OR_RETURN(const DeltaStats stats,
                        SaveDelta(flags.out, model.weights, flags.since, flags.load_limits));
  if (flags.json) {
    JsonLine line(std::cout);
    line.Key("file").String(flags.out).Key("rows").Integer(stats.rows);
    line.Key("tensors").Integer(stats.tensors);
    line.Key("bytes").Integer(static_cast<int64_t>(stats.bytes));
  } else {
    std::cout << "wrote " << flags.out << ": " << stats.rows << " rows and " << stats.tensors
              << " whole tensors, in " << stats.bytes << " bytes\n";
  }
  return absl::OkStatus();
}

}  // namespace lode::cli
