// The memory of one call, kept for the next.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/compile/schedule.h"
#include "executor/run/layout.h"
#include "executor/run/spare_blocks.h"
#include "executor/run/weight_cache.h"
#include "framework/tensor/tensor.h"

namespace lode::internal {

class Workspace {
 public:
  explicit Workspace(const Schedule& schedule);

  Operand& operand(int slot) { return operands_[slot]; }
  int SlotOf(const Operand& operand) const { return static_cast<int>(&operand - operands_.data()); }
  const Layout& layout() const { return layout_; }
  std::byte* BlockData(int buffer) const { return blocks_[buffer].memory.bytes.get(); }

  // Makes a tensor the value of a slot whose buffer is given.
  void Give(int slot, const Tensor& tensor);
  void Give(int slot, const PreparedWeights::Weight& weight);
  // A slot's value as a tensor that outlives the call. On a GPU it must be given or fresh.
  absl::StatusOr<Tensor> Hold(int slot) const;

  // Finds memory for a segment that has been inferred, and points its operands at that.
  absl::Status LayOut(int segment);
  // Allocates a slot that LayOut leaves out: a fresh one, or the output of an early launch.
  absl::Status Allocate(int slot);
  // Gives a new value the old one's bytes, if those are the same size and have no other holder.
  // `scope_is_free` says that no other call may be reading the scope's.
  void TryToOverwrite(int old_slot, int new_slot, bool scope_is_free);
  void Release(int buffer);

  // Copies into a pack's pinned block what no kernel has written there.
  void Stage(const Pack& pack) const;

  // For AddressSanitizer: makes it an error to touch the host's arena outside a kernel's operands.
  void PoisonAllBut(const OpDef& def, const OpCall& call);
  void UnpoisonArena();

  // Lets go of all that belongs to the caller. No stream may still be working.
  void EndCall();

 private:
  using Block = MemoryBlock;

  absl::Status Reserve(Block& block, Place place, size_t bytes, bool is_arena = false);

  const Schedule& schedule_;
  std::vector<Operand> operands_;  // By slot.
  Layout layout_;
  std::vector<Block> blocks_;            // By buffer.
  std::vector<const Memory*> borrowed_;  // By buffer: a variable's, in place of a block.
  std::map<Place, Block> arenas_;
  SpareBlocks spares_;
  std::vector<Memory> outgrown_;     // GPU arenas that queued kernels may still be using.
  std::vector<int> per_call_slots_;  // All but the prepared ones.
};

}  // namespace lode::internal
