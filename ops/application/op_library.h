// Public API: ops that an application adds to Lode's. docs/custom-ops.md has an example.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/builder/program_builder.h"
#include "framework/op/operand.h"

namespace lode {

// What inference and the kernel see. Each input and output is one tensor, in the definition's
// order.
struct KernelCall {
  // The attribute's value, or else its default. `name` must be among the definition's.
  const Attribute& attr(std::string_view name) const { return attrs.at(std::string(name)); }

  InputList inputs;
  OutputList outputs;
  const AttrMap& attrs;
};

// What a gradient is built from.
struct GradientInputs {
  std::vector<Var> inputs;
  std::vector<Var> outputs;
  std::vector<Var> output_gradients;  // Zeros for an output that the loss does not depend on.
  const AttrMap& attrs;
};

struct OpDefinition {
  struct Input {
    std::string name;
    std::vector<DType> dtypes = {DType::kFloat32};  // Any other is refused before the op sees it.
  };

  std::string type;  // Its name in programs.
  std::vector<Input> inputs;
  std::vector<std::string> outputs = {"Out"};
  AttrMap attrs = {};  // Each with its default, which also gives its type.

  // Checks the inputs and sets each output's shape, and its dtype if that is not the first input's.
  // It reads no values. While a program is built, sizes may be kUnknown.
  std::function<absl::Status(const KernelCall&)> infer;
  // Fills the outputs, on the CPU. Several threads may be in it at once.
  std::function<absl::Status(const KernelCall&)> run;
  // Optional. Builds the gradient of each input from any ops, or gives Var() for one that has none.
  std::function<std::vector<Var>(const GradientInputs&)> gradient = nullptr;
  // Promises that each row of every output follows from the same row of every input alone, so that
  // a batch may be shared among ranks.
  bool row_by_row = false;
};

// Adds an op for the rest of the process. Fails if its type is taken.
absl::Status RegisterOp(OpDefinition definition);

// Registers the ops of a shared library that has a LODE_OP_LIBRARY, and returns their types.
// Loading it again changes nothing. This runs the library's code, so Lode never does it for a
// model's sake.
absl::StatusOr<std::vector<std::string>> LoadOpLibrary(const std::filesystem::path& file);

// Changes with each release that changes the structs above, or what they hold.
inline constexpr int kOpLibraryVersion = 1;

}  // namespace lode

// Begins the function of an op library, which adds its definitions to the vector `ops`.
#define LODE_OP_LIBRARY(ops)                                                \
  extern "C" [[gnu::visibility("default")]] int lode_op_library_version() { \
    return lode::kOpLibraryVersion;                                         \
  }                                                                         \
  extern "C" [[gnu::visibility("default")]] void lode_op_library(           \
      std::vector<lode::OpDefinition>& ops) /* NOLINT(bugprone-macro-parentheses) */
