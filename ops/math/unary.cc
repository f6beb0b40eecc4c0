#include "ops/math/unary.h"

#include "framework/base/parallel.h"
#include "ops/math/activation.h"
#include "ops/simd/elementwise.h"
#include "ops/simd/gradients.h"

namespace lode::kernels {
namespace {

constexpr int64_t kCostOfScalarFunction = 8;

template <class Args>
void MapElements(const Args& op) {
  ParallelRanges(op.x.numel(), kCostOfScalarFunction, [&](int64_t begin, int64_t end) {
    const auto attrs = op.attrs;  // A copy, which stores to the output cannot change.
    VisitNumberOrBool(op.x.dtype, [&]<class T>(T) {
      Visit(attrs.kind, [&]<class Kind>(Kind kind) {
        if constexpr (HasUnaryFunctor<Kind, T, decltype(attrs)>) {
          const auto* x = static_cast<const T*>(op.x.data);
          auto* out = static_cast<decltype(Apply(kind, *x, attrs))*>(op.out.data);
          for (int64_t i = begin; i < end; ++i) out[i] = Apply(kind, x[i], attrs);
        }
      });
    });
  });
}

}  // namespace

absl::Status Infer(const UnaryArgs& op) {
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const UnaryArgs& op) {
  MapElements(op);
  return absl::OkStatus();
}

absl::Status RunTuned(const UnaryArgs& op) {
  const float* x = op.x.as<float>();
  float* out = op.out.as<float>();
  const UnaryKind kind = op.attrs.kind;
  if (const auto activation = ActivationOf(op.attrs)) {
    simd::Activate(*activation, x, out, op.x.numel());
  } else if (kind == UnaryKind::kSquare || (kind == UnaryKind::kPow && op.attrs.factor == 2)) {
    simd::Combine(simd::Arithmetic::kMultiply, {x}, {x}, out, op.x.numel());
  } else if (kind == UnaryKind::kAbs) {
    simd::Activate(simd::Activation::LeakyRelu(-1), x, out, op.x.numel());
  } else {
    MapElements(op);
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const UnaryBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  ParallelRanges(op.x.numel(), kCostOfScalarFunction, [&](int64_t begin, int64_t end) {
    VisitFloat(op.x.dtype, [&]<class T>(T) {
      Visit(op.attrs.kind, [&]<class Kind>(Kind) {
        const UnaryChain<Kind, T> chain(op);
        for (int64_t i = begin; i < end; ++i) chain(i);
      });
    });
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const UnaryBackwardArgs& op) {
  const std::optional<simd::Activation> activation = ActivationOf(op.attrs);
  if (op.d_x == nullptr || !activation || !simd::HasGradient(*activation)) return RunCpu(op);
  const bool at_y = Visit(op.attrs.kind, []<class Kind>(Kind) { return HasSlopeAtY<Kind>; });
  simd::ActivationGradient(*activation, (at_y ? op.out : op.x).as<float>(), op.d_out.as<float>(),
                           op.d_x->as<float>(), op.x.numel());
  return absl::OkStatus();
}

absl::Status Infer(const PredicateArgs& op) {
  op.out.ShapeLike(op.x);
  op.out.dtype = DType::kBool;
  return absl::OkStatus();
}

absl::Status RunCpu(const PredicateArgs& op) {
  MapElements(op);
  return absl::OkStatus();
}

}  // namespace lode::kernels
