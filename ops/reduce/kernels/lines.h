// A tensor seen as lines along one axis. The elements of a line lie `inner` apart.
#pragma once

#include <cstdint>

#include "framework/base/parallel.h"
#include "framework/op/kernel.h"

namespace lode::kernels {

// Lines are numbered from 0 to outer * inner, as the elements left by reducing the axis would be.
LODE_HOST_DEVICE inline int64_t LineStart(const AxisSplit& split, int64_t line) {
  if (split.inner == 1) return line * split.size;
  return line / split.inner * split.size * split.inner + line % split.inner;
}

// The lines along an axis, or with `flatten` one line of all the elements.
inline AxisSplit LinesOf(const Operand& x, int64_t axis, bool flatten = false) {
  return flatten ? AxisSplit({x.numel()}, 0) : AxisSplit(x.shape, WrapAxis(axis, x.rank()));
}

// The CPU's stand-in for a Team (cuda/team.h), so that one functor on a line serves both kernels.
struct Alone {
  using Total = double;

  static double Sum(double value) { return value; }
  static double Product(double value) { return value; }
  static double Max(double value) { return value; }

  static constexpr int member = 0;
  static constexpr int size = 1;
};

// Calls body(line, Alone{}) for each line, in parallel.
template <class Body>
void ForEachLine(int64_t lines, int64_t length, const Body& body) {
  ParallelRanges(lines, 8 * length, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) body(line, Alone{});
  });
}

// Calls visit(offset) for this member's share of the elements of a line.
template <class Members, class Visitor>
LODE_HOST_DEVICE void ForEachOnLine(const AxisSplit& split, int64_t line, const Members& team,
                                    const Visitor& visit) {
  const int64_t start = LineStart(split, line);
  for (int64_t i = team.member; i < split.size; i += team.size) visit(start + i * split.inner);
}

// The sum of term(offset) over a line.
template <class Members, class Term>
LODE_HOST_DEVICE typename Members::Total SumOnLine(const AxisSplit& split, int64_t line,
                                                   const Members& team, const Term& term) {
  typename Members::Total sum = 0;
  ForEachOnLine(split, line, team, [&](int64_t at) { sum += term(at); });
  return team.Sum(sum);
}

}  // namespace lode::kernels
