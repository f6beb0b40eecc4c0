// The gradients of a function of two tensors that broadcast, for the CPU and CUDA kernels.
#pragma once

#include "ops/elementwise/kernels/broadcast.h"
#include "ops/elementwise/kernels/scalar.h"
#include "ops/reduce/kernels/reduce.h"

namespace lode::kernels {

struct PairGradients {
  struct Side {
    const void* values;
    Shape shape;  // Of the result's rank.
    Operand* gradient;
  };

  // For inputs of the result's shape.
  static PairGradients OfEqualShapes(const Operand& x, const Operand& y, const Operand& d_out,
                                     Operand* d_x, Operand* d_y, Scratch& scratch) {
    return {{x.data, d_out.shape, d_x}, {y.data, d_out.shape, d_y}, d_out, scratch};
  }

  bool IsBroadcast(const Side& side) const {
    return side.gradient != nullptr && side.gradient->numel() != d_out.numel();
  }

  // Room for a term from each element of the result, or null. Those of a side that IsBroadcast are
  // still to be summed.
  template <class T>
  T* TakeTerms(const Side& side) const {
    if (side.gradient == nullptr) return nullptr;
    return IsBroadcast(side) ? scratch.Take<T>(d_out.numel()) : side.gradient->as<T>();
  }

  Side x;
  Side y;
  const Operand& d_out;
  Scratch& scratch;
};

// Writes the terms from one element of the result. `derivatives(x, y)` gives the function's
// Derivatives.
template <class T, class Function>
struct PairChain {
  PairChain(const PairGradients& pair, Function function)
      : derivatives(function),
        x(static_cast<const T*>(pair.x.values)),
        y(static_cast<const T*>(pair.y.values)),
        d_out(pair.d_out.as<T>()),
        x_terms(pair.TakeTerms<T>(pair.x)),
        y_terms(pair.TakeTerms<T>(pair.y)) {}

  LODE_HOST_DEVICE void operator()(int64_t i, Broadcast::Offsets at) const {
    const Derivatives<T> derivative = derivatives(x[at.x], y[at.y]);
    if (x_terms != nullptr) x_terms[i] = Chain(d_out[i], derivative.x);
    if (y_terms != nullptr) y_terms[i] = Chain(d_out[i], derivative.y);
  }

  Function derivatives;
  const T* x;
  const T* y;
  const T* d_out;
  T* x_terms;
  T* y_terms;
};

template <class Function>
absl::Status ChainPairs(const PairGradients& pair, Function derivatives) {
  VisitFloat(pair.d_out.dtype, [&]<class T>(T) {
    const PairChain<T, Function> chain(pair, derivatives);
    ForEachPair({pair.x.shape, pair.y.shape}, chain);
    for (const auto& [side, terms] :
         {std::pair(&pair.x, chain.x_terms), {&pair.y, chain.y_terms}}) {
      if (!pair.IsBroadcast(*side)) continue;
      SumElements(ReduceLayout::Onto(side->shape, pair.d_out.shape), terms, *side->gradient);
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
