// How the keys of a table are spread over slots and ranks. Saved files depend on both functions.
#pragma once

#include <cstdint>

#include "framework/io/checkpoint/row_share.h"

namespace lode::internal {

// The finaliser of MurmurHash3, which gives each key a hash of its own.
inline uint64_t HashKey(uint64_t key) {
  key = (key ^ (key >> 33)) * 0xFF51AFD7ED558CCD;
  key = (key ^ (key >> 33)) * 0xC4CEB9FE1A85EC53;
  return key ^ (key >> 33);
}

// Goes by the low half of the hash, as an export's buckets go by the high half.
inline int64_t OwnerOfKey(int64_t key, int64_t ranks) {
  return static_cast<int64_t>(static_cast<uint32_t>(HashKey(key))) % ranks;
}

inline bool HasKey(RowShare share, int64_t key) {
  return share.whole() || OwnerOfKey(key, share.count) == share.index;
}

}  // namespace lode::internal
