// The streams and events of one run, kept for the next.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "absl/status/statusor.h"
#include "executor/compile/schedule.h"
#include "executor/run/workspace.h"
#include "framework/device/backend.h"

namespace lode::internal {

class GpuQueues {
 public:
  static absl::StatusOr<std::unique_ptr<GpuQueues>> Open(const Schedule& schedule);

  absl::Status Launch(const Step& step, OpCall call, Workspace& workspace);
  absl::Status Upload(const Step& step, Workspace& workspace);
  absl::Status Download(const Step& step, Workspace& workspace);
  absl::Status Record(const Step& step);
  // A wait of the host also reports what a finished kernel found wrong with its data.
  absl::Status Wait(const Step& step);
  absl::Status Synchronize(StreamId stream) { return StreamOf(stream).Synchronize(); }

  // Waits for all the work of a run that is given up, and forgets its faults.
  void Drain();
  // No stream may still be working.
  void EndRun();

 private:
  struct Gpu {
    explicit Gpu(Scratch::Allocator allocate) : scratch(std::move(allocate)) {}

    Scratch scratch;
    std::array<std::unique_ptr<Stream>, 4> streams;  // By lane.
  };

  explicit GpuQueues(const Schedule& schedule) : schedule_(schedule) {}
  Stream& StreamOf(StreamId id) { return *gpus_.at(id.gpu).streams[static_cast<int>(id.lane)]; }

  const Schedule& schedule_;
  Table<GpuEvent, std::unique_ptr<Event>> events_;
  Table<internal::Launch, const GpuKernel*> kernels_;
  std::map<int, Gpu> gpus_;
};

}  // namespace lode::internal
