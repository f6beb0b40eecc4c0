#include "executor/run/layout.h"

#include <algorithm>
#include <bit>

#include "executor/run/arena.h"

namespace lode::internal {
namespace {

// Below this, one more transfer costs more than copying the bytes into the transfer.
constexpr size_t kMinOwnTransferBytes = 256 << 10;

size_t Aligned(size_t bytes, Place place) {
  return RoundUp(bytes, place.is_gpu() ? 256 : kMemoryAlignment);
}

// A small buffer that has grown once gets room to spare. Otherwise, of hundreds of ragged inputs,
// one or another would outgrow its room in every run.
size_t WithHeadroom(size_t bytes) { return bytes < (64 << 10) ? std::bit_ceil(bytes) : bytes; }

}  // namespace

Layout::Layout(const Schedule& schedule, const Table<PlacedValue, Operand>& operands)
    : schedule_(schedule),
      operands_(operands),
      buffers_(schedule.buffers.size()),
      lods_(schedule.lods.size()),
      arenas_(schedule.segments.size()),
      room_(schedule.buffers.size()),
      tenant_of_(schedule.buffers.size()) {
  for (const Buffer& buffer : schedule.buffers) in_place_.Add(static_cast<bool>(buffer.over));
}

size_t Layout::BytesOf(PlacedId placed) const {
  const Operand& operand = operands_[schedule_.values[placed].home];
  return std::max<int64_t>(operand.numel(), 0) * SizeOf(operand.dtype);
}

void Layout::Update(int segment, SourceOf source_of) {
  const Segment& members = schedule_.segments[segment];
  bool fits = true;
  for (const BufferId buffer : members.arena_buffers) fits &= StillFits(buffer);
  if (!fits) LayOutArenas(segment);
  for (const BufferId dedicated : members.dedicated_buffers) {
    const PlacedId placed = schedule_.buffers[dedicated].owner;
    if (placed) buffers_[dedicated].bytes = BytesOf(placed);
  }
  if (segment == 0) uploaded_lods_.clear();
  for (const TransferId transfer : members.transfers)
    LayOutTransfer(schedule_.transfers[transfer], source_of);
}

bool Layout::StillFits(BufferId index) {
  const Buffer& buffer = schedule_.buffers[index];
  const size_t bytes = buffers_[index].bytes = BytesOf(buffer.owner);
  size_t& room = room_[index];
  bool fits = room > 0 && bytes <= room;
  if (!fits)
    room = Aligned(std::max<size_t>(room > 0 ? WithHeadroom(bytes) : bytes, 1), buffer.place);
  if (in_place_[index] && bytes != buffers_[buffer.over].bytes) in_place_[index] = fits = false;
  return fits;
}

void Layout::LayOutArenas(int segment) {
  const std::vector<BufferId>& members = schedule_.segments[segment].arena_buffers;
  std::map<Place, std::vector<Tenant>> tenants;
  for (const BufferId index : members) {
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
  for (auto& [place, list] : tenants) arenas_[segment][place] = AssignOffsets(absl::MakeSpan(list));
  for (const BufferId index : members) {
    buffers_[index].offset = tenants[schedule_.buffers[index].place][tenant_of_[index]].offset;
  }
}

void Layout::LayOutTransfer(const Transfer& transfer, SourceOf source_of) {
  const Place gpu = schedule_.buffers[transfer.device_buffer].place;
  size_t end = 0;
  const auto append = [&](size_t bytes, bool skipped) {
    const Site site = {transfer.device_buffer, bytes > 0 ? RoundUp(end, kMemoryAlignment) : 0,
                       bytes, skipped};
    end = std::max(end, site.offset + bytes);
    return site;
  };
  for (const LoDId index : transfer.lods) {
    const LoD& lod = operands_[schedule_.lods[index].home].lod;
    if (lod.empty() || !lod.known()) {
      lods_[index] = {.skipped = true};
    } else if (const Site* same = FindUploaded(lod, gpu)) {
      lods_[index] = {same->within, same->offset, same->bytes, /*skipped=*/true};
    } else {
      size_t offsets = 0;
      for (int level = 0; level < lod.levels(); ++level) offsets += lod[level].size();
      lods_[index] = append(offsets * sizeof(int64_t), /*skipped=*/false);
      uploaded_lods_.push_back(index);
    }
  }
  for (const bool skipped : {false, true}) {
    for (const Transfer::Member& member : transfer.members) {
      const BufferId source = schedule_.values[member.from].buffer;
      const size_t bytes = BytesOf(member.from);
      const Source kind = source_of(source, gpu);
      if (kind == Source::kResident) {
        buffers_[schedule_.values[member.to].buffer] = {.skipped = true, .resident = true};
        continue;
      }
      if (skipped != (bytes >= kMinOwnTransferBytes && kind == Source::kPinnedFeed)) continue;
      const Site& site = buffers_[schedule_.values[member.to].buffer] = append(bytes, skipped);
      if (member.written_in_place) buffers_[source] = {transfer.host_buffer, site.offset, bytes};
    }
    buffers_[skipped ? transfer.device_buffer : transfer.host_buffer].bytes = end;
  }
}

const Layout::Site* Layout::FindUploaded(const LoD& lod, Place gpu) const {
  // Values that share offsets come close together, and a full search would be quadratic.
  constexpr size_t kSearched = 8;
  const size_t count = uploaded_lods_.size();
  for (size_t i = count - std::min(count, kSearched); i < count; ++i) {
    const LoDId index = uploaded_lods_[i];
    if (schedule_.buffers[lods_[index].within].place == gpu &&
        operands_[schedule_.lods[index].home].lod == lod) {
      return &lods_[index];
    }
  }
  return nullptr;
}

}  // namespace lode::internal
