// The saving half of model.h.
#include <algorithm>
#include <optional>

#include "framework/analysis/roles.h"
#include "framework/base/status.h"
#include "framework/builder/random_state.h"
#include "framework/io/content.h"
#include "framework/io/file.h"
#include "framework/io/folder.h"
#include "framework/io/model.h"
#include "framework/io/model_files.h"
#include "framework/io/program_desc.h"
#include "framework/io/weights.h"

namespace lode {
namespace {

namespace fs = std::filesystem;

fs::path ProgramPath(const fs::path& prefix, ProgramFormat format) {
  return prefix.string() +
         (format == ProgramFormat::kText ? kTextProgramSuffix : kBinaryProgramSuffix);
}

Program AsSaved(Program program) {
  // Paddle has no such state, and only a gradient cannot do without it.
  if (!program.blocks.empty() && !internal::HasBackwardPass(program)) {
    internal::DropRandomState(program);
  }
  return program;
}

absl::Status ReplaceDurably(const fs::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.Write(bytes);
  LODE_RETURN_IF_ERROR(file.Sync());
  return file.Commit();
}

absl::StatusOr<std::string> ReadEarlierProgram(const fs::path& path) {
  LODE_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  LODE_REQUIRE(file.size() <= INT32_MAX, "it is too large to be a program");
  return file.ReadString(file.size());
}

// Gives a program a name under which it finds no weights. It may be the user's only copy.
absl::Status SetAside(const fs::path& program_file) {
  fs::path aside;
  for (int number = 1; aside.empty() || PathExists(aside); ++number) {
    // Two suffixes, since loading drops one when it looks for the weights.
    aside = Cat(program_file.string(), ".replaced.", number);
  }
  std::error_code error;
  fs::rename(program_file, aside, error);
  LODE_REQUIRE(!error, "cannot move ", program_file.string(),
               " away from the new weights: ", error.message());
  WarnOnce(Cat(program_file.string(), " does not belong to the new weights, so it is now ",
               aside.string()));
  return absl::OkStatus();
}

// With none, it removes those of the earlier model.
absl::Status ReplaceWeights(const fs::path& path, std::optional<OutputFile>& weights) {
  if (weights) return weights->Commit();
  std::error_code error;
  fs::remove(path, error);
  LODE_REQUIRE(!error, "cannot remove ", path.string(), ": ", error.message());
  SyncFolder(path.parent_path());
  return absl::OkStatus();
}

bool DeclareSameWeights(const Program& a, const Program& b) {
  return std::ranges::equal(a.Weights(), b.Weights(), [](const VarDesc* x, const VarDesc* y) {
    return x->name == y->name && FitsDeclaration(*x, y->dtype, y->shape);
  });
}

}  // namespace

absl::Status SaveModel(const fs::path& prefix, const Program& program, const TensorMap& weights,
                       ProgramFormat format) {
  LODE_RETURN_IF_ERROR(CheckModelPrefix(prefix));
  const Program saved = AsSaved(program);
  LODE_ASSIGN_OR_RETURN(const std::string bytes, SerializeProgram(saved, format));
  const fs::path program_path = ProgramPath(prefix, format);
  const fs::path weights_path = prefix.string() + kWeightsSuffix;
  RemoveLeftovers(prefix.parent_path());

  OutputFile program_file(program_path, ProgramsOfPrefix(prefix));
  program_file.Write(bytes);
  LODE_RETURN_IF_ERROR(program_file.Sync());
  std::optional<OutputFile> weights_file;
  if (const std::vector<const VarDesc*> vars = saved.Weights();
      !vars.empty() && !(weights.empty() && FillsItsOwnWeights(saved))) {
    LODE_RETURN_IF_ERROR(CheckWeights(vars, weights));
    weights_file.emplace(weights_path);
    for (const VarDesc* var : vars) {
      LODE_RETURN_IF_ERROR(WriteWeight(weights.at(var->name), *weights_file));
    }
    LODE_RETURN_IF_ERROR(weights_file->Sync());
  }

  // Two files cannot be renamed at once, so no other program may stand while the weights change.
  // A mark holds the program's place, or a neighbour that lacks weights would take these.
  const OpenFile turn = LockFolder(prefix.parent_path());
  const absl::StatusOr<std::string> earlier = ReadEarlierProgram(program_path);
  if (!earlier.ok() || *earlier != bytes) {
    LODE_RETURN_IF_ERROR(ReplaceDurably(program_path, kUnfinishedSave));
  }
  absl::Status replaced;
  for (const fs::path& other : ProgramsOfPrefix(prefix)) {
    if (replaced.ok() && other.filename() != program_path.filename()) replaced = SetAside(other);
  }
  if (replaced.ok()) replaced = ReplaceWeights(weights_path, weights_file);
  if (replaced.ok()) return program_file.Commit();
  if (earlier.ok()) {
    ReplaceDurably(program_path, *earlier).IgnoreError();
  } else {
    std::remove(program_path.c_str());
  }
  return replaced;
}

absl::Status SaveProgram(const fs::path& prefix, const Program& program, ProgramFormat format) {
  LODE_RETURN_IF_ERROR(CheckPrefix(prefix));
  const Program saved = AsSaved(program);
  LODE_ASSIGN_OR_RETURN(const std::string bytes, SerializeProgram(saved, format));
  const std::string weights_path = prefix.string() + kWeightsSuffix;
  if (!saved.Weights().empty() && PathExists(weights_path)) {
    for (const fs::path& file : ProgramsOfPrefix(prefix)) {
      const absl::StatusOr<Program> owner = LoadProgram(file);
      LODE_REQUIRE(!owner.ok() || DeclareSameWeights(*owner, saved), weights_path,
                   " holds another program's weights; save the whole model, or use another prefix");
    }
  }
  RemoveLeftovers(prefix.parent_path());
  const OpenFile turn = LockFolder(prefix.parent_path());
  return ReplaceDurably(ProgramPath(prefix, format), bytes);
}

}  // namespace lode
