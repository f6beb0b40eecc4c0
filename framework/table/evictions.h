// What a keyed table remembers of the rows that it has evicted.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <vector>

#include "framework/table/key_hash.h"

namespace lode::internal {

// A key, and the step that last wrote its row. Rows are evicted in this order, least first.
struct KeyUse {
  int64_t step = 0;
  int64_t key = 0;

  auto operator<=>(const KeyUse&) const = default;
};

// As rows leave in order, the last to have left tells of any earlier copy of a row whether it has
// left too. So a delta needs no list of evicted keys. Each rank evicts from its own share.
struct Horizon {
  RowShare share;
  KeyUse last_evicted;
};

inline bool IsEvicted(const std::vector<Horizon>& horizons, KeyUse use) {
  return std::ranges::any_of(horizons, [&](const Horizon& horizon) {
    return use <= horizon.last_evicted && HasKey(horizon.share, use.key);
  });
}

inline void AdvanceHorizon(std::vector<Horizon>& horizons, const Horizon& next) {
  for (Horizon& horizon : horizons) {
    if (horizon.share.index != next.share.index || horizon.share.count != next.share.count)
      continue;
    horizon.last_evicted = std::max(horizon.last_evicted, next.last_evicted);
    return;
  }
  horizons.push_back(next);
}

}  // namespace lode::internal
