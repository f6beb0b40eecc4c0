// The memory of one run, kept for the next.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/compile/schedule.h"
#include "executor/run/layout.h"
#include "executor/run/spare_allocations.h"
#include "executor/run/weight_cache.h"
#include "framework/tensor/tensor.h"

namespace lode::internal {

class Workspace {
 public:
  explicit Workspace(const Schedule& schedule);

  Operand& operand(PlacedId placed) { return operands_[placed]; }
  PlacedId IdOf(const Operand& operand) const {
    return PlacedId(static_cast<int>(&operand - operands_.data()));
  }
  const Layout& layout() const { return layout_; }
  std::byte* DataOf(BufferId buffer) const { return allocations_[buffer].memory.bytes.get(); }

  // Makes a tensor the contents of a placed value whose buffer is given.
  void Give(PlacedId placed, const Tensor& tensor);
  void Give(PlacedId placed, const PreparedWeights::Weight& weight);
  // Follows Give. If the tensor is on a GPU, keeps it for the kernels there, and downloads it only
  // if another place reads it.
  absl::Status Accept(PlacedId placed);
  // Also offers a copy on a GPU of a tensor that was given on the host.
  void GiveCopy(PlacedId placed, const Tensor& on_gpu) {
    resident_[schedule_.values[placed].buffer] = on_gpu.memory();
  }
  // The contents, as a tensor that outlives the run. No queued work may still be writing them.
  absl::StatusOr<Tensor> Hold(PlacedId placed) const;

  // Finds memory for a segment that has been inferred, and points its operands at that.
  absl::Status LayOut(int segment);
  // Allocates a placed value that LayOut leaves out: a fresh one, or the output of an early launch.
  absl::Status Allocate(PlacedId placed);
  // Gives a new value the old one's bytes, if those are the same size and have no other holder.
  // `scope_is_free` says that no other run may be reading the scope's.
  void TryToOverwrite(PlacedId old_value, PlacedId new_value, bool scope_is_free);
  // The memory of the scope's variable that a placed value is, if nothing else holds that.
  const Memory* SoleVariable(PlacedId placed) const;
  // Makes `memory` that of a fresh value which has no bytes of its own, such as a keyed table.
  void Adopt(PlacedId placed, const Memory& memory) {
    allocations_[schedule_.values[placed].buffer] = {memory, 0};
  }
  // As TryToOverwrite, for a launch that `reuses_input`. A concat that only appends takes memory
  // with room for its result, and otherwise gets room to grow.
  void TryToReuse(const Launch& launch);
  // `queued` says that work on a GPU may still be using the buffer.
  void Release(BufferId buffer, bool queued);

  // Copies into a transfer's pinned buffer what no kernel has written there.
  void Stage(const Transfer& transfer) const;

  // For AddressSanitizer: makes it an error to touch the host's arena outside a kernel's operands.
  void PoisonAllBut(const OpDef& def, const OpCall& call);
  void UnpoisonArena();

  // Lets go of all that belongs to the caller. No stream may still be working.
  void EndRun();

 private:
  absl::Status Reserve(Allocation& allocation, Place place, size_t bytes, bool is_arena = false);

  const Schedule& schedule_;
  Table<PlacedValue, Operand> operands_;
  Layout layout_;
  Table<Buffer, Allocation> allocations_;
  Table<Buffer, const Memory*> borrowed_;  // A variable's memory, in place of an allocation.
  std::map<Place, Allocation> arenas_;
  SpareAllocations spares_;
  std::map<BufferId, Memory> resident_;   // The given tensors that are on a GPU.
  std::vector<Memory> retired_;           // GPU memory that queued work may still be using.
  std::vector<PlacedId> per_run_values_;  // All but the prepared ones.
};

}  // namespace lode::internal
