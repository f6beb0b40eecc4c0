// Public API: loading and saving programs and their weights, in PaddlePaddle's formats.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode {

struct Model {
  Program program;
  TensorMap weights;  // Make a Scope of them.
};

// What loading may take, in bytes. Past a limit it fails as ResourceExhausted.
struct LoadLimits {
  // Of a program file, or a checkpoint's manifest. In memory it may grow to 16 times the limit.
  int64_t max_program_size = 64'000'000;
  // Of all the weights. By default nine tenths of what the machine, or the process's control
  // group, has.
  std::optional<int64_t> max_weights_size = std::nullopt;
  // Serves an export's keyed or packed tables from disk, where they do not count towards that.
  bool map_tables = false;
};

// `path` is a folder, a program file, or the prefix of "<path>.pdmodel". Weights are beside the
// program, in one combined file or in one file each. Nothing is read from disk afterwards. Fails
// with a list of all the ops that Lode lacks, if there are any. A checkpoint is a model too.
absl::StatusOr<Model> LoadModel(const std::filesystem::path& path, const LoadLimits& limits = {});

// With a combined weights file of any name.
absl::StatusOr<Model> LoadModel(const std::filesystem::path& program_file,
                                const std::filesystem::path& weights_file,
                                const LoadLimits& limits = {});

// From the bytes of a program file and of a combined weights file, neither of which is kept.
absl::StatusOr<Model> LoadModelFromMemory(std::string_view program, std::string_view weights,
                                          const LoadLimits& limits = {});

// The program alone, even if Lode lacks some of its ops.
absl::StatusOr<Program> LoadProgram(const std::filesystem::path& path,
                                    const LoadLimits& limits = {});

// The weights alone, checked against what `program` declares. NotFound if there are none.
absl::StatusOr<TensorMap> LoadWeights(const std::filesystem::path& path, const Program& program,
                                      const LoadLimits& limits = {});

enum class ProgramFormat {
  kBinary,  // "<prefix>.pdmodel", which Paddle runs.
  kText,    // "<prefix>.pbtxt", in protobuf's text format.
};

// Writes the program, guards included, and if it has weights "<prefix>.pdiparams". Makes missing
// folders. If it fails or is killed, the prefix loads as the old model, the new one, or not at all.
absl::Status SaveModel(const std::filesystem::path& prefix, const Program& program,
                       const TensorMap& weights, ProgramFormat format = ProgramFormat::kBinary);

// The program alone. Any weights at the prefix stay, so it must declare those.
absl::Status SaveProgram(const std::filesystem::path& prefix, const Program& program,
                         ProgramFormat format = ProgramFormat::kBinary);

}  // namespace lode
