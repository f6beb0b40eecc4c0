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

// Whether the elements of `part`, which differs from `whole` along one axis at most, come first in
// it.
bool StartsWith(const Shape& whole, const Shape& part) {
  for (int axis = 0; axis < whole.rank() && whole.rank() == part.rank(); ++axis) {
    if (whole[axis] != part[axis]) return whole.Product(0, axis) == 1;
  }
  return whole == part;
}

}  // namespace

Workspace::Workspace(const Schedule& schedule)
    : schedule_(schedule),
      operands_(schedule.values.size()),
      layout_(schedule, operands_),
      allocations_(schedule.buffers.size()),
      borrowed_(schedule.buffers.size()) {
  Table<PlacedValue, bool> prepared(operands_.size());
  for (const PlacedId placed : schedule.prepared) prepared[placed] = true;
  for (const PlacedId placed : schedule.values.ids()) {
    if (!prepared[placed]) per_run_values_.push_back(placed);
  }
}

void Workspace::Give(PlacedId placed, const Tensor& tensor) {
  allocations_[schedule_.values[placed].buffer].memory = tensor.memory();
  operands_[placed].View(tensor);
}

void Workspace::Give(PlacedId placed, const PreparedWeights::Weight& weight) {
  Give(placed, weight.tensor);
  borrowed_[schedule_.values[placed].buffer] = weight.borrowed;
}

