#include "tests/fuzz/exercise.h"

#include <algorithm>
#include <sstream>

#include "executor/compare.h"
#include "executor/plan.h"
#include "framework/base/check.h"
#include "framework/base/status.h"
#include "framework/io/program_desc.h"
#include "framework/op/registry.h"
#include "ops/autodiff/backward.h"
#include "tests/support/fuzz_case.h"

namespace lode::test {
namespace {

// Small, so that what the limits allow takes seconds at most, even under the sanitizers.
const RunLimits kLimits = {.max_memory = 1 << 20, .max_trips = 50, .timeout = 2};

TensorMap FeedsOf(const Plan& plan, const TensorMap& inputs) {
  TensorMap feeds;
  for (const VarDesc& var : plan.feeds()) {
    if (const auto given = inputs.find(var.name); given != inputs.end()) feeds.insert(*given);
  }
  return feeds;
}

absl::StatusOr<std::vector<Tensor>> RunCase(const Program& program, const TensorMap& inputs,
                                            bool optimize) {
  LODE_ASSIGN_OR_RETURN(
      const Plan plan,
      Plan::Compile(program, {.optimize = optimize, .threads = 1, .limits = kLimits}));
  Scope scope(inputs);
  return plan.Run(scope, FeedsOf(plan, inputs));
}

absl::Status PlanForGpu(const Program& program, const TensorMap& inputs) {
  LODE_ASSIGN_OR_RETURN(const Plan plan,
                        Plan::Compile(program, {.place = CUDAPlace(0), .assume_gpus = 1}));
  LODE_ASSIGN_OR_RETURN(const PlanReport report, plan.Report(FeedsOf(plan, inputs)));
  std::ostringstream() << report;
  return absl::OkStatus();
}

absl::Status RunGradients(const Program& program, const TensorMap& inputs) {
  ProgramBuilder builder(program);
  std::vector<Var> targets;
  std::vector<Var> sources;
  for (const std::string& name : program.fetches) targets.push_back(builder.Find(name));
  for (const auto& [name, tensor] : inputs) sources.push_back(builder.Find(name));
  const auto is_no_float = [](const Var& var) { return !var.valid() || !IsFloating(var.dtype()); };
  std::erase_if(targets, is_no_float);
  std::erase_if(sources, is_no_float);
  if (targets.empty() || sources.empty()) return absl::OkStatus();
  std::vector<Var> gradients = Gradients(targets, sources);
  std::erase_if(gradients, is_no_float);
  LODE_ASSIGN_OR_RETURN(const Program differentiated, builder.Build(gradients));
  return RunCase(differentiated, inputs, /*optimize=*/true).status();
}

bool HasOpWith(const Program& program, bool OpTraits::*trait) {
  return std::ranges::any_of(program.blocks, [&](const Block& block) {
    return std::ranges::any_of(block.ops, [&](const OpDesc& op) {
      const OpDef* def = FindOp(op.type);
      return def != nullptr && def->traits.*trait;
    });
  });
}

// The paths need different amounts of memory and time, so only one of them may reach a limit.
bool ReachedLimit(const absl::Status& status) {
  return absl::IsResourceExhausted(status) || absl::IsDeadlineExceeded(status);
}

void CheckSameResult(const Program& program, const Tensor& got, const Tensor& expected) {
  const bool no_sequences = !got.lod().empty() && got.lod().innermost().size() == 1;
  LODE_CHECK((no_sequences || got.lod().Validate().ok()) && got.lod().CheckFits(got.shape()).ok(),
             got);
  if (!HasOpWith(program, &OpTraits::random)) {
    // A mutated attribute can scale values far from 1, so errors are also held against their size.
    const auto difference = Difference(got, expected, {.atol = 1e-4, .rtol = 1e-4, .rms = 1e-4});
    LODE_CHECK(!difference, difference.value_or(""));
    return;
  }
  // Even sizes may then differ, as when a program lists the nonzeros after a dropout.
  LODE_CHECK(got.dtype() == expected.dtype() &&
                 ((got.shape() == expected.shape() && got.lod() == expected.lod()) ||
                  HasOpWith(program, &OpTraits::data_dependent)),
             "a fetch is ", got, ", but the reference gives ", expected);
}

}  // namespace

bool Exercise(Program program) {
  const TensorMap inputs = TakeGivenOps(program);
  const auto reference = RunCase(program, inputs, /*optimize=*/false);
  const auto optimised = RunCase(program, inputs, /*optimize=*/true);
  LODE_CHECK(reference.ok() == optimised.ok() || ReachedLimit(reference.status()) ||
                 ReachedLimit(optimised.status()) || HasOpWith(program, &OpTraits::random),
             "the optimised path gives ", optimised.status(), ", but the reference ",
             reference.status());
  for (size_t i = 0; reference.ok() && optimised.ok() && i < reference->size(); ++i) {
    CheckSameResult(program, (*optimised)[i], (*reference)[i]);
  }
  // The rest take longer than the runs, so only some cases get them.
  const absl::StatusOr<std::string> saved = SerializeProgram(program, ProgramFormat::kBinary);
  const size_t lot = std::hash<std::string>()(saved.value_or("")) % 4;
  if (lot == 0) PlanForGpu(program, inputs).IgnoreError();
  if (lot == 1) RunGradients(program, inputs).IgnoreError();
  return reference.ok();
}

}  // namespace lode::test
