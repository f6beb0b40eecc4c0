#include "executor/run/arena.h"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace lode::internal {

size_t PackArena(absl::Span<Tenant> tenants) {
  std::vector<Tenant*> by_size;
  for (Tenant& tenant : tenants) by_size.push_back(&tenant);
  std::stable_sort(by_size.begin(), by_size.end(),
                   [](const Tenant* a, const Tenant* b) { return a->bytes > b->bytes; });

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

}  // namespace lode::internal
