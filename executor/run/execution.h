// Carries out a routine's steps.
#pragma once

#include <memory>
#include <vector>

#include <optional>
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "executor/compile/routine.h"
#include "executor/run/gpu_queues.h"
#include "executor/run/run_context.h"
#include "executor/run/workspace.h"
#include "framework/op/call.h"
#include "framework/op/control.h"

namespace lode::internal {

// All that changes during a run. It serves one run at a time: Feed, Start, Finish, perhaps
// WriteScope, and Reset.
class Execution final : private Control {
 public:
  // The execution of a body has its parent's context and streams.
  explicit Execution(const Routine& routine, Execution* parent = nullptr);

  RunContext& context() { return context_; }  // To be set before Start.

  // `index` counts the graph's feeds. The tensor may be on any place.
  absl::Status Feed(int index, const Tensor& tensor);
  // Runs the steps up to the last that gives a GPU work, or if there is none up to the lock.
  absl::Status Start();
  // Runs the rest up to the lock, and fills in those of Schedule::results that are ready.
  absl::Status Finish(absl::Span<Tensor> results);
  // Runs the final updates, fills in the other results, and moves the writes among them to `scope`.
  // Fails as Aborted, with nothing changed, if one of those variables has changed since Start.
  absl::Status WriteScope(ScopeState& scope, absl::Span<Tensor> results);
  // Makes ready for the next run, however far this one got.
  void Reset();

 private:
  struct BoundLaunch {
    OperandTable operands;
    BoundAttrs attrs;
    OpCall call;
    std::vector<PlacedId> checked;    // The output placed values that have a buffer of their own,
    std::vector<PlacedId> allocated;  // and those of them that get memory just before the kernel.
    const Operand* room = nullptr;    // Set if it updates a keyed table.
    std::unique_ptr<Execution> body;
    // While a loop runs: for each value that it only reads, and on two places, the copy on the GPU.
    std::vector<std::optional<Tensor>> gpu_copies;
  };

  absl::Status BindWeights();
  absl::Status PlaceUpdates(bool scope_is_free);
  // Gives the update of a keyed table that table or a copy of it, with room for the new keys.
  absl::Status PlaceTable(const Launch& launch, const BoundLaunch& bound, bool scope_is_free);
  absl::Status Collect(absl::Span<Tensor> results, bool late);
  absl::Status RunUntil(int end);
  absl::Status RunStep(const Step& step);
  absl::Status Begin(int segment);
  absl::Status Infer(const Launch& launch, BoundLaunch& bound);
  absl::Status AllocateOutputs(const Launch& launch, const BoundLaunch& bound);
  absl::Status LaunchOnGpu(const Step& step, const BoundLaunch& bound);
  absl::Status RunOnHost(const Launch& launch, BoundLaunch& bound);
  absl::Status RunControlOp(const Launch& launch, BoundLaunch& bound);
  absl::Status BeginBody(const Step& step, absl::Span<Tensor> values);

  absl::Status ProfileBindWeights(Profile& profile);
  // Waits for a GPU's step, in order to time it.
  absl::Status ProfileStep(const Step& step, Profile& profile);

  absl::StatusOr<Tensor> Hold(const Operand& input) override;
  void Give(Operand& output, const Tensor& tensor) override;
  absl::Status RunBody(absl::Span<Tensor> values) override;
  absl::StatusOr<Tensor> RunOnGpu(std::string_view type, absl::Span<const Tensor> inputs,
                                  const AttrMap& attrs, Place gpu) override;

  const Routine& routine_;
  const Schedule& schedule_;
  RunContext own_context_;
  RunContext& context_;
  std::shared_ptr<const PreparedWeights> weights_;
  Workspace workspace_;
  Scratch scratch_;
  Table<Launch, BoundLaunch> launches_;
  std::unique_ptr<GpuQueues> queues_;
  GpuStreams own_streams_;  // Is destroyed first, as it waits for work on the memory above.
  GpuStreams& streams_;

  int next_step_ = 0;
  bool repeating_ = false;  // It runs the body of a loop, and this is not the first iteration.
};

}  // namespace lode::internal
