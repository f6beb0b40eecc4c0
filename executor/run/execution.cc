#include "executor/run/execution.h"

#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "framework/base/sanitizers.h"
#include "framework/base/status.h"
#include "framework/device/host_scratch.h"
#include "framework/table/growing_table.h"

namespace lode::internal {

Execution::Execution(const Routine& routine, Execution* parent)
    : routine_(routine),
      schedule_(routine.schedule()),
      context_(parent != nullptr ? parent->context_ : own_context_),
      workspace_(schedule_),
      scratch_(MakeHostScratch()),
      launches_(schedule_.launches.size()),
      streams_(parent != nullptr ? parent->streams_ : own_streams_) {
  for (const LaunchId i : schedule_.launches.ids()) {
    const Launch& launch = schedule_.launches[i];
    const Node& node = *launch.node;
    BoundLaunch& bound = launches_[i];
    for (const std::vector<PlacedId>& ids : launch.inputs) {
      for (const PlacedId placed : ids) bound.operands.Add(&workspace_.operand(placed));
      bound.operands.EndSlot();
    }
    bound.operands.EndInputs();
    for (const std::vector<PlacedId>& ids : launch.outputs) {
      for (const PlacedId placed : ids) {
        bound.operands.Add(&workspace_.operand(placed));
        const Buffer& buffer = schedule_.BufferOf(placed);
        if (buffer.owner != placed || node.def->traits.control) continue;
        bound.checked.push_back(placed);
        if (launch.early || buffer.storage == Buffer::Storage::kFresh) {
          bound.allocated.push_back(placed);
        }
      }
      bound.operands.EndSlot();
    }
    // Inference writes the attributes that tensors give, so each run needs its own.
    bound.attrs = node.has_run_time_attrs() ? *BindAttrs(*node.def, node.attrs) : node.bound_attrs;
    bound.call = bound.operands.Call(bound.attrs.get(), &scratch_);
    if (const int room = node.def->InputIndex(kRoomSlot);
        room >= 0 && node.def->outputs[0].updates == 0 && !launch.early &&
        schedule_.BufferOf(launch.outputs[0][0]).storage == Buffer::Storage::kFresh) {
      bound.room = &bound.call.required(room);
    }
  }
}

absl::Status Execution::Feed(int index, const Tensor& tensor) {
  const PlacedId feed = schedule_.feeds[index];
  if (!feed) return absl::OkStatus();
  workspace_.Give(feed, tensor);
  return tensor.place().is_gpu() ? workspace_.Accept(feed) : absl::OkStatus();
}

absl::Status Execution::Start() {
  if (!schedule_.events.empty() && queues_ == nullptr) {
    LODE_ASSIGN_OR_RETURN(queues_, GpuQueues::Open(schedule_, streams_));
  }
  if (weights_ == nullptr || !weights_->Suit(*context_.scope)) {
    Profile* profile = context_.options.profile;
    LODE_RETURN_IF_ERROR(profile == nullptr ? BindWeights() : ProfileBindWeights(*profile));
  }
  return RunUntil(queues_ != nullptr ? schedule_.first_closing_step : schedule_.lock_step);
}

absl::Status Execution::BindWeights() {
  LODE_ASSIGN_OR_RETURN(weights_, routine_.PrepareWeights(context_));
  for (size_t i = 0; i < schedule_.prepared.size(); ++i) {
    workspace_.Give(schedule_.prepared[i], weights_->weights[i]);
  }
  return absl::OkStatus();
}

absl::Status Execution::Finish(absl::Span<Tensor> results) {
  LODE_RETURN_IF_ERROR(RunUntil(schedule_.lock_step));
  return Collect(results, /*late=*/false);
}

absl::Status Execution::WriteScope(ScopeState& scope, absl::Span<Tensor> results) {
  // should_stop may run any code, so it is never called with the lock held.
  LODE_RETURN_IF_ERROR(context_.CheckGoesOn());
  ScopeState::Writer writer(scope);
  const auto& writes = routine_.graph().scope_writes();
  for (const auto& [name, value] : writes) {
    if (!writer.ChangedSince(*context_.scope, name)) continue;
    return Error(absl::StatusCode::kAborted, "'", name,
                 "' was changed while this step ran, so the step was not applied; run it again");
  }
  context_.options = {.profile = context_.options.profile};
  LODE_RETURN_IF_ERROR(PlaceUpdates(writer.IsOnlyReader(context_.scope)));

  const ScopedBudget unlimited(nullptr);
  absl::Status status = RunUntil(std::ssize(schedule_.steps));
  if (status.ok()) status = Collect(results, /*late=*/true);
  if (!status.ok()) streams_.Drain();
  context_.scope = nullptr;
  if (!status.ok()) {
    for (const auto& [name, value] : writes) writer.MarkChanged(name);
    return Error(status.code(), status.message(),
                 "; the scope may hold part of this run's updates");
  }
  Tensor* next = results.end() - writes.size();
  for (const auto& [name, value] : writes) writer.Set(name, std::move(*next++));
  return status;
}

// Finds all their memory before the first of them runs, since that can fail.
absl::Status Execution::PlaceUpdates(bool scope_is_free) {
  for (const Step& step : absl::MakeConstSpan(schedule_.steps).subspan(schedule_.lock_step)) {
    if (step.kind != Step::Kind::kLaunch) continue;
    LODE_RETURN_IF_ERROR(
        PlaceTable(schedule_.launches[step.launch()], launches_[step.launch()], scope_is_free));
    for (const PlacedId placed : launches_[step.launch()].allocated) {
      if (const PlacedId old = schedule_.values[placed].overwrites; old) {
        workspace_.TryToOverwrite(old, placed, scope_is_free);
      }
      LODE_RETURN_IF_ERROR(
          schedule_.launches[step.launch()].node->Explain(workspace_.Allocate(placed)));
    }
  }
  return absl::OkStatus();
}

absl::Status Execution::Collect(absl::Span<Tensor> results, bool late) {
  for (size_t i = 0; i < schedule_.results.size(); ++i) {
    if (schedule_.values[schedule_.results[i]].late != late) continue;
    LODE_ASSIGN_OR_RETURN(results[i], workspace_.Hold(schedule_.results[i]));
    if (results[i].place().is_gpu() && !schedule_.may_stay[i]) {
      LODE_ASSIGN_OR_RETURN(results[i], results[i].To(CPUPlace()));
    }
  }
  return absl::OkStatus();
}

void Execution::Reset() {
  if (queues_ != nullptr && next_step_ < std::ssize(schedule_.steps)) streams_.Drain();
  if (&streams_ == &own_streams_) streams_.EndRun();
  workspace_.EndRun();
  scratch_.DropOutgrown();
  if (&context_ == &own_context_) own_context_ = {};
  next_step_ = 0;
}

absl::Status Execution::RunUntil(int end) try {
  const bool may_stop = context_.may_stop();
  Profile* const profile = context_.options.profile;
  for (; next_step_ < end; ++next_step_) {
    const Step& step = schedule_.steps[next_step_];
    if (may_stop) LODE_RETURN_IF_ERROR(context_.CheckGoesOn());
    LODE_RETURN_IF_ERROR(profile == nullptr ? RunStep(step) : ProfileStep(step, *profile));
    for (const BufferId buffer : step.releases)
      workspace_.Release(buffer, /*queued=*/step.stream.lane != Lane::kHost);
  }
  return absl::OkStatus();
} catch (const std::bad_alloc& thrown) {
  const absl::Status error = OutOfWorkingSpace(thrown);
  const Step& step = schedule_.steps[next_step_];
  return step.kind == Step::Kind::kLaunch ? schedule_.launches[step.launch()].node->Explain(error)
                                          : error;
}

absl::Status Execution::RunStep(const Step& step) {
  switch (step.kind) {
    case Step::Kind::kBegin:
      return Begin(step.segment());
    case Step::Kind::kLaunch: {
      const Launch& launch = schedule_.launches[step.launch()];
      if (launch.early || (launch.once && repeating_)) return absl::OkStatus();
      BoundLaunch& bound = launches_[step.launch()];
      const absl::Status status = step.stream.lane == Lane::kHost || launch.node->def->traits.view
                                      ? RunOnHost(launch, bound)
                                      : LaunchOnGpu(step, bound);
      return status.ok() ? status : launch.node->Explain(status);
    }
    case Step::Kind::kStage:
      workspace_.Stage(schedule_.transfers[step.transfer()]);
      return absl::OkStatus();
    case Step::Kind::kUpload:
      return queues_->Upload(step, workspace_);
    case Step::Kind::kDownload:
      return queues_->Download(step, workspace_);
    case Step::Kind::kRecord:
      return queues_->Record(step);
    case Step::Kind::kLock:  // WriteScope has taken it.
      return absl::OkStatus();
    case Step::Kind::kWait:
      break;
  }
  return queues_->Wait(step);
}

absl::Status Execution::Begin(int segment) {
  for (const LaunchId index : schedule_.segments[segment].launches) {
    const Launch& launch = schedule_.launches[index];
    const absl::Status status = Infer(launch, launches_[index]);
    if (!status.ok()) return launch.node->Explain(status);
  }
  return workspace_.LayOut(segment);
}

absl::Status Execution::Infer(const Launch& launch, BoundLaunch& bound) {
  for (const PlacedId placed : launch.copied_inputs) {
    const Operand& home = workspace_.operand(schedule_.values[placed].home);
    workspace_.operand(placed).dtype = home.dtype;
    workspace_.operand(placed).ShapeLike(home);
  }
  const OpDef& def = *launch.node->def;
  if (def.traits.control) return absl::OkStatus();
  scratch_.Reset();
  LODE_RETURN_IF_ERROR(InferOp(def, bound.call));
  for (const PlacedId placed : bound.checked) {
    const Operand& output = workspace_.operand(placed);
    LODE_RETURN_IF_ERROR(ByteSize(output.dtype, output.shape).status());
  }
  return launch.early ? RunOnHost(launch, bound) : absl::OkStatus();
}

absl::Status Execution::AllocateOutputs(const Launch& launch, const BoundLaunch& bound) {
  if (launch.reuses_input) workspace_.TryToReuse(launch);
  LODE_RETURN_IF_ERROR(PlaceTable(launch, bound, /*scope_is_free=*/false));
  for (const PlacedId placed : bound.allocated) LODE_RETURN_IF_ERROR(workspace_.Allocate(placed));
  return absl::OkStatus();
}

absl::Status Execution::LaunchOnGpu(const Step& step, const BoundLaunch& bound) {
  LODE_RETURN_IF_ERROR(AllocateOutputs(schedule_.launches[step.launch()], bound));
  return queues_->Launch(step, bound.call, workspace_);
}

absl::Status Execution::RunOnHost(const Launch& launch, BoundLaunch& bound) {
  const OpDef& def = *launch.node->def;
  if (def.traits.control) return RunControlOp(launch, bound);
  if (def.traits.view) {
    bound.call.required(bound.call.first_output).data = bound.call.required(0).data;
    return absl::OkStatus();
  }
  LODE_RETURN_IF_ERROR(AllocateOutputs(launch, bound));
  scratch_.Reset();
  if constexpr (kCanPoison) workspace_.PoisonAllBut(def, bound.call);
  const absl::Cleanup unpoison = [&] {
    if constexpr (kCanPoison) workspace_.UnpoisonArena();
  };
  return RunOnCpu(def, bound.call, /*tuned=*/routine_.optimized());
}

}  // namespace lode::internal
