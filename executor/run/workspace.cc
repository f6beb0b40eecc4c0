#include "executor/run/workspace.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "framework/base/parallel.h"
#include "framework/base/sanitizers.h"
#include "framework/base/status.h"
#include "framework/device/memory_use.h"
#include "framework/op/call.h"

namespace lode::internal {
namespace {

using Storage = Buffer::Storage;

// One core copies more slowly than the bus to a GPU does.
void CopyInParallel(std::byte* to, const void* from, size_t bytes) {
  ParallelRanges(static_cast<int64_t>(bytes), /*cost_per_item=*/1, [&](int64_t begin, int64_t end) {
    std::memcpy(to + begin, static_cast<const std::byte*>(from) + begin, end - begin);
  });
}

}  // namespace

Workspace::Workspace(const Schedule& schedule)
    : schedule_(schedule),
      operands_(schedule.slots.size()),
      layout_(schedule, operands_),
      blocks_(schedule.buffers.size()),
      borrowed_(schedule.buffers.size()) {
  std::vector<bool> prepared(operands_.size());
  for (const int slot : schedule.prepared) prepared[slot] = true;
  for (int slot = 0; slot < std::ssize(operands_); ++slot) {
    if (!prepared[slot]) per_call_slots_.push_back(slot);
  }
}

void Workspace::Give(int slot, const Tensor& tensor) {
  blocks_[schedule_.slots[slot].buffer].memory = tensor.memory();
  operands_[slot].View(tensor);
}

void Workspace::Give(int slot, const PreparedWeights::Weight& weight) {
  Give(slot, weight.tensor);
  borrowed_[schedule_.slots[slot].buffer] = weight.borrowed;
}

absl::StatusOr<Tensor> Workspace::Hold(int slot) const {
  const Operand& type = operands_[schedule_.slots[slot].home];
  const Storage storage = schedule_.BufferOf(slot).storage;
  if (storage == Storage::kGiven || storage == Storage::kFresh) {
    const int buffer = schedule_.slots[slot].buffer;
    return Tensor::FromMemory(
        type.dtype, type.shape,
        borrowed_[buffer] != nullptr ? *borrowed_[buffer] : blocks_[buffer].memory, type.lod);
  }
  return Tensor::FromBytes(type.dtype, type.shape, operands_[slot].data, type.byte_size(),
                           type.lod);
}

absl::Status Workspace::LayOut(int index) {
  layout_.Update(index, [&](int buffer) {
    const Buffer& source = schedule_.buffers[buffer];
    return source.storage == Storage::kGiven && source.last_step == Buffer::kForever &&
           blocks_[buffer].memory.place == CUDAPinnedPlace();
  });
  const Segment& segment = schedule_.segments[index];
  for (const auto& [place, bytes] : layout_.arenas(index)) {
    Block& arena = arenas_[place];
    if (place.is_gpu() && bytes > arena.capacity && index > 0) outgrown_.push_back(arena.memory);
    LODE_RETURN_IF_ERROR(Reserve(arena, place, bytes, /*is_arena=*/true));
    for (const int member : segment.arena_buffers) {
      const Buffer& buffer = schedule_.buffers[member];
      if (buffer.place != place) continue;
      operands_[buffer.slot].data = arena.memory.bytes.get() + layout_.buffer(member).offset;
    }
  }
  for (const int block : segment.blocks) {
    const Buffer& buffer = schedule_.buffers[block];
    LODE_RETURN_IF_ERROR(Reserve(blocks_[block], buffer.place, layout_.buffer(block).bytes));
    if (buffer.slot >= 0) operands_[buffer.slot].data = BlockData(block);
  }
  const auto point_into_pack = [&](int slot) {
    const int packed = schedule_.slots[slot].buffer;
    const Layout::Site& site = layout_.buffer(packed);
    operands_[schedule_.buffers[packed].slot].data = BlockData(site.block) + site.offset;
  };
  for (const int pack : segment.packs) {
    for (const Pack::Member& member : schedule_.packs[pack].members) {
      point_into_pack(member.to);
      if (member.written_in_place) point_into_pack(member.from);
    }
  }
  return absl::OkStatus();
}

absl::Status Workspace::Allocate(int slot) {
  const Buffer& buffer = schedule_.BufferOf(slot);
  Block& block = blocks_[schedule_.slots[slot].buffer];
  if (buffer.recycled && block.memory.bytes == nullptr) {
    LODE_ASSIGN_OR_RETURN(block, spares_.Take(operands_[slot].byte_size()));
  }
  LODE_RETURN_IF_ERROR(Reserve(block, buffer.place, operands_[slot].byte_size()));
  operands_[slot].data = block.memory.bytes.get();
  return absl::OkStatus();
}

void Workspace::TryToOverwrite(int old_slot, int new_slot, bool scope_is_free) {
  const size_t bytes = operands_[new_slot].byte_size();
  if (bytes != operands_[old_slot].byte_size()) return;
  const int old = schedule_.slots[old_slot].buffer;
  Block& block = blocks_[schedule_.slots[new_slot].buffer];
  if (schedule_.buffers[old].storage == Storage::kFresh) {
    block = blocks_[old];
  } else if (const Memory* variable = borrowed_[old]; variable != nullptr && scope_is_free &&
                                                      HasHolders(variable->bytes, 1) &&
                                                      IsOwnMemory(*variable)) {
    block = {*variable, bytes};
  }
}

void Workspace::Release(int buffer) {
  Block block = std::exchange(blocks_[buffer], {});
  if (schedule_.buffers[buffer].recycled && HasHolders(block.memory.bytes, 1)) {
    spares_.Keep(std::move(block));
  }
}

absl::Status Workspace::Reserve(Block& block, Place place, size_t bytes, bool is_arena) {
  if (block.memory.bytes != nullptr && bytes <= block.capacity) return absl::OkStatus();
  // Pinned and device memory are slow to get, so sizes that creep up should not ask every time.
  if (place != CPUPlace() && block.capacity > 0) bytes += bytes / 8;
  block = {};
  LODE_ASSIGN_OR_RETURN(block.memory, place == CUDAPinnedPlace()
                                          ? AllocatePinnedOrPlain(bytes, WhenPoolIsFull::kFallBack)
                                      : place == CPUPlace() && is_arena
                                          ? AllocateWorkingMemory(bytes)
                                          : lode::Allocate(place, bytes));
  block.capacity = bytes;
  return absl::OkStatus();
}

void Workspace::Stage(const Pack& pack) const {
  std::byte* block = BlockData(pack.host_block);
  for (const int index : pack.lods) {
    if (layout_.lod(index).skipped) continue;
    const LoD& lod = operands_[schedule_.lods[index]].lod;
    auto* offsets = reinterpret_cast<int64_t*>(block + layout_.lod(index).offset);
    for (int level = 0; level < lod.levels(); ++level) {
      offsets = std::copy(lod[level].begin(), lod[level].end(), offsets);
    }
  }
  for (const Pack::Member& member : pack.members) {
    const Layout::Site& site = layout_.buffer(schedule_.slots[member.to].buffer);
    if (member.written_in_place || site.skipped) continue;
    CopyInParallel(block + site.offset, operands_[member.from].data, site.bytes);
  }
}

void Workspace::PoisonAllBut(const OpDef& def, const OpCall& call) {
  const Block& arena = arenas_[CPUPlace()];
  const std::byte* start = arena.memory.bytes.get();
  Poison(start, arena.capacity);
  for (const Operand* operand :
       OutputList(call.operands, AllOutputs(def, call).end() - call.operands)) {
    const auto* data = operand->as<std::byte>();
    if (data >= start && data < start + arena.capacity) {
      Unpoison(data, std::min<size_t>(operand->byte_size(), start + arena.capacity - data));
    }
  }
}

void Workspace::UnpoisonArena() {
  const Block& arena = arenas_[CPUPlace()];
  Unpoison(arena.memory.bytes.get(), arena.capacity);
}

void Workspace::EndCall() {
  for (const int slot : per_call_slots_) {
    // An op may reuse the storage of its offsets only if nothing else holds them.
    if (!operands_[slot].lod.empty()) operands_[slot].lod = {};
    const int buffer = schedule_.slots[slot].buffer;
    const Buffer& owner = schedule_.buffers[buffer];
    if (owner.slot == slot &&
        (owner.storage == Storage::kGiven || owner.storage == Storage::kFresh)) {
      blocks_[buffer] = {};
    }
  }
  outgrown_.clear();
}

}  // namespace lode::internal
