// Scored boxes, and choosing among them.
#pragma once

#include <algorithm>

#include "framework/op/kernel.h"

namespace lode::kernels {

template <class T>
struct Detection {
  T score;
  int64_t label;
  int64_t box;    // Its number among all the boxes.
  int64_t order;  // Settles ties.
};

template <class T>
using Detections = absl::Span<Detection<T>>;

// Unless `normalized`, a box includes the pixels on its far edges.
template <class T>
T BoxArea(const T* box, bool normalized) {
  if (box[2] < box[0] || box[3] < box[1]) return 0;
  const T edge = normalized ? 0 : 1;
  return (box[2] - box[0] + edge) * (box[3] - box[1] + edge);
}

// Intersection over union.
template <class T>
T BoxOverlap(const T* a, const T* b, bool normalized) {
  if (b[0] > a[2] || b[2] < a[0] || b[1] > a[3] || b[3] < a[1]) return 0;
  const T edge = normalized ? 0 : 1;
  const T shared = (std::min(a[2], b[2]) - std::max(a[0], b[0]) + edge) *
                   (std::min(a[3], b[3]) - std::max(a[1], b[1]) + edge);
  return shared / (BoxArea(a, normalized) + BoxArea(b, normalized) - shared);
}

inline int64_t LimitedTo(int64_t count, int64_t limit) {
  return limit < 0 || !Known(count) ? count : std::min(count, limit);
}

// The best `limit` of them, best first. No score may be NaN.
template <class T>
Detections<T> BestOf(Detections<T> all, int64_t limit) {
  for (size_t i = 0; i < all.size(); ++i) all[i].order = i;
  const auto better = [](const Detection<T>& a, const Detection<T>& b) {
    return a.score != b.score ? a.score > b.score : a.order < b.order;
  };
  const Detections<T> best = all.first(LimitedTo(std::ssize(all), limit));
  std::nth_element(all.begin(), best.end(), all.end(), better);
  std::sort(best.begin(), best.end(), better);
  return best;
}

// A few boxes side by side, so that the compiler can compare one box with them all in vectors.
template <class T>
struct BoxBlock {
  static constexpr int kSize = 16;

  void Set(int i, const T* box, bool normalized) {
    for (int side = 0; side < 4; ++side) sides[side][i] = box[side];
    areas[i] = BoxArea(box, normalized);
  }

  // Whether BoxOverlap with each is within the threshold.
  bool AllApartFrom(const T* box, T threshold, bool normalized) const {
    const T left = box[0];
    const T top = box[1];
    const T right = box[2];
    const T bottom = box[3];
    const T area = BoxArea(box, normalized);
    const T edge = normalized ? 0 : 1;
    const int zero_is_within = 0 <= threshold;
    int all = 1;
    for (int i = 0; i < kSize; ++i) {
      const int disjoint = (sides[0][i] > right) | (sides[2][i] < left) | (sides[1][i] > bottom) |
                           (sides[3][i] < top);
      const T shared = (std::min(right, sides[2][i]) - std::max(left, sides[0][i]) + edge) *
                       (std::min(bottom, sides[3][i]) - std::max(top, sides[1][i]) + edge);
      const int within = shared / (area + areas[i] - shared) <= threshold;
      all &= (disjoint & zero_is_within) | (~disjoint & within);
    }
    return all != 0;
  }

  T sides[4][kSize];
  T areas[kSize];
};

template <class T>
BoxBlock<T>* TakeBoxBlocks(Scratch& scratch, int64_t boxes) {
  return scratch.Take<BoxBlock<T>>(boxes / BoxBlock<T>::kSize + 1);
}

// Moves to the front those candidates, given best first, that overlap no kept one by more than the
// threshold, and returns how many there are. Each one kept lowers a threshold above 0.5 by `eta`.
// It stops once it has kept `limit`, unless that is negative. `blocks` has room for all of them.
template <class T>
int64_t KeepApart(Detections<T> candidates, const T* boxes, T threshold, float eta, bool normalized,
                  int64_t limit, BoxBlock<T>* blocks) {
  constexpr int kSize = BoxBlock<T>::kSize;
  int64_t kept = 0;
  for (const Detection<T>& candidate : candidates) {
    if (kept == limit) break;
    const T* box = boxes + 4 * candidate.box;
    const auto is_apart = [&](const BoxBlock<T>& block) {
      return block.AllApartFrom(box, threshold, normalized);
    };
    if (!std::all_of(blocks, blocks + (kept + kSize - 1) / kSize, is_apart)) continue;
    // Copies of a box stand in for those that its block still lacks.
    for (int i = kept % kSize; i < (kept % kSize == 0 ? kSize : kept % kSize + 1); ++i)
      blocks[kept / kSize].Set(i, box, normalized);
    candidates[kept++] = candidate;
    if (eta < 1 && threshold > 0.5) threshold *= eta;
  }
  return kept;
}

}  // namespace lode::kernels