absl::Status Workspace::Accept(PlacedId placed) {
  const BufferId id = schedule_.values[placed].buffer;
  if (allocations_[id].memory.place.is_host()) return absl::OkStatus();
  const Buffer& buffer = schedule_.buffers[id];
  LODE_ASSIGN_OR_RETURN(const Tensor tensor, Hold(placed));
  if (buffer.read_on_gpu == tensor.place()) {
    Memory& memory = resident_[id] = tensor.memory();
    // Kernels count on aligned operands, which a slice of another library's tensor need not be.
    if (reinterpret_cast<uintptr_t>(tensor.data()) % kMemoryAlignment != 0) {
      LODE_ASSIGN_OR_RETURN(memory, lode::Allocate(tensor.place(), tensor.byte_size()));
      LODE_RETURN_IF_ERROR(CopyBytes(memory.bytes.get(), memory.place, tensor.data(),
                                     tensor.place(), tensor.byte_size()));
    }
  }
  if (buffer.read_on_host || buffer.read_on_gpu.value_or(tensor.place()) != tensor.place()) {
    LODE_ASSIGN_OR_RETURN(const Tensor on_host, tensor.To(CPUPlace()));
    Give(placed, on_host);
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Workspace::Hold(PlacedId placed) const {
  const Operand& type = operands_[schedule_.values[placed].home];
  const BufferId id = schedule_.values[placed].buffer;
  const Buffer& buffer = schedule_.buffers[id];
  if (buffer.storage == Storage::kGiven || buffer.storage == Storage::kFresh ||
      layout_.buffer(id).resident) {
    return Tensor::FromMemory(type.dtype, type.shape,
                              borrowed_[id] != nullptr ? *borrowed_[id] : allocations_[id].memory,
                              type.lod);
  }
  const Place place = buffer.place.is_gpu() ? buffer.place : CPUPlace();
  LODE_ASSIGN_OR_RETURN(Tensor copy, Empty(type.shape, type.dtype, {place}));
  LODE_RETURN_IF_ERROR(copy.SetLoD(type.lod));
  LODE_RETURN_IF_ERROR(CopyBytes(copy.mutable_data(), place, operands_[placed].data, buffer.place,
                                 type.byte_size()));
  return copy;
}

absl::Status Workspace::LayOut(int index) {
  layout_.Update(index, [&](BufferId buffer, Place gpu) {
    if (const auto there = resident_.find(buffer);
        there != resident_.end() && there->second.place == gpu)
      return Layout::Source::kResident;
    const Buffer& source = schedule_.buffers[buffer];
    const bool is_pinned_feed = source.storage == Storage::kGiven &&
                                source.last_step == Buffer::kForever &&
                                allocations_[buffer].memory.place == CUDAPinnedPlace();
    return is_pinned_feed ? Layout::Source::kPinnedFeed : Layout::Source::kPlain;
  });
  const Segment& segment = schedule_.segments[index];
  for (const auto& [place, bytes] : layout_.arenas(index)) {
    Allocation& arena = arenas_[place];
    if (place.is_gpu() && bytes > arena.capacity && index > 0) retired_.push_back(arena.memory);
    LODE_RETURN_IF_ERROR(Reserve(arena, place, bytes, /*is_arena=*/true));
    for (const BufferId member : segment.arena_buffers) {
      const Buffer& buffer = schedule_.buffers[member];
      if (buffer.place != place) continue;
      operands_[buffer.owner].data = arena.memory.bytes.get() + layout_.buffer(member).offset;
    }
  }
  for (const BufferId id : segment.dedicated_buffers) {
    const Buffer& buffer = schedule_.buffers[id];
    LODE_RETURN_IF_ERROR(Reserve(allocations_[id], buffer.place, layout_.buffer(id).bytes));
    if (buffer.owner) operands_[buffer.owner].data = DataOf(id);
  }
  const auto point_into_transfer = [&](PlacedId placed) {
    const BufferId buffer = schedule_.values[placed].buffer;
    const Layout::Site& site = layout_.buffer(buffer);
    operands_[schedule_.buffers[buffer].owner].data = DataOf(site.within) + site.offset;
  };
  for (const TransferId transfer : segment.transfers) {
    for (const Transfer::Member& member : schedule_.transfers[transfer].members) {
      if (const BufferId to = schedule_.values[member.to].buffer; layout_.buffer(to).resident) {
        allocations_[to] = {resident_.at(schedule_.values[member.from].buffer)};
        operands_[member.to].data = DataOf(to);
        continue;
      }
      point_into_transfer(member.to);
      if (member.written_in_place) point_into_transfer(member.from);
    }
  }
  return absl::OkStatus();
}

absl::Status Workspace::Allocate(PlacedId placed) {
  const Buffer& buffer = schedule_.BufferOf(placed);
  Allocation& allocation = allocations_[schedule_.values[placed].buffer];
  if (buffer.recycled && allocation.memory.bytes == nullptr) {
    LODE_ASSIGN_OR_RETURN(allocation, spares_.Take(operands_[placed].byte_size()));
  }
  LODE_RETURN_IF_ERROR(Reserve(allocation, buffer.place, operands_[placed].byte_size()));
  operands_[placed].data = allocation.memory.bytes.get();
  return absl::OkStatus();
}

void Workspace::TryToOverwrite(PlacedId old_value, PlacedId new_value, bool scope_is_free) {
  const size_t bytes = operands_[new_value].byte_size();
  if (bytes == 0 || bytes != operands_[old_value].byte_size()) return;
  const BufferId old = schedule_.values[old_value].buffer;
  Allocation& allocation = allocations_[schedule_.values[new_value].buffer];
  if (schedule_.buffers[old].storage == Storage::kFresh) {
    allocation = allocations_[old];
  } else if (const Memory* variable = scope_is_free ? SoleVariable(old_value) : nullptr;
             variable != nullptr && IsOwnMemory(*variable)) {
    allocation = {*variable, bytes};
  }
}

const Memory* Workspace::SoleVariable(PlacedId placed) const {
  const Memory* variable = borrowed_[schedule_.values[placed].buffer];
  return variable != nullptr && HasHolders(variable->bytes, 1) ? variable : nullptr;
}

void Workspace::TryToReuse(const Launch& launch) {
  const Operand& input = operands_[launch.inputs[0][0]];
  const Operand& output = operands_[launch.outputs[0][0]];
  const size_t bytes = output.byte_size();
  const bool appends = launch.node->Is("concat");
  if (input.numel() == 0 ||
      (appends ? !StartsWith(output.shape, input.shape) : bytes != input.byte_size()))
    return;
  const Place place = schedule_.BufferOf(launch.outputs[0][0]).place;
  Allocation& taken = allocations_[schedule_.values[launch.outputs[0][0]].buffer];
  Allocation& old = allocations_[schedule_.values[launch.inputs[0][0]].buffer];
  const size_t capacity = OwnCapacity(old.memory);
  if (old.memory.place == place && capacity >= bytes && HasHolders(old.memory.bytes, 1)) {
    taken = {std::exchange(old, {}).memory, capacity};
  } else if (appends && capacity < bytes) {
    // If there is no room for twice as much, Allocate still asks for the exact size.
    Reserve(taken, place, 2 * bytes).IgnoreError();
  }
}

void Workspace::Release(BufferId buffer, bool queued) {
  resident_.erase(buffer);
  Allocation allocation = std::exchange(allocations_[buffer], {});
  if (queued && schedule_.buffers[buffer].place.is_gpu()) {
    retired_.push_back(std::move(allocation.memory));
  } else if (schedule_.buffers[buffer].recycled && HasHolders(allocation.memory.bytes, 1)) {
    spares_.Keep(std::move(allocation));
  }
}

absl::Status Workspace::Reserve(Allocation& allocation, Place place, size_t bytes, bool is_arena) {
  if (allocation.memory.bytes != nullptr && bytes <= allocation.capacity) return absl::OkStatus();
  // Pinned and device memory are slow to get, so sizes that creep up should not ask every time.
  if (place != CPUPlace() && allocation.capacity > 0) bytes += bytes / 8;
  allocation = {};
  LODE_ASSIGN_OR_RETURN(allocation.memory,
                        place == CUDAPinnedPlace()
                            ? AllocatePinnedOrPlain(bytes, WhenPoolIsFull::kFallBack)
                        : place == CPUPlace() && is_arena ? AllocateWorkingMemory(bytes)
                                                          : lode::Allocate(place, bytes));
  allocation.capacity = bytes;
  return absl::OkStatus();
}

void Workspace::Stage(const Transfer& transfer) const {
  std::byte* pinned = DataOf(transfer.host_buffer);
  for (const LoDId index : transfer.lods) {
    if (layout_.lod(index).skipped) continue;
    const LoD& lod = operands_[schedule_.lods[index].home].lod;
    auto* offsets = reinterpret_cast<int64_t*>(pinned + layout_.lod(index).offset);
    for (int level = 0; level < lod.levels(); ++level) {
      offsets = std::copy(lod[level].begin(), lod[level].end(), offsets);
    }
  }
  for (const Transfer::Member& member : transfer.members) {
    const Layout::Site& site = layout_.buffer(schedule_.values[member.to].buffer);
    if (member.written_in_place || site.skipped) continue;
    CopyInParallel(pinned + site.offset, operands_[member.from].data, site.bytes);
  }
}

void Workspace::PoisonAllBut(const OpDef& def, const OpCall& call) {
  const Allocation& arena = arenas_[CPUPlace()];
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
  const Allocation& arena = arenas_[CPUPlace()];
  Unpoison(arena.memory.bytes.get(), arena.capacity);
}

void Workspace::EndRun() {
  for (const PlacedId placed : per_run_values_) {
    // An op may reuse the storage of its offsets only if nothing else holds them.
    if (!operands_[placed].lod.empty()) operands_[placed].lod = {};
    const BufferId buffer = schedule_.values[placed].buffer;
    const Buffer& owner = schedule_.buffers[buffer];
    if (owner.owner == placed && owner.storage != Storage::kArena &&
        owner.storage != Storage::kDedicated)
      allocations_[buffer] = {};
  }
  resident_.clear();
  retired_.clear();
}

}  // namespace lode::internal
