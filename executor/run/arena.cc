#include "executor/run/arena.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace lode::internal {
namespace {

// Packing tenants by size takes quadratic time, so only this many of the largest have it.
constexpr size_t kMaxPackedBySize = 1024;

size_t PackBySize(absl::Span<Tenant* const> by_size) {
  std::vector<Tenant> housed;  // By offset.
  size_t total = 0;
  for (Tenant* tenant : by_size) {
    size_t end = 0;  // Of the neighbours passed so far.
    size_t tightest = SIZE_MAX;
    for (const Tenant& other : housed) {
      if (other.last_step < tenant->first_step || other.first_step > tenant->last_step) continue;
      if (other.offset >= end + tenant->bytes && other.offset - end < tightest) {
        tightest = other.offset - end;
        tenant->offset = end;
      }
      end = std::max(end, other.offset + other.bytes);
    }
    if (tightest == SIZE_MAX) tenant->offset = end;
    total = std::max(total, tenant->offset + tenant->bytes);
    const auto by_offset = [](const Tenant& a, const Tenant& b) { return a.offset < b.offset; };
    housed.insert(std::upper_bound(housed.begin(), housed.end(), *tenant, by_offset), *tenant);
  }
  return total;
}

// The free ranges of an arena that has no end.
class Gaps {
 public:
  explicit Gaps(size_t start) { Add(start, SIZE_MAX - start); }

  // From the tightest.
  size_t Take(size_t bytes) {
    const auto [size, offset] = *by_size_.lower_bound({bytes, 0});
    Remove(offset);
    if (size > bytes) Add(offset + bytes, size - bytes);
    return offset;
  }

  void Free(size_t offset, size_t bytes) {
    if (by_offset_.contains(offset + bytes)) bytes += Remove(offset + bytes);
    if (auto before = by_offset_.lower_bound(offset);
        before != by_offset_.begin() && (--before)->first + before->second == offset) {
      offset = before->first;
      bytes += Remove(offset);
    }
    Add(offset, bytes);
  }

 private:
  void Add(size_t offset, size_t bytes) {
    by_offset_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  size_t Remove(size_t offset) {
    const size_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<size_t, size_t> by_offset_;
  std::set<std::pair<size_t, size_t>> by_size_;
};

// As an allocator would while the steps run, in the bytes from `start` on.
size_t PackByTime(absl::Span<Tenant*> tenants, size_t start) {
  std::ranges::stable_sort(tenants, {}, &Tenant::first_step);
  Gaps gaps(start);
  std::multimap<int, const Tenant*> by_last_step;
  size_t total = start;
  for (Tenant* tenant : tenants) {
    while (!by_last_step.empty() && by_last_step.begin()->first < tenant->first_step) {
      const Tenant* gone = by_last_step.extract(by_last_step.begin()).mapped();
      gaps.Free(gone->offset, gone->bytes);
    }
    tenant->offset = gaps.Take(tenant->bytes);
    by_last_step.emplace(tenant->last_step, tenant);
    total = std::max(total, tenant->offset + tenant->bytes);
  }
  return total;
}

}  // namespace

size_t AssignOffsets(absl::Span<Tenant> tenants) {
  std::vector<Tenant*> by_size;
  for (Tenant& tenant : tenants) by_size.push_back(&tenant);
  std::ranges::stable_sort(by_size, std::greater(), &Tenant::bytes);
  const size_t largest = std::min(by_size.size(), kMaxPackedBySize);
  const size_t bytes = PackBySize(absl::MakeSpan(by_size).first(largest));
  return PackByTime(absl::MakeSpan(by_size).subspan(largest), bytes);
}

}  // namespace lode::internal
