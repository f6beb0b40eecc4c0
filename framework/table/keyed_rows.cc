#include "framework/table/keyed_rows.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <functional>
#include <random>
#include <utility>

namespace lode::internal {
namespace {

// Whoever chooses the ids cannot then choose ones that crowd into the same slots. No result depends
// on it.
const uint64_t kIndexSalt = uint64_t{std::random_device()()} << 32 | std::random_device()();

// The index stays at least a quarter empty.
int IndexBitsFor(int64_t rows) {
  return std::max<int>(4, std::bit_width(static_cast<uint64_t>(rows + (rows - 1) / 3)));
}

size_t QueueRoomFor(int64_t rows) { return rows / 4 + 2; }

}  // namespace

KeyedRows KeyedRows::Clone() const {
  KeyedRows copy(floats_);
  copy.size_ = copy.capacity_ = size_;
  copy.records_.CopyFrom(records_, size_ * stride() * sizeof(float));
  copy.block_steps_.CopyFrom(block_steps_, BlocksOf(size_) * sizeof(int64_t));
  if (bits_ > 0) copy.slots_.CopyFrom(slots_, sizeof(uint32_t) << bits_);
  copy.bits_ = bits_;
  copy.mask_ = mask_;
  copy.queue_ = queue_;
  return copy;
}

size_t KeyedRows::BytesFor(int64_t rows, bool evicts) const {
  if (rows == 0) return 0;
  return rows * stride() * sizeof(float) + BlocksOf(rows) * sizeof(int64_t) +
         (sizeof(uint32_t) << std::max(bits_, IndexBitsFor(rows))) +
         (evicts ? QueueRoomFor(rows) * sizeof(KeyUse) : 0);
}

void KeyedRows::Widen(int64_t more, float value) {
  if (more == 0) return;
  const int64_t narrow = stride();
  records_.Grow(capacity_ * (narrow + more) * sizeof(float));
  floats_ += more;
  for (int64_t row = size_; row-- > 0;) {
    std::memmove(record(row), records_.as<float>() + row * narrow, narrow * sizeof(float));
    std::fill_n(record(row) + narrow, more, value);
  }
}

void KeyedRows::Reserve(int64_t more, bool evicts) {
  const int64_t rows = size_ + more;
  if (evicts && queue_.capacity() < QueueRoomFor(rows) / 4 * 3 + 2) {
    queue_.reserve(QueueRoomFor(rows));
  }
  if (rows <= capacity_) return;
  records_.Grow(rows * stride() * sizeof(float));
  block_steps_.Grow(BlocksOf(rows) * sizeof(int64_t));
  if (IndexBitsFor(rows) > bits_) Reindex(IndexBitsFor(rows));
  capacity_ = rows;
}

KeyedRows::Probe KeyedRows::ProbeFor(int64_t key) const {
  const uint64_t hash = HashKey(key ^ kIndexSalt);
  return {static_cast<uint32_t>(hash) & mask_, static_cast<uint32_t>(hash >> 32) & ~mask_};
}

int64_t KeyedRows::NextCandidate(Probe& probe) const {
  while (true) {
    const uint32_t held = slots_.as<uint32_t>()[probe.slot];
    probe.slot = (probe.slot + 1) & mask_;
    if ((held & ~mask_) == probe.tag || held == 0) return int64_t{held & mask_} - 1;
  }
}

void KeyedRows::PrefetchSlot(int64_t key) const {
  PrefetchLine(slots_.as<uint32_t>() + ProbeFor(key).slot);
}

int64_t KeyedRows::Find(int64_t key) const {
  if (size_ == 0) return kAbsent;
  for (Probe probe = ProbeFor(key);;) {
    const int64_t row = NextCandidate(probe);
    if (row == kAbsent || use(row).key == key) return row;
  }
}

void KeyedRows::FindAll(absl::Span<const int64_t> keys, int64_t* rows, float* copies,
                        int64_t width) const {
  const int64_t count = std::ssize(keys);
  if (size_ == 0) return std::fill(rows, rows + count, kAbsent);
  // Each key goes through three stages, this far apart: its slot is requested, then its row is
  // requested, and then its row is checked.
  constexpr int64_t kLag = 16;
  Probe probes[kLag];
  for (int64_t i = 0; i < count + 2 * kLag; ++i) {
    if (const int64_t k = i - 2 * kLag; k >= 0) {
      if (rows[k] != kAbsent && use(rows[k]).key != keys[k]) rows[k] = Find(keys[k]);
      if (rows[k] != kAbsent && copies != nullptr) {
        std::memcpy(copies + k * width, at(rows[k]), width * sizeof(float));
      }
    }
    if (const int64_t k = i - kLag; k >= 0 && k < count) {
      rows[k] = NextCandidate(probes[k % kLag]);
      Prefetch(std::max<int64_t>(rows[k], 0), width);
    }
    if (i < count) {
      probes[i % kLag] = ProbeFor(keys[i]);
      __builtin_prefetch(slots_.as<uint32_t>() + probes[i % kLag].slot);
    }
  }
}

void KeyedRows::ForEachUsedAfter(int64_t step, absl::FunctionRef<void(int64_t)> visit) const {
  for (int64_t block = 0; block < BlocksOf(size_); ++block) {
    if (block_steps_.as<int64_t>()[block] <= step) continue;
    const int64_t end = std::min(size_, (block + 1) * kRowsInBlock);
    for (int64_t row = block * kRowsInBlock; row < end; ++row) {
      if (use(row).step > step) visit(row);
    }
  }
}

void KeyedRows::Index(int64_t row) {
  Probe probe = ProbeFor(use(row).key);
  while (slots_.as<uint32_t>()[probe.slot] != 0) probe.slot = (probe.slot + 1) & mask_;
  slots_.as<uint32_t>()[probe.slot] = probe.tag | static_cast<uint32_t>(row + 1);
}

// Frequent keys tend to come first, so this order leaves them nearest to where their search starts.
void KeyedRows::Reindex(int bits) {
  {
    Pages other;
    other.Grow(sizeof(uint32_t) << bits);
    std::swap(slots_, other);  // The old index is freed before the new one takes any room.
  }
  bits_ = bits;
  mask_ = static_cast<uint32_t>((uint64_t{1} << bits) - 1);
  constexpr int64_t kLookAhead = 16;
  for (int64_t row = 0; row < size_; ++row) {
    const int64_t later = std::min(row + kLookAhead, size_ - 1);
    __builtin_prefetch(slots_.as<uint32_t>() + ProbeFor(use(later).key).slot, 1);
    Index(row);
  }
}

int64_t KeyedRows::Insert(KeyUse use) {
  const int64_t row = size_++;
  std::memcpy(record(row), &use, sizeof use);
  Touch(row, use.step);
  Index(row);
  return row;
}

void KeyedRows::Touch(int64_t row, int64_t step) {
  static_assert(offsetof(KeyUse, step) == 0);
  std::memcpy(record(row), &step, sizeof step);
  int64_t& latest = block_steps_.as<int64_t>()[row / kRowsInBlock];
  latest = std::max(latest, step);
}

uint32_t KeyedRows::SlotOfRow(int64_t row) const {
  uint32_t slot = ProbeFor(use(row).key).slot;
  while ((slots_.as<uint32_t>()[slot] & mask_) != row + 1) slot = (slot + 1) & mask_;
  return slot;
}

void KeyedRows::Erase(int64_t row) {
  // Later entries move back into the hole, unless their search starts after it.
  auto* slots = slots_.as<uint32_t>();
  uint32_t hole = SlotOfRow(row);
  for (uint32_t next = (hole + 1) & mask_; slots[next] != 0; next = (next + 1) & mask_) {
    const uint32_t home = ProbeFor(use((slots[next] & mask_) - 1).key).slot;
    if (((next - home) & mask_) < ((next - hole) & mask_)) continue;
    slots[hole] = slots[next];
    hole = next;
  }
  slots[hole] = 0;

  const int64_t last = --size_;
  if (row == last) return;
  uint32_t& moved = slots[SlotOfRow(last)];
  moved = (moved & ~mask_) | static_cast<uint32_t>(row + 1);
  std::copy_n(record(last), stride(), record(row));
  Touch(row, use(row).step);
}

// Takes one pass over the rows. Whenever the queue is full, it drops its younger half.
void KeyedRows::RefillQueue() {
  const auto half = static_cast<ptrdiff_t>(queue_.capacity() / 2);
  std::optional<KeyUse> too_young;
  for (int64_t row = 0; row < size_; ++row) {
    if (queue_.size() == queue_.capacity()) {
      std::nth_element(queue_.begin(), queue_.begin() + half, queue_.end());
      too_young = queue_[half];
      queue_.resize(half);
    }
    if (!too_young || use(row) < *too_young) queue_.push_back(use(row));
  }
  std::sort(queue_.begin(), queue_.end(), std::greater<>());
}

std::optional<KeyUse> KeyedRows::EvictDownTo(int64_t most) {
  std::optional<KeyUse> last;
  while (size_ > most) {
    if (queue_.empty()) RefillQueue();
    // Its slot is requested first, and its row once the slot has come.
    if (constexpr int64_t kLag = 8; std::ssize(queue_) > 2 * kLag) {
      PrefetchSlot(queue_.end()[-2 * kLag].key);
      Probe probe = ProbeFor(queue_.end()[-kLag].key);
      PrefetchToWrite(std::max<int64_t>(NextCandidate(probe), 0));
    }
    const KeyUse oldest = queue_.back();
    queue_.pop_back();
    const int64_t row = Find(oldest.key);
    if (row == kAbsent || use(row) != oldest) continue;
    Erase(row);
    last = oldest;
  }
  return last;
}

}  // namespace lode::internal
