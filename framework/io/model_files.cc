#include "framework/io/model_files.h"

#include <algorithm>
#include <climits>
#include <vector>

#include "absl/strings/str_join.h"
#include "framework/base/status.h"
#include "framework/io/checkpoint/files.h"
#include "framework/io/content.h"

namespace lode {
namespace {

namespace fs = std::filesystem;

// In order of preference, for a model that was saved in several forms.
constexpr const char* kProgramSuffixes[] = {kBinaryProgramSuffix, ".json", kTextProgramSuffix,
                                            internal::kCheckpointSuffix};

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool IsFile(const fs::path& path) { return PathExists(path) && !IsFolder(path); }

fs::path WithSuffix(fs::path path, const char* suffix) { return path.replace_extension(suffix); }

std::vector<fs::path> FilesIn(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    // Archives made on macOS give each file a hidden twin.
    if (!entry->path().filename().string().starts_with('.')) files.push_back(entry->path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

std::string ListNames(const std::vector<fs::path>& files) {
  constexpr size_t kShown = 8;
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(files.size(), kShown); ++i) names.push_back(files[i].filename());
  if (files.size() > kShown) names.emplace_back("...");
  return absl::StrJoin(names, ", ");
}

std::optional<fs::path> ProgramWithPrefix(const fs::path& prefix) {
  for (const char* suffix : kProgramSuffixes) {
    if (fs::path file = prefix.string() + suffix; IsFile(file)) return file;
  }
  return std::nullopt;
}

// Folders also hold JSON and protobuf text that are no programs.
bool SeemsProgram(const fs::path& file) {
  if (file.extension() == kBinaryProgramSuffix) return true;
  const bool json = file.extension() == ".json";
  if (!json && file.extension() != kTextProgramSuffix) return false;
  return IsFile(WithSuffix(file, kWeightsSuffix)) ||
         ContentOfFile(file) == (json ? Content::kPirProgram : Content::kTextProgram);
}

// Fails if one of the files is what the user may have taken for a model.
absl::Status CheckNoStandIn(const std::vector<fs::path>& files) {
  for (const fs::path& file : files) {
    const Content content = ContentOfFile(file);
    if (content == Content::kStandIn || content == Content::kPickle) {
      return WrongFile(file, "a Paddle program");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<fs::path> ProgramInFolder(const fs::path& folder) {
  if (IsFile(folder / "__model__")) return folder / "__model__";
  const std::vector<fs::path> files = FilesIn(folder);
  std::vector<fs::path> programs;
  for (const fs::path& file : files) {
    if (SeemsProgram(file) && ProgramWithPrefix(WithSuffix(file, "")) == file) {
      programs.push_back(file);
    }
  }
  if (programs.size() == 1) return programs[0];
  LODE_REQUIRE(programs.empty(), folder.string(), " holds ", programs.size(), " programs (",
               ListNames(programs), "); name one of them");
  if (IsFile(folder / "model")) return folder / "model";
  if (std::optional<fs::path> beside = ProgramWithPrefix(folder)) return *beside;
  LODE_RETURN_IF_ERROR(InContext(CheckNoStandIn(files), folder.string(), " has no program"));
  return Error(absl::StatusCode::kNotFound, folder.string(),
               " has no __model__, *.pdmodel, *.pbtxt or Paddle 3 *.json: ",
               files.empty() ? "it is empty" : "it holds " + ListNames(files),
               "; name the program file itself, or the folder that it is in");
}

// A link to a file exposes that file alone, but one to a folder would let names roam there.
bool StaysInside(const fs::path& folder, const fs::path& relative) {
  if (relative.is_absolute() || std::count(relative.begin(), relative.end(), "..") > 0)
    return false;
  if (!relative.has_parent_path()) return true;
  std::error_code missing;
  const fs::path real = fs::canonical(folder / relative.parent_path(), missing);
  if (missing) return true;  // Reading will say so.
  const fs::path root = fs::canonical(folder / ".", missing);
  return !missing &&
         std::mismatch(root.begin(), root.end(), real.begin(), real.end()).first == root.end();
}

}  // namespace

bool PathExists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

absl::StatusOr<fs::path> FindProgramFile(const fs::path& path) {
  if (IsFolder(path)) return ProgramInFolder(path);
  if (PathExists(path)) return path;
  if (std::optional<fs::path> file = ProgramWithPrefix(path)) return *file;
  LODE_RETURN_IF_ERROR(CheckNoStandIn({path.string() + kPickleSuffix}));
  return Error(absl::StatusCode::kNotFound, "there is no model at '", path.string(),
               "': expected a folder, a program file, or the prefix of a .pdmodel, .json, .pbtxt "
               "or .lodeckpt");
}

std::optional<fs::path> FindCombinedWeights(const fs::path& program_file, const Program& program) {
  const fs::path folder = program_file.parent_path();
  for (fs::path file :
       {WithSuffix(program_file, kWeightsSuffix), folder / "__params__", folder / "params"}) {
    if (IsFile(file) && program.FindVar(file.filename().string()) == nullptr) return file;
  }
  // Some exports name the two files differently: take the only one that no other program claims.
  std::vector<fs::path> unclaimed = FilesIn(folder);
  std::erase_if(unclaimed, [](const fs::path& file) {
    return file.extension() != kWeightsSuffix || ProgramWithPrefix(WithSuffix(file, ""));
  });
  return unclaimed.size() == 1 ? std::optional(unclaimed[0]) : std::nullopt;
}

absl::StatusOr<fs::path> SeparateWeightFile(const fs::path& program_file, const std::string& name) {
  LODE_REQUIRE(!name.empty() && name.size() < PATH_MAX && name.find('\0') == name.npos &&
                   StaysInside(program_file.parent_path(), name),
               program_file.string(), ": the weight '", name,
               "' does not name a file inside the model's folder, so Lode will not read it");
  return program_file.parent_path() / name;
}

}  // namespace lode
