// Finds the files of a model.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "framework/io/model.h"
#include "framework/program/program.h"

namespace lode {

inline constexpr char kBinaryProgramSuffix[] = ".pdmodel";
inline constexpr char kTextProgramSuffix[] = ".pbtxt";
inline constexpr char kWeightsSuffix[] = ".pdiparams";
inline constexpr char kPickleSuffix[] = ".pdparams";

// `path` is a folder, a program file or a prefix.
absl::StatusOr<std::filesystem::path> FindProgramFile(const std::filesystem::path& path);

// The one file that holds all the weights, if there is such a file.
std::optional<std::filesystem::path> FindCombinedWeights(const std::filesystem::path& program_file,
                                                         const Program& program);

// Where a weight's own file would be. Fails on a name that leads out of the model's folder.
absl::StatusOr<std::filesystem::path> SeparateWeightFile(const std::filesystem::path& program_file,
                                                         const std::string& name);

// The files that loading the model at `path` may read, as far as they exist.
std::vector<std::filesystem::path> FilesOfModel(const std::filesystem::path& path,
                                                const Program& program);

// The program files, in any format, that would be loaded with "<prefix>.pdiparams".
std::vector<std::filesystem::path> ProgramsOfPrefix(const std::filesystem::path& prefix);

// Fails if a model that is saved there would be hidden by one that loading prefers.
absl::Status CheckModelPrefix(const std::filesystem::path& prefix);

// Calls `load` again if a save replaced the program meanwhile, as the weights may be the new one's.
absl::StatusOr<Model> WithOneProgram(const std::filesystem::path& program_file,
                                     absl::FunctionRef<absl::StatusOr<Model>()> load);

// False too if the path cannot be looked at.
bool PathExists(const std::filesystem::path& path);

}  // namespace lode
