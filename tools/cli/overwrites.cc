#include "tools/cli/overwrites.h"

#include "framework/base/status.h"
#include "framework/data/dataset.h"
#include "framework/io/checkpoint/files.h"
#include "framework/io/content.h"
#include "framework/io/folder.h"
#include "framework/io/model_files.h"
#include "tools/cli/requests.h"

namespace lode::cli {
namespace {

namespace fs = std::filesystem;

// Follows links to files that do not exist yet too, and a ".." after a folder that a save will
// make.
fs::path RealPath(const fs::path& path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  fs::path real = fs::absolute(path, error);
  for (int i = 0; i < kMostLinks; ++i) {
    fs::path next = fs::weakly_canonical(real, error);
    if (error) break;
    if (fs::is_symlink(next, error)) next = next.parent_path() / fs::read_symlink(next, error);
    if (next == real) break;
    real = std::move(next);
  }
  return real;
}

bool SameRealFile(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return a == b || fs::equivalent(a, b, ignored);
}

absl::Status Clash(const char* flag, const std::string& what, const fs::path& path) {
  return Invalid(flag, " would overwrite ", what, " in ", path.string(), "; give it another name");
}

}  // namespace

bool SameFile(const fs::path& a, const fs::path& b) {
  return SameRealFile(RealPath(a), RealPath(b));
}

OverwriteCheck::OverwriteCheck(const Flags& flags, const std::vector<fs::path>& model_files) {
  AddInputs("the model", model_files);
  const auto add = [&](const char* what, const std::vector<std::string>& paths) {
    for (const std::string& file : data::ListFiles(paths).value_or(paths))
      AddInputs(what, {PathOfInput(file)});
  };
  add("the examples or requests", flags.inputs);
  add("the examples", flags.train.eval);
}

void OverwriteCheck::AddInputs(const char* what, const std::vector<fs::path>& files) {
  for (const fs::path& file : files) inputs_.push_back({what, RealPath(file)});
}

absl::Status OverwriteCheck::SparesInputs(const char* flag, const fs::path& path) const {
  const fs::path real = RealPath(path);
  for (const Use& input : inputs_) {
    if (SameRealFile(input.path, real)) return Clash(flag, input.what, path);
  }
  return absl::OkStatus();
}

absl::Status OverwriteCheck::AddOutput(const char* flag, const fs::path& path) {
  if (std::error_code ignored; fs::is_other(path, ignored)) return absl::OkStatus();
  LODE_RETURN_IF_ERROR(SparesInputs(flag, path));
  Use own = {Cat("the output of ", flag), RealPath(path)};
  for (const Use& other : outputs_) {
    // One output may also have the name of a folder that another needs.
    if (other.what != own.what &&
        (SameRealFile(other.path, own.path) || IsWithin(other.path, own.path) ||
         IsWithin(own.path, other.path))) {
      return Clash(flag, other.what, path);
    }
  }
  outputs_.push_back(std::move(own));
  return absl::OkStatus();
}

absl::Status OverwriteCheck::AddModel(const char* flag, const fs::path& prefix) {
  std::vector<fs::path> files = ProgramsOfPrefix(prefix);
  for (const char* suffix : {kBinaryProgramSuffix, kTextProgramSuffix, kWeightsSuffix}) {
    files.emplace_back(prefix.string() + suffix);
  }
  for (const fs::path& file : files) LODE_RETURN_IF_ERROR(AddOutput(flag, file));
  return absl::OkStatus();
}

absl::Status OverwriteCheck::AddReport(const char* flag, const fs::path& path) {
  if (path.empty()) return absl::OkStatus();
  if (ContentOfFile(RealPath(path)) == Content::kNpy) return Clash(flag, "the array", path);
  return AddOutput(flag, path);
}

absl::Status OverwriteCheck::AddCheckpoint(const char* flag, const fs::path& prefix) {
  const fs::path folder = RealPath(prefix.parent_path() / "any").parent_path();
  for (const std::vector<Use>* uses : {&inputs_, &outputs_}) {
    for (const Use& use : *uses) {
      if (SameRealFile(use.path.parent_path(), folder) &&
          internal::IsCheckpointFile(prefix, use.path.filename())) {
        return Clash(flag, use.what, use.path);
      }
    }
  }
  return AddOutput(flag, internal::ManifestPath(prefix));
}

}  // namespace lode::cli
