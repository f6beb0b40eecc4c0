// What CUDA products and convolutions do to their sums before they store them.
#pragma once

#include "ops/cuda/context.h"
#include "ops/cuda/floats.h"
#include "ops/elementwise/kernels/broadcast.h"
#include "ops/elementwise/rewrites/activation.h"

namespace lode::kernels {

// Out of line, or each kernel would hold many copies of every smooth function.
__device__ __attribute__((noinline)) inline float ActivateOutOfLine(simd::Activation f, float x) {
  return Activate(f, x);
}

template <simd::Activation::Kind kKind, int kLanes>
__device__ cuda::Floats<kLanes> ActivateAs(simd::Activation f, cuda::Floats<kLanes> x) {
  f.kind = kKind;  // A constant, which leaves the compiler one case.
  LODE_UNROLL
  for (int i = 0; i < kLanes; ++i) x[i] = Activate(f, x[i]);
  return x;
}

// Looks at the kind once for all the lanes, if the function costs less than looking does.
template <int kLanes>
__device__ cuda::Floats<kLanes> Activate(const simd::Activation& f, cuda::Floats<kLanes> x) {
  using Kind = simd::Activation::Kind;
  if (f.kind == Kind::kIdentity) return x;
  if (f.kind == Kind::kClip) return ActivateAs<Kind::kClip>(f, x);
  if (f.kind == Kind::kHardSwish) return ActivateAs<Kind::kHardSwish>(f, x);
  if (f.kind == Kind::kLeakyRelu) return ActivateAs<Kind::kLeakyRelu>(f, x);
  LODE_UNROLL
  for (int i = 0; i < kLanes; ++i) x[i] = ActivateOutOfLine(f, x[i]);
  return x;
}

// simd::Epilogue, with its arrays in device memory.
struct GpuEpilogue {
  // A number that is in device memory if `address` is set.
  struct Number {
    __device__ float Get() const { return address != nullptr ? *address : value; }

    const float* address;
    float value;
  };

  bool does_nothing() const {
    return bias == nullptr && activation.kind == simd::Activation::Kind::kIdentity &&
           scale.address == nullptr && scale.value == 1 && shift.address == nullptr &&
           shift.value == 0 && residual == nullptr;
  }
  bool aligned() const { return cuda::Aligned16(bias, residual); }

  // For the sums of kLanes columns from `column` on, whose residuals start at `index`.
  template <int kLanes, class Index>
  __device__ cuda::Floats<kLanes> Apply(cuda::Floats<kLanes> x, Index column, Index index) const {
    using Pack = cuda::Floats<kLanes>;
    if (bias != nullptr) x += Pack::Load(bias + column);
    if (residual != nullptr && !residual_last) x += Pack::Load(residual + index);
    x = Activate(activation, x);
    const float factor = scale.Get();
    const float term = shift.Get();
    LODE_UNROLL
    for (int i = 0; i < kLanes; ++i) x[i] = Times(x[i], factor) + term;
    if (residual != nullptr && residual_last) x += Pack::Load(residual + index);
    return x;
  }

  const float* bias = nullptr;
  simd::Activation activation = {};
  Number scale = {nullptr, 1};
  Number shift = {nullptr, -0.0F};  // Adding it changes nothing, not even the sign of a zero.
  const float* residual = nullptr;
  bool residual_last = false;
};

// Finishes a matrix of `count` sums in place. The residual has the same shape.
absl::Status ApplyEpilogue(const GpuEpilogue& epilogue, float* sums, int64_t count, int64_t columns,
                           cuda::Context& gpu);

// The same where the sums and the residual broadcast, as the two sides of `pairs`.
absl::Status ApplyEpilogue(const GpuEpilogue& epilogue, const float* sums, const Broadcast& pairs,
                           int64_t columns, float* out, cuda::Context& gpu);

}  // namespace lode::kernels
