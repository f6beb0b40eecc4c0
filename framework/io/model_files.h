// Finds the files of a model.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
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

// False too if the path cannot be looked at.
bool PathExists(const std::filesystem::path& path);

}  // namespace lode
