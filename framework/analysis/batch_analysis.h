// Which axis of each of a program's variables holds the batch, and where examples have mixed.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "framework/analysis/dependencies.h"
#include "framework/op/batch_rule.h"
#include "framework/program/program.h"

namespace lode::internal {

// What one op does with a batch.
struct BatchEffect {
  Mixing mixing = Mixing::kNone;
  // The inputs that vary from part to part, and of which the op needs the whole batch's value.
  VariableNames whole_inputs;
  std::map<std::string, BatchLayout> outputs;
  // With Mixing::kOther, if outputs have examples: the input whose batch axis is as long as theirs.
  std::string sized_like;
};

// What is known of a variable besides its declaration.
struct BatchFacts {
  BatchLayout layout;
  std::optional<int64_t> constant = std::nullopt;
  // The op through which it depends on other examples than its own, or null if it does not.
  const OpDesc* mixed_by = nullptr;
};

// Applies the rule of an op of `block`. An alias has no rule, so expand those first.
BatchEffect EffectOf(const Program& program, int block, const OpDesc& op,
                     absl::FunctionRef<BatchFacts(std::string_view name)> facts_of);

// The examples of a feed lie along its first axis, or along its only one of unknown size. A feed of
// fixed shape is the same for all examples.
//
// A variable has one layout throughout the program. One that would have two, as when only one
// branch gives it examples, is taken as a whole. So is one that the scope keeps.
class BatchAnalysis {
 public:
  // The program must be one that imports, and must outlive the analysis.
  static absl::StatusOr<BatchAnalysis> Of(const Program& program);

  BatchFacts FactsOf(std::string_view variable) const;
  // Of an op that has no sub-block.
  BatchEffect EffectOf(int block, const OpDesc& op) const;

 private:
  explicit BatchAnalysis(const Program& program) : program_(&program) {}

  absl::Status StartFromFeeds();
  void Visit(int block, const OpDesc* mixed_by);
  void Record(const std::string& name, const BatchFacts& facts);

  const Program* program_;
  std::map<std::string, BatchFacts, std::less<>> facts_;
  VariableNames whole_;
  bool changed_ = false;
};

}  // namespace lode::internal
