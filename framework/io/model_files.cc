#include "framework/io/model_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <tuple>
#include <vector>

#include "absl/strings/str_join.h"
#include "framework/base/status.h"
#include "framework/io/checkpoint/files.h"
#include "framework/io/content.h"
#include "framework/io/folder.h"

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
  std::vector<fs::path> files = EntriesOf(folder);
  // Archives made on macOS give each file a hidden twin.
  std::erase_if(files, [](const fs::path& file) { return file.filename().string()[0] == '.'; });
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

void WarnIfCheckpointIsNewer(const fs::path& file) {
  const fs::path checkpoint = WithSuffix(file, internal::kCheckpointSuffix);
  std::error_code ignored;
  if (IsFile(checkpoint) &&
      fs::last_write_time(checkpoint, ignored) > fs::last_write_time(file, ignored)) {
    WarnOnce(Cat("the prefix stands for ", file.string(), ", though the checkpoint ",
                 checkpoint.string(), " is newer; name the file that you mean"));
  }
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
  return !missing && IsWithin(real, root);
}

}  // namespace

bool PathExists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

absl::StatusOr<fs::path> FindProgramFile(const fs::path& path) {
  if (IsFolder(path)) return ProgramInFolder(path);
  if (PathExists(path)) return path;
  if (std::optional<fs::path> file = ProgramWithPrefix(path)) {
    WarnIfCheckpointIsNewer(*file);
    return *file;
  }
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

std::vector<fs::path> FilesOfModel(const fs::path& path, const Program& program) {
  const absl::StatusOr<fs::path> program_file = FindProgramFile(path);
  if (!program_file.ok()) return {};
  if (program_file->extension() == internal::kCheckpointSuffix) {
    return internal::CheckpointFiles(*program_file);
  }
  std::vector<fs::path> files = {*program_file};
  if (const std::optional<fs::path> combined = FindCombinedWeights(*program_file, program)) {
    files.push_back(*combined);
    return files;
  }
  for (const VarDesc* var : program.Weights()) {
    const absl::StatusOr<fs::path> file = SeparateWeightFile(*program_file, var->name);
    if (file.ok() && IsFile(*file)) files.push_back(*file);
  }
  return files;
}

std::vector<fs::path> ProgramsOfPrefix(const fs::path& prefix) {
  std::vector<fs::path> files = EntriesOf(prefix.parent_path());
  std::erase_if(files, [&](const fs::path& file) {
    if (file.stem() != prefix.filename() || !IsFile(file)) return true;
    if (file.extension() == kBinaryProgramSuffix || file.extension() == kTextProgramSuffix) {
      return false;
    }
    // Much other text begins as a program in text does.
    const Content content = ContentOfFile(file);
    return content != Content::kBinaryProgram && content != Content::kPirProgram;
  });
  return files;
}

absl::StatusOr<Model> WithOneProgram(const fs::path& program_file,
                                     absl::FunctionRef<absl::StatusOr<Model>()> load) {
  const auto identity = [&] {
    struct stat file = {};
    stat(program_file.c_str(), &file);
    return std::tuple(file.st_ino, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
  };
  constexpr int kTries = 20;
  for (int i = 0; i < kTries; ++i) {
    const auto before = identity();
    if (absl::StatusOr<Model> model = load(); identity() == before) return model;
  }
  return Error(absl::StatusCode::kUnavailable, program_file.string(),
               " is saved again each time that it is loaded; load it when the saves have stopped");
}

absl::Status CheckModelPrefix(const fs::path& prefix) {
  LODE_RETURN_IF_ERROR(CheckPrefix(prefix));
  const fs::path older = prefix.parent_path() / "__model__";
  LODE_REQUIRE(!IsFile(older), "the folder holds ", older.string(),
               ", which would be loaded in place of the new model; save in another folder");
  if (!IsFolder(prefix)) return absl::OkStatus();
  const absl::StatusOr<fs::path> inner = ProgramInFolder(prefix);
  LODE_REQUIRE(!inner.ok() || !IsWithin(*inner, prefix), "the folder ", prefix.string(), " holds ",
               inner->filename().string(),
               ", which would be loaded in place of the new model; give another prefix");
  return absl::OkStatus();
}

}  // namespace lode
