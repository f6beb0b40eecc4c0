#include "executor/run/layout.h"

#include <algorithm>
#include <bit>

#include "executor/run/arena.h"

namespace lode::internal {
namespace {

// Below this, one more transfer costs more than copying the bytes into the pack.
constexpr size_t kMinOwnTransferBytes = 256 << 10;

size_t Aligned(size_t bytes, Place place) {
  return RoundUp(bytes, place.is_gpu() ? 256 : kMemoryAlignment);
}

// A small buffer that has grown once gets room to spare. Otherwise, of hundreds of ragged inputs,
// one or another would outgrow its room in every call.
size_t WithHeadroom(size_t bytes) { return bytes < (64 << 10) ? std::bit_ceil(bytes) : bytes; }

}  // namespace

Layout::Layout(const Schedule& schedule, absl::Span<const Operand> operands)
    : schedule_(schedule),
      operands_(operands),
      buffers_(schedule.buffers.size()),
      lods_(schedule.lods.size()),
      arenas_(schedule.segments.size()),
      room_(schedule.buffers.size()),
      tenant_of_(schedule.buffers.size()) {
  for (const Buffer& buffer : schedule.buffers) in_place_.push_back(buffer.over >= 0);
}

size_t Layout::BytesOf(int slot) const {
  const Operand& operand = operands_[schedule_.slots[slot].home];
  return std::max<int64_t>(operand.numel(), 0) * SizeOf(operand.dtype);
}

void Layout::Update(int segment, absl::FunctionRef<bool(int buffer)> is_pinned_feed) {
  const Segment& members = schedule_.segments[segment];
  bool fits = true;
  for (const int buffer : members.arena_buffers) fits &= StillFits(buffer);
  if (!fits) LayOutArenas(segment);
  for (const int block : members.blocks) {
    const int slot = schedule_.buffers[block].slot;
    if (slot >= 0) buffers_[block].bytes = BytesOf(slot);
  }
  if (segment == 0) uploaded_lods_.clear();
  for (const int pack : members.packs) LayOutPack(schedule_.packs[pack], is_pinned_feed);
}

bool Layout::StillFits(int index) {
  const Buffer& buffer = schedule_.buffers[index];
  const size_t bytes = buffers_[index].bytes = BytesOf(buffer.slot);
  size_t& room = room_[index];
  bool fits = room > 0 && bytes <= room;
  if (!fits)
    room = Aligned(std::max<size_t>(room > 0 ? WithHeadroom(bytes) : bytes, 1), buffer.place);
  if (in_place_[index] && bytes != buffers_[buffer.over].bytes) in_place_[index] = fits = false;
  return fits;
}

void Layout::LayOutArenas(int segment) {
  const std::vector<int>& members = schedule_.segments[segment].arena_buffers;
  std::map<Place, std::vector<Tenant>> tenants;
  for (const int index : members) {
    const Buffer& buffer = schedule_.buffers[index];
    std::vector<Tenant>& neighbours = tenants[buffer.place];
    if (in_place_[index]) {
      Tenant& shared = neighbours[tenant_of_[index] = tenant_of_[buffer.over]];
      shared.bytes = std::max(shared.bytes, room_[index]);
      shared.last_step = buffer.last_step;
    } else {
      tenant_of_[index] = neighbours.size();
      neighbours.push_back({room_[index], buffer.first_step, buffer.last_step});
    }
  }
  for (auto& [place, list] : tenants) arenas_[segment][place] = PackArena(absl::MakeSpan(list));
  for (const int index : members) {
    buffers_[index].offset = tenants[schedule_.buffers[index].place][tenant_of_[index]].offset;
  }
}

void Layout::LayOutPack(const Pack& pack, absl::FunctionRef<bool(int buffer)> is_pinned_feed) {
  const Place gpu = schedule_.buffers[pack.device_block].place;
  size_t end = 0;
  const auto append = [&](size_t bytes, bool skipped) {
    const Site site = {pack.device_block, bytes > 0 ? RoundUp(end, kMemoryAlignment) : 0, bytes,
                       skipped};
    end = std::max(end, site.offset + bytes);
    return site;
  };
  for (const int index : pack.lods) {
    const LoD& lod = operands_[schedule_.lods[index]].lod;
    if (lod.empty() || !lod.known()) {
      lods_[index] = {.skipped = true};
    } else if (const Site* same = FindUploaded(lod, gpu)) {
      lods_[index] = {same->block, same->offset, same->bytes, /*skipped=*/true};
    } else {
      size_t offsets = 0;
      for (int level = 0; level < lod.levels(); ++level) offsets += lod[level].size();
      lods_[index] = append(offsets * sizeof(int64_t), /*skipped=*/false);
      uploaded_lods_.push_back(index);
    }
  }
  for (const bool skipped : {false, true}) {
    for (const Pack::Member& member : pack.members) {
      const int source = schedule_.slots[member.from].buffer;
      const size_t bytes = BytesOf(member.from);
      if (skipped != (bytes >= kMinOwnTransferBytes && is_pinned_feed(source))) continue;
      const Site& site = buffers_[schedule_.slots[member.to].buffer] = append(bytes, skipped);
      if (member.written_in_place) buffers_[source] = {pack.host_block, site.offset, bytes};
    }
    buffers_[skipped ? pack.device_block : pack.host_block].bytes = end;
  }
}

const Layout::Site* Layout::FindUploaded(const LoD& lod, Place gpu) const {
  // Values that share offsets come close together, and a full search would be quadratic.
  constexpr size_t kSearched = 8;
  const size_t count = uploaded_lods_.size();
  for (size_t i = count - std::min(count, kSearched); i < count; ++i) {
    const int index = uploaded_lods_[i];
    if (schedule_.buffers[lods_[index].block].place == gpu &&
        operands_[schedule_.lods[index]].lod == lod) {
      return &lods_[index];
    }
  }
  return nullptr;
}

}  // namespace lode::internal
