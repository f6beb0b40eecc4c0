#include "ops/autodiff/backward.h"

#include <algorithm>

#include "framework/analysis/roles.h"
#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "ops/autodiff/gradients.h"
#include "ops/ops.h"
#include "ops/transforms/gradients/commit.h"
#include "ops/transforms/gradients/reverse_sweep.h"

namespace lode {
namespace {

using internal::BlockWriter;

absl::StatusOr<VariableNames> NamesOf(BlockWriter& writer, const std::vector<Var>& vars) {
  VariableNames names;
  for (const Var& var : vars) {
    LODE_RETURN_IF_ERROR(writer.CheckVisible(var));
    LODE_REQUIRE(var.desc().kind == VarKind::kTensor && IsFloating(var.dtype()), "'", var.name(),
                 "' is ", var.desc(), ", but only floating-point tensors have gradients");
    names.insert(var.name());
  }
  return names;
}

absl::Status SeedTargets(internal::ReverseSweep& sweep, const std::vector<Var>& targets,
                         const std::vector<Var>& given, const internal::ForwardPass& pass,
                         const VariableNames& stopped) {
  LODE_REQUIRE(given.empty() || given.size() == targets.size(), "there are ", targets.size(),
               " targets, but ", given.size(), " target gradients");
  for (size_t i = 0; i < targets.size(); ++i) {
    const Var& target = targets[i];
    const bool has_start = !given.empty() && given[i].builder() != nullptr;
    LODE_REQUIRE(!has_start || (given[i].dtype() == target.dtype() &&
                                Compatible(given[i].shape(), target.shape())),
                 "the gradient given for '", target.name(), "' is ", given[i].desc(),
                 ", but must be ", target.desc());
    if (!pass.active.contains(target.name())) continue;
    const auto writer = std::find_if(pass.ops[0].rbegin(), pass.ops[0].rend(), [&](auto& op) {
      return UsageOf(op, pass.usage).writes.contains(target.name());
    });
    const DeviceGuard guard(*target.builder(),
                            std::string(writer == pass.ops[0].rend() ? "" : writer->device()));
    sweep.Seed(target.name(), has_start ? given[i] : ops::FillAnyLike(target, {.value = 1}));
    if (has_start || !target.builder()->status().ok()) continue;
    AttrMap& attrs = BlockWriter(*target.builder()).LastOp().attrs;
    attrs[internal::kRoleAttr] = internal::kSeedRole;
    attrs[internal::kStoppedAttr].type = AttrType::kStrings;
    attrs[internal::kStoppedAttr].strings.assign(stopped.begin(), stopped.end());
  }
  return absl::OkStatus();
}

// A feed or a weight is wanted as it is first used, so that its gradient is whole as early as can
// be. Any other variable is wanted as it is last written.
std::multimap<int, std::string> WatchPositions(const Program& program,
                                               const internal::ForwardPass& pass,
                                               const VariableNames& inputs) {
  std::map<std::string, int> first_uses;
  std::map<std::string, int> after_last_writes;
  VariableNames computed;  // An op writes them before any reads them.
  for (int i = 0; i < std::ssize(pass.ops[0]); ++i) {
    const BlockUsage usage = UsageOf(pass.ops[0][i], pass.usage);
    for (const auto& [name, count] : usage.reads) first_uses.emplace(name, i);
    for (const std::string& name : usage.writes) {
      if (first_uses.emplace(name, i).second && !SubBlockOf(pass.ops[0][i])) computed.insert(name);
      after_last_writes[name] = i + 1;
    }
  }
  std::multimap<int, std::string> positions;
  for (const std::string& name : inputs) {
    const bool is_given = (program.FindVar(name)->persistable && !computed.contains(name)) ||
                          std::ranges::count(program.feeds, name) > 0;
    positions.emplace((is_given ? first_uses : after_last_writes)[name], name);
  }
  return positions;
}

// Each gradient is the result of a view that nothing reads. Returns the new names.
VariableNames NameGradients(BlockWriter& writer, std::map<std::string, Var>& by_input) {
  std::map<std::string, std::string> renamed;
  VariableNames names;
  for (auto& [input, gradient] : by_input) {
    const Var named =
        writer.DeclareAs(Cat(input, kGradientSuffix), *writer.program().FindVar(input));
    renamed[std::exchange(gradient, named).name()] = named.name();
    names.insert(named.name());
  }
  for (OpDesc& op : writer.program().blocks[0].ops) {
    if (op.type != "reshape_like") continue;
    for (std::string& result : op.outputs["Out"]) {
      if (const auto name = renamed.find(result); name != renamed.end()) result = name->second;
    }
  }
  return names;
}

absl::StatusOr<std::vector<Var>> TryGradients(ProgramBuilder& builder,
                                              const std::vector<Var>& targets,
                                              const std::vector<Var>& inputs,
                                              const GradientOptions& options,
                                              SourceLocation where) {
  BlockWriter writer(builder);
  Program& program = writer.program();
  LODE_RETURN_IF_ERROR(builder.status());
  LODE_REQUIRE(writer.block() == 0,
               "they were asked for inside a loop or a branch; ask for them afterwards");
  LODE_ASSIGN_OR_RETURN(const VariableNames target_names, NamesOf(writer, targets));
  LODE_ASSIGN_OR_RETURN(const VariableNames input_names, NamesOf(writer, inputs));
  VariableNames stopped;
  for (const Var& var : options.stop) stopped.insert(var.name());
  VariableNames declared;
  for (const Block& block : program.blocks) {
    for (const auto& [name, var] : block.vars) declared.insert(name);
  }
  const size_t first_op = program.blocks[0].ops.size();
  LODE_ASSIGN_OR_RETURN(internal::ForwardPass pass,
                        internal::ReadForwardPass(builder, input_names, target_names, stopped));

  internal::ReverseSweep::Job job = {
      builder, pass, where, {}, WatchPositions(program, pass, input_names)};
  internal::Tape tape(builder, pass, 0, nullptr, 0, job.recordings);
  internal::ReverseSweep sweep(job, tape);
  LODE_RETURN_IF_ERROR(SeedTargets(sweep, targets, options.target_gradients, pass, stopped));
  sweep.Run();
  LODE_RETURN_IF_ERROR(builder.status());

  VariableNames results = NameGradients(writer, job.found);
  internal::CommitBackwardPass(program, std::move(pass), std::move(job.recordings), first_op,
                               std::move(results), declared);
  std::vector<Var> gradients;
  gradients.reserve(inputs.size());
  for (const Var& input : inputs) gradients.push_back(job.found[input.name()]);
  return gradients;
}

}  // namespace

std::vector<Var> Gradients(const std::vector<Var>& targets, const std::vector<Var>& inputs,
                           const GradientOptions& options, SourceLocation where) {
  ProgramBuilder* builder = targets.empty() ? nullptr : targets[0].builder();
  if (builder == nullptr) return std::vector<Var>(inputs.size());
  absl::StatusOr<std::vector<Var>> gradients =
      TryGradients(*builder, targets, inputs, options, where);
  if (gradients.ok()) return *std::move(gradients);
  return {inputs.size(), builder->Fail(InContext(gradients.status(), "gradients"), where)};
}

std::vector<ParameterGradient> AppendBackward(const Var& loss, const BackwardOptions& options,
                                              SourceLocation where) {
  ProgramBuilder* builder = loss.builder();
  if (builder == nullptr) return {};
  if (!Compatible(loss.shape().numel(), 1)) {
    builder->Fail(Invalid("the loss '", loss.name(), "' is ", loss.desc(),
                          ", but must be one number; take its mean"),
                  where);
  }
  BlockWriter(*builder).BeginTraining(loss);
  std::vector<Var> parameters = options.parameters;
  if (parameters.empty()) {
    for (const VarDesc* var : builder->program().Weights()) {
      if (var->is_parameter && IsFloating(var->dtype))
        parameters.push_back(builder->Find(var->name));
    }
  }
  std::ranges::sort(parameters, {}, &Var::name);
  const auto same = [](const Var& a, const Var& b) { return a.name() == b.name(); };
  parameters.erase(std::unique(parameters.begin(), parameters.end(), same), parameters.end());
  const std::vector<Var> gradients = Gradients({loss}, parameters, {.stop = options.stop}, where);
  std::vector<ParameterGradient> pairs;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (gradients[i].valid()) pairs.push_back({parameters[i], gradients[i]});
  }
  return pairs;
}

}  // namespace lode
