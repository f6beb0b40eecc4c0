#include "tests/fuzz/exercise.h"

#include <glog/logging.h>

#include <sstream>

#include "executor/plan.h"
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

// Two runs of such a program can differ in size, as when it lists the nonzeros after a dropout.
bool SizesMayBeRandom(const Program& program) {
  bool random = false;
  bool data_dependent = false;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      const OpDef* def = FindOp(op.type);
      random |= def != nullptr && def->traits.random;
      data_dependent |= def != nullptr && def->traits.data_dependent;
    }
  }
  return random && data_dependent;
}

}  // namespace

bool Exercise(Program program) {
  const TensorMap inputs = TakeGivenOps(program);
  const auto reference = RunCase(program, inputs, /*optimize=*/false);
  const auto optimised = RunCase(program, inputs, /*optimize=*/true);
  for (size_t i = 0; reference.ok() && optimised.ok() && i < reference->size(); ++i) {
    const Tensor& expected = (*reference)[i];
    const Tensor& got = (*optimised)[i];
    CHECK(got.dtype() == expected.dtype() &&
          ((got.shape() == expected.shape() && got.lod() == expected.lod()) ||
           SizesMayBeRandom(program)))
        << "fetch " << i << " is " << got << ", but the reference gives " << expected;
    const bool no_sequences = !got.lod().empty() && got.lod().innermost().size() == 1;
    CHECK((no_sequences || got.lod().Validate().ok()) && got.lod().CheckFits(got.shape()).ok())
        << got;
  }
  // The rest take longer than the runs, so only some cases get them.
  const absl::StatusOr<std::string> saved = SerializeProgram(program, ProgramFormat::kBinary);
  const size_t lot = std::hash<std::string>()(saved.value_or("")) % 4;
  if (lot == 0) PlanForGpu(program, inputs).IgnoreError();
  if (lot == 1) RunGradients(program, inputs).IgnoreError();
  return reference.ok();
}

}  // namespace lode::test
