// Public API: builds a program op by op, inferring each result's dtype, shape and LoD level.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "framework/builder/initializer.h"
#include "framework/program/program.h"

namespace lode {

class ProgramBuilder;
struct AliasDef;
struct OpDef;
namespace internal {
class BlockWriter;
}

// As a default argument, the caller's file and line.
struct SourceLocation {
  SourceLocation(const char* caller_file = __builtin_FILE(),  // NOLINT(google-explicit-constructor)
                 int caller_line = __builtin_LINE())
      : file(caller_file), line(caller_line) {}

  const char* file;
  int line;
};

// A handle to a variable, valid while its builder lives. A default-made one stands for "none", and
// an op that could not be built gives one that is not valid().
class Var {
 public:
  Var() = default;

  bool valid() const { return desc_ != nullptr; }
  ProgramBuilder* builder() const { return builder_; }
  const VarDesc& desc() const;
  const std::string& name() const { return desc().name; }
  DType dtype() const { return desc().dtype; }
  const Shape& shape() const { return desc().shape; }
  int lod_level() const { return desc().lod_level; }

 private:
  friend class ProgramBuilder;
  Var(ProgramBuilder* builder, const VarDesc* desc) : builder_(builder), desc_(desc) {}

  ProgramBuilder* builder_ = nullptr;
  const VarDesc* desc_ = nullptr;
};

struct ParameterOptions {
  // Made up if empty. Using a name again shares the parameter.
  std::string name = {};
  // Xavier if absent, or what the layer says.
  std::optional<Initializer> initializer = std::nullopt;
  bool trainable = true;
};

// Keeps its first error, with the caller's file and line, and ignores all that follows. So calls
// nest without checks, and Build reports it. One thread at a time may use a builder.
class ProgramBuilder {
 public:
  using Inputs = std::map<std::string, std::vector<Var>, std::less<>>;
  using Outputs = std::vector<std::vector<Var>>;  // In the order of the op's output slots.

  // Random initial values follow from `seed`.
  explicit ProgramBuilder(int seed = 1) : next_seed_(seed) {}
  // Goes on building a program that was loaded, or built by another builder.
  explicit ProgramBuilder(Program program);
  ProgramBuilder(const ProgramBuilder&) = delete;
  ProgramBuilder& operator=(const ProgramBuilder&) = delete;

  // Declares the next feed. Sizes other than kUnknown (-1) are enforced when the program runs.
  Var Input(const std::string& name, const Shape& shape, DType dtype = DType::kFloat32,
            int lod_level = 0, SourceLocation where = {});

  // An int64 feed of text ids, which are hashed as they are fed; see framework/data/text_ids.h.
  Var HashedInput(const std::string& name, const Shape& shape, int lod_level = 0,
                  SourceLocation where = {});

  // Declares a weight, and adds the op that fills it to the startup program.
  Var Parameter(const Shape& shape, DType dtype = DType::kFloat32,
                const ParameterOptions& options = {}, SourceLocation where = {});

  // As Parameter, for what is kept from call to call but is not a weight, such as an optimizer's
  // moments or a counter.
  Var State(const std::string& name, const Shape& shape, DType dtype,
            const Initializer& initializer, SourceLocation where = {});

  // Whether gradients treat `var` as a constant. Inputs start so.
  void StopGradient(const Var& var, bool stop = true, SourceLocation where = {});

  // Appends an op by name; the functions in lode::ops are typed forms of this. An output slot that
  // takes a list gets `list_size` variables. Gives no outputs after an error.
  Outputs AppendOp(std::string_view type, const Inputs& inputs, AttrMap attrs = {},
                   int list_size = 1, SourceLocation where = {});

  // Records an error, unless there is one already, and returns a variable that is not valid().
  Var Fail(const absl::Status& error, SourceLocation where = {});

  const absl::Status& status() const { return status_; }
  // Calls `build`. If that fails or throws, takes back the ops that it added and returns the error,
  // and building can go on. Parameters that it declared remain.
  absl::Status Attempt(absl::FunctionRef<void()> build);

  // Not valid() if there is none.
  Var Find(std::string_view name);
  // For the parameters that are declared from now on.
  void Reseed(int seed) { next_seed_ = seed; }

  // The program so far, giving `fetches`. Building may go on afterwards.
  absl::StatusOr<Program> Build(const std::vector<Var>& fetches) const;
  // Run it once on a Scope to fill in the parameters.
  const Program& startup() const { return startup_; }
  // What Build would copy.
  const Program& program() const { return main_; }

 private:
  friend class DeviceGuard;
  friend class internal::BlockWriter;
  class Expansion;

  absl::StatusOr<Outputs> TryAppendOp(std::string_view type, const Inputs& inputs, AttrMap attrs,
                                      int list_size);
  absl::StatusOr<Outputs> Expand(const AliasDef& composite, const Inputs& inputs, AttrMap attrs);
  absl::StatusOr<Var> TryParameter(const Shape& shape, DType dtype, const ParameterOptions& options,
                                   bool is_parameter);
  absl::Status CheckOwn(const Var& var) const;
  absl::Status CheckNewName(const std::string& name);
  std::string NewName(std::string_view stem);
  Var Declare(VarDesc var);
  void Append(Program& program, OpDesc op) const;

  Program main_;
  Program startup_;
  int block_ = 0;                                      // The one being built.
  std::unordered_map<std::string, int> sub_block_of_;  // By variable, so that Find is quick.
  absl::Status status_;
  std::string device_;
  std::map<std::string, int, std::less<>> name_counts_;
  // Single numbers that ops have made, so that shapes which list them keep those sizes.
  TensorMap constants_;
  // The results of ops that are in test mode only until a loss that needs them is differentiated.
  std::vector<std::string> in_test_mode_until_trained_;
  int next_seed_;
};

// While it lives, ops that `builder` makes ask to run on `device`: "cpu", "gpu" or "gpu:N". Guards
// nest, and "" turns an outer one off. Anything else becomes the builder's error.
class DeviceGuard {
 public:
  DeviceGuard(ProgramBuilder& builder, std::string device, SourceLocation where = {});
  ~DeviceGuard();
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;

 private:
  ProgramBuilder& builder_;
  std::string outer_;
};

namespace internal {

struct SlotArgument {
  SlotArgument(const char* slot_name, const Var& var) : slot(slot_name), vars(&var, 1) {}
  SlotArgument(const char* slot_name, const std::vector<Var>& list) : slot(slot_name), vars(list) {}

  const char* slot;
  absl::Span<const Var> vars;
};

// For generated code. Takes the builder from the inputs if it is null, and gives every output even
// after an error.
ProgramBuilder::Outputs AppendOp(ProgramBuilder* builder, const char* type,
                                 std::initializer_list<SlotArgument> inputs,
                                 std::initializer_list<std::pair<const char*, Attribute>> attrs,
                                 int list_size, SourceLocation where);

}  // namespace internal
}  // namespace lode
