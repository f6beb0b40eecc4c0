// The streams and scratch memory of one run, which its loops and branches share. They are kept for
// the next run.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "absl/status/statusor.h"
#include "executor/compile/schedule.h"
#include "framework/device/backend.h"

namespace lode::internal {

class GpuStreams {
 public:
  // Does nothing the second time.
  absl::Status Open(int gpu);
  Stream& operator[](StreamId id) { return *gpus_.at(id.gpu).streams[static_cast<int>(id.lane)]; }

  // One stream runs all of a GPU's kernels, so each may have the whole of its scratch memory.
  absl::Status Launch(int gpu, const GpuKernel& kernel, OpCall call, int tag);
  // Runs an op that has one list of inputs and one output, and waits for the result.
  absl::StatusOr<Tensor> RunNow(const OpDef& def, absl::Span<const Tensor> inputs,
                                const AttrMap& attrs, Place gpu);

  // Waits for all the work of a run that is given up, and forgets its faults.
  void Drain();
  // No stream may still be working.
  void EndRun();

 private:
  struct Gpu {
    Scratch scratch;
    std::array<std::unique_ptr<Stream>, 4> streams = {};  // By lane.
  };

  std::map<int, Gpu> gpus_;
};

}  // namespace lode::internal
