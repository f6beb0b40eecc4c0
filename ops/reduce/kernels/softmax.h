// The parts of a softmax and of its gradient that kernels share.
#pragma once

#include <cmath>
#include <cstdint>

#include "ops/elementwise/kernels/scalar.h"
#include "ops/reduce/args.h"
#include "ops/reduce/kernels/lines.h"

namespace lode::kernels {

// The normaliser of a line. The maximum is subtracted, so nothing overflows.
template <class Total>
struct SoftmaxNormalizer {
  LODE_HOST_DEVICE Total Log(Total x) const { return x - most - log_sum; }
  LODE_HOST_DEVICE Total operator()(Total x) const { return std::exp(Log(x)); }

  Total most = 0;
  Total log_sum = 0;
};

template <class T, class Members, class Total = typename Members::Total>
LODE_HOST_DEVICE SoftmaxNormalizer<Total> SoftmaxOf(const T* x, const AxisSplit& split,
                                                    int64_t line, const Members& team) {
  Total most = -INFINITY;
  ForEachOnLine(split, line, team, [&](int64_t at) { most = Maximum<Total>(most, x[at]); });
  most = team.Max(most);
  const auto power = [&](int64_t at) { return std::exp(x[at] - most); };
  return {most, std::log(SumOnLine(split, line, team, power))};
}

// The same for a dense row, with the vector kernels.
SoftmaxNormalizer<float> SoftmaxOfRow(const float* x, int64_t count);

// Writes one line of the input's gradient.
template <class T>
struct SoftmaxChain {
  explicit SoftmaxChain(const NormalizeBackwardArgs& op)
      : split(LinesOf(op.out, op.attrs.axis)),
        logarithm(op.attrs.kind == NormalizeKind::kLogSoftmax),
        y(op.out.as<T>()),
        d_y(op.d_out.as<T>()),
        d_x(op.d_x->as<T>()) {}

  template <class Members>
  LODE_HOST_DEVICE void operator()(int64_t line, const Members& team) const {
    const auto sum = SumOnLine(split, line, team,
                               [&](int64_t at) { return logarithm ? d_y[at] : d_y[at] * y[at]; });
    ForEachOnLine(split, line, team, [&](int64_t at) {
      d_x[at] = logarithm ? d_y[at] - std::exp(y[at]) * sum : y[at] * (d_y[at] - sum);
    });
  }

  AxisSplit split;
  bool logarithm;
  const T* y;
  const T* d_y;
  T* d_x;
};

}  // namespace lode::kernels
