#include "ops/transforms/gradients/reverse_sweep.h"

#include <algorithm>
#include <list>
#include <set>

#include "framework/base/status.h"
#include "framework/op/attrs.h"
#include "framework/op/registry.h"
#include "framework/op/signature.h"
#include "ops/autodiff/gradients.h"
#include "ops/layers/control_flow.h"
#include "ops/ops.h"

namespace lode::internal {
namespace {

bool IsArray(const Var& var) { return var.desc().kind == VarKind::kTensorArray; }

void DifferentiateCall(const GradientCall& call) {
  const OpDef& def = call.def;
  if (def.differentiate != nullptr) return def.differentiate(call);
  if (def.backward != nullptr) return call.AppendBackwardOp();
  if (!def.traits.view) return call.Refuse("in Lode");
  const ForwardInput& input = call.inputs[0][0];
  const Var gradient = call.outputs[0][0].grad();
  input.Give(def.type == "assign" ? gradient : ops::ReshapeLike(gradient, input, call.where));
}

}  // namespace

void ReverseSweep::Run() {
  const std::vector<OpDesc>& ops = job_.pass.ops[tape_.block()];
  for (int i = static_cast<int>(ops.size()) - 1; i >= 0 && job_.builder.status().ok(); --i) {
    FinishWatched(i + 1);
    const auto writes = UsageOf(ops[i], job_.pass.usage).writes;
    const bool reached = std::ranges::any_of(writes, [&](auto& name) { return HasGradient(name); });
    const std::optional<int64_t> body = SubBlockOf(ops[i]);
    // The guard of a loop is not for its bookkeeping, which is the host's.
    const DeviceGuard guard(job_.builder, std::string(body ? "" : ops[i].device()), job_.where);
    if (!reached) continue;
    if (body) {
      DifferentiateBlock(*body, i);
    } else {
      Differentiate(ops[i], i);
    }
  }
  FinishWatched(0);
}

bool ReverseSweep::HasGradient(const std::string& name) const {
  const auto sum = sums_.find(name);
  return sum != sums_.end() && (!sum->second.terms.empty() || sum->second.carried.valid());
}

void ReverseSweep::FinishWatched(int position) {
  if (tape_.block() != 0) return;
  const auto [begin, end] = job_.watched.equal_range(position);
  for (auto watched = begin; watched != end; ++watched) {
    const std::string& name = watched->second;
    if (!HasGradient(name)) continue;
    const DeviceGuard guard(job_.builder, sums_[name].device, job_.where);
    const Var gradient = Take(name, position);
    Seed(name, gradient);
    job_.found[name] = ops::ReshapeLike(gradient, tape_.ValueAt(name, position), job_.where);
  }
}

Var ReverseSweep::Take(const std::string& name, int position) {
  if (!HasGradient(name)) return {};
  Sum sum = std::move(sums_.extract(name).mapped());
  if (sum.carried.valid()) {
    const DeviceGuard on_host(job_.builder, "");
    sum.terms.push_back(
        ops::SettleGradient(sum.carried, tape_.ValueAt(name, position), job_.where));
  }
  return sum.terms.size() == 1 ? sum.terms[0] : ops::Sum(sum.terms, job_.where);
}

Var ReverseSweep::TakeCarried(const std::string& name) {
  Sum sum = std::exchange(sums_[name], {});
  if (sum.terms.empty() && sum.carried.valid()) return sum.carried;
  if (sum.carried.valid()) sum.terms.push_back(sum.carried);
  const DeviceGuard on_host(job_.builder, "");
  if (!sum.terms.empty()) return ops::CarryGradient(sum.terms, job_.where);
  return ops::FillConstant(job_.builder, {0}, {.dtype = job_.builder.Find(name).dtype()});
}

void ReverseSweep::Differentiate(const OpDesc& op, int position) {
  ProgramBuilder& builder = job_.builder;
  const OpDef& def = *FindOp(op.type);
  const auto attrs = BindAttrs(def, op.attrs);
  auto input_names = InputNames(def, op);
  if (!attrs.ok() || !input_names.ok()) {
    builder.Fail(InContext(attrs.ok() ? input_names.status() : attrs.status(), op.type),
                 job_.where);
    return;
  }
  GradientCall call = {builder, def, op, attrs->get(), {}, {}, job_.where};
  for (const SlotDef& slot : def.outputs) {
    std::vector<ForwardOutput>& outputs = call.outputs.emplace_back();
    if (const auto named = op.outputs.find(slot.name); named != op.outputs.end()) {
      for (const std::string& name : named->second) {
        if (WrittenOutput(def, op, slot.name) < 0) continue;
        const Var value = tape_.ValueAt(name, position + 1);
        if (slot.updates >= 0) {  // The update is not differentiated; it only ends a value's life.
          sums_.erase(name);
        } else if (IsArray(value) && def.InputIndex("Array") >= 0) {
          (*input_names)[def.InputIndex("Array")] = {name};
        }
        outputs.emplace_back(value, IsArray(value) ? TakeCarried(name) : Take(name, position + 1));
      }
    }
    if (outputs.empty() && !slot.list) outputs.emplace_back();
  }

  using Terms = std::vector<ForwardInput::Term>;
  std::list<std::pair<std::string, Terms>> given;
  for (size_t i = 0; i < def.inputs.size(); ++i) {
    const SlotDef& slot = def.inputs[i];
    std::vector<ForwardInput>& inputs = call.inputs.emplace_back();
    for (const std::string& name : (*input_names)[i]) {
      const bool wanted = job_.pass.active.contains(name) && !slot.shape_only && slot.attr < 0;
      inputs.emplace_back(tape_.ValueAt(name, position),
                          wanted ? &given.emplace_back(name, Terms()).second : nullptr);
    }
    if (inputs.empty() && !slot.list) inputs.emplace_back();
  }
  const auto reached = [](auto& slot) {
    return std::ranges::any_of(slot, &ForwardOutput::reached);
  };
  if (given.empty() || def.traits.flat || std::ranges::none_of(call.outputs, reached)) return;
  DifferentiateCall(call);

  for (const auto& [name, terms] : given) {
    for (const ForwardInput::Term& term : terms) Add(name, term);
    sums_[name].device = op.device();
  }
}

void ReverseSweep::Add(const std::string& name, const ForwardInput::Term& term) {
  const bool is_array = IsArray(job_.builder.Find(name));
  Sum& sum = sums_[name];
  if (!is_array && !term.carried) return sum.terms.push_back(term.gradient);
  sum.carried = !sum.carried.valid() ? term.gradient
                : is_array           ? ops::AddArrayGradients(sum.carried, term.gradient)
                                     : ops::CarryGradient({sum.carried, term.gradient});
}

// A branch is a loop that ran once or not at all.
void ReverseSweep::DifferentiateBlock(int block, int position) {
  ProgramBuilder& builder = job_.builder;
  const BlockUsage& usage = job_.pass.usage[block];
  std::vector<std::string> names;
  Vars gradients;
  VariableNames used = usage.writes;
  usage.AddReadsTo(used);
  for (const std::string& name : used) {
    if (!job_.pass.active.contains(name)) continue;
    names.push_back(name);
    gradients.push_back(TakeCarried(name));
  }
  Tape tape(builder, job_.pass, block, &tape_, position, job_.recordings);
  const Var earlier_visits = tape_.Record(tape.visits(), position);
  const auto one_visit = [&](Vars carried) {
    Overwrite(tape.visits(), ops::Increment(tape.visits(), {.step = -1}));
    ReverseSweep body(job_, tape);
    for (size_t i = 0; i < names.size(); ++i) body.sums_[names[i]].carried = carried[i];
    body.Run();
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string& device = body.sums_[names[i]].device;
      if (!device.empty()) sums_[names[i]].device = device;
      carried[i] = body.TakeCarried(names[i]);
    }
    return carried;
  };
  gradients = While([&](const Vars&) { return ops::GreaterThan(tape.visits(), earlier_visits); },
                    one_visit, gradients, job_.where);
  for (size_t i = 0; i < names.size(); ++i) sums_[names[i]].carried = gradients[i];
}

}  // namespace lode::internal
