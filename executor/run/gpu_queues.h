// Carries out a schedule's steps on the GPUs, and keeps its events for the next run.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "executor/compile/schedule.h"
#include "executor/run/gpu_streams.h"
#include "executor/run/workspace.h"
#include "framework/device/backend.h"

namespace lode::internal {

class GpuQueues {
 public:
  static absl::StatusOr<std::unique_ptr<GpuQueues>> Open(const Schedule& schedule,
                                                         GpuStreams& streams);

  absl::Status Launch(const Step& step, OpCall call, Workspace& workspace);
  absl::Status Upload(const Step& step, Workspace& workspace);
  absl::Status Download(const Step& step, Workspace& workspace);
  absl::Status Record(const Step& step);
  // A wait of the host also reports what a finished kernel found wrong with its data.
  absl::Status Wait(const Step& step);

 private:
  GpuQueues(const Schedule& schedule, GpuStreams& streams)
      : schedule_(schedule), streams_(streams) {}

  const Schedule& schedule_;
  GpuStreams& streams_;
  Table<GpuEvent, std::unique_ptr<Event>> events_;
  Table<internal::Launch, const GpuKernel*> kernels_;
};

}  // namespace lode::internal
