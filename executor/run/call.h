// Carries out a routine's steps.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "executor/compile/routine.h"
#include "executor/options.h"
#include "executor/run/gpu_queues.h"
#include "executor/run/workspace.h"
#include "executor/scope.h"
#include "framework/op/call.h"
#include "framework/op/control.h"

namespace lode::internal {

// All that changes during a call. It serves one call at a time: Feed, Start, Finish, Reset.
class Call final : private Control {
 public:
  explicit Call(const Routine& routine);

  // `index` counts the graph's feeds. The tensor is on the host.
  void Feed(int index, const Tensor& tensor);
  // Runs the steps up to the last that gives a GPU work, or all of them if there is none.
  absl::Status Start(const Scope& scope, RunOptions options);
  // Runs the rest, and fills in the fetches and then the writes to the scope.
  absl::Status Finish(absl::Span<Tensor> results);
  // Makes ready for the next call, however far this one got.
  void Reset();

 private:
  struct BoundLaunch {
    OperandTable operands;
    BoundAttrs attrs;
    OpCall call;
    std::vector<int> checked;    // The output slots that have a buffer of their own,
    std::vector<int> allocated;  // and those of them that get memory just before the kernel.
    std::unique_ptr<Call> body;
  };

  absl::Status RunUntil(int end);
  absl::Status RunStep(const Step& step);
  absl::Status Begin(int segment);
  absl::Status Infer(const Launch& launch, BoundLaunch& bound);
  absl::Status RunOnHost(const Launch& launch, BoundLaunch& bound);

  absl::StatusOr<Tensor> Hold(const Operand& input) override;
  void Give(Operand& output, const Tensor& tensor) override;
  absl::Status RunBody(absl::Span<Tensor> values) override;

  const Routine& routine_;
  const Schedule& schedule_;
  std::shared_ptr<const PreparedWeights> weights_;
  Workspace workspace_;
  Scratch scratch_;
  std::vector<BoundLaunch> launches_;
  std::unique_ptr<GpuQueues> queues_;  // Goes first, as it waits for work on the memory above.

  const Scope* scope_ = nullptr;
  RunOptions options_;
  int next_step_ = 0;
};

}  // namespace lode::internal
