// Public API: loading and saving programs and their weights, in PaddlePaddle's formats.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode {

struct Model {
  Program program;
  TensorMap weights;  // Make a Scope of them.
};

// `path` is a folder, a program file, or the prefix of "<path>.pdmodel". Weights are beside the
// program, in one combined file or in one file each. Nothing is read from disk afterwards. Fails
// with a list of all the ops that Lode lacks, if there are any. A checkpoint is a model too.
absl::StatusOr<Model> LoadModel(const std::filesystem::path& path);

// With a combined weights file of any name.
absl::StatusOr<Model> LoadModel(const std::filesystem::path& program_file,
                                const std::filesystem::path& weights_file);

// The program alone, even if Lode lacks some of its ops.
absl::StatusOr<Program> LoadProgram(const std::filesystem::path& path);

// The weights alone, checked against what `program` declares. NotFound if there are none.
absl::StatusOr<TensorMap> LoadWeights(const std::filesystem::path& path, const Program& program);

enum class ProgramFormat {
  kBinary,  // "<prefix>.pdmodel", which Paddle runs.
  kText,    // "<prefix>.pbtxt", in protobuf's text format.
};

// Writes the program, guards included, and if it has weights "<prefix>.pdiparams". Makes missing
// folders. A failure leaves any earlier files as they were.
absl::Status SaveModel(const std::filesystem::path& prefix, const Program& program,
                       const TensorMap& weights, ProgramFormat format = ProgramFormat::kBinary);

// The program alone.
absl::Status SaveProgram(const std::filesystem::path& prefix, const Program& program,
                         ProgramFormat format = ProgramFormat::kBinary);

}  // namespace lode
