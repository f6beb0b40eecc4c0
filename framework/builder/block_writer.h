// What loops, branches and arrays need of a builder beyond its public functions: sub-blocks, and
// variables that are written more than once.
#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "framework/builder/program_builder.h"

namespace lode::internal {

class BlockWriter {
 public:
  explicit BlockWriter(ProgramBuilder& builder) : builder_(builder), home_(builder.block_) {}
  // Declares in `home`.
  BlockWriter(ProgramBuilder& builder, int home) : builder_(builder), home_(home) {}

  // A new variable of the block that was current when this was made, of the kind and type of
  // `like`.
  Var Declare(std::string_view stem, const VarDesc& like);
  // The same with `name` itself, unless that is taken.
  Var DeclareAs(const std::string& name, const VarDesc& like);
  // Changes what is declared of a variable's type.
  void Retype(const Var& var, const VarDesc& like);
  absl::Status CheckVisible(const Var& var) const { return builder_.CheckOwn(var); }

  // Appends an op as it is, with no inference and no guard.
  void Append(OpDesc op);
  OpDesc& LastOp();
  // For passes that edit what has been built.
  Program& program() { return builder_.main_; }
  int block() const { return builder_.block_; }
  const TensorMap& constants() const { return builder_.constants_; }
  // The op that gave `result` is to keep `is_test` only until a loss that needs it is trained.
  void KeepTestModeUntilTrained(const Var& result);
  // Clears `is_test` on those ops, if `loss` depends on them.
  void BeginTraining(const Var& loss);
  // Appends `op` with a sub-block of what `build` makes. The outer variables that this reads are
  // listed in `input_slot`, and those that it writes in Out.
  void AppendWithBody(OpDesc op, const std::string& input_slot, const std::string& scope_slot,
                      absl::FunctionRef<void()> build);
  // Calls `build` with an existing sub-block of the current block as the one being built.
  void Reopen(int block, absl::FunctionRef<void()> build);

 private:
  ProgramBuilder& builder_;
  int home_;
};

// Makes the slots of a loop or a branch list the outer variables that its block reads and writes.
void ListOuterVariables(const Block& body, const std::string& input_slot, OpDesc& op);

}  // namespace lode::internal
