#include "ops/elementwise/kernels/unary.h"

#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/cast.h"
#include "ops/elementwise/rewrites/activation.h"
#include "ops/simd/arrays/elementwise.h"
#include "ops/simd/arrays/gradients.h"

namespace lode::kernels {
namespace {

constexpr int64_t kCostOfScalarFunction = 8;

template <class Args>
absl::Status MapElements(const Args& op) {
  using Attrs = std::remove_cvref_t<decltype(op.attrs)>;
  if (IsNarrowInteger(op.x.dtype)) {
    const Operand x = ConvertedTo(DType::kInt32, op.x, op.scratch);
    return ComputeAs(op.out.dtype == DType::kBool ? DType::kBool : x.dtype, op.out, op.scratch,
                     [&](Operand& out) {
                       return MapElements(Args{x, out, op.attrs, op.scratch});
                     });
  }
  return VisitNumberOrBool(op.x.dtype, [&]<class T>(T) {
    return Visit(op.attrs.kind, [&]<class Kind>(Kind kind) {
      static_assert(HasUnaryFunctor<Kind, float, Attrs> || HasUnaryFunctor<Kind, int64_t, Attrs>,
                    "an op in unary.textproto has no functor in unary.h");
      if constexpr (HasUnaryFunctor<Kind, T, Attrs>) {
        ParallelRanges(op.x.numel(), kCostOfScalarFunction, [&](int64_t begin, int64_t end) {
          const Attrs attrs = op.attrs;  // A copy, which stores to the output cannot change.
          const auto* x = static_cast<const T*>(op.x.data);
          auto* out = static_cast<decltype(Apply(kind, *x, attrs))*>(op.out.data);
          for (int64_t i = begin; i < end; ++i) out[i] = Apply(kind, x[i], attrs);
        });
        return absl::OkStatus();
      } else {
        return MissingFunctor();
      }
    });
  });
}

}  // namespace

absl::Status Infer(const UnaryArgs& op) {
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const UnaryArgs& op) { return MapElements(op); }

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
    return MapElements(op);
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const UnaryBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  return VisitFloat(op.x.dtype, [&]<class T>(T) {
    return Visit(op.attrs.kind, [&]<class Kind>(Kind) {
      if constexpr (HasDerivativeAtX<Kind> || HasDerivativeAtY<Kind>) {
        const UnaryChain<Kind, T> chain(op);
        ParallelRanges(op.x.numel(), kCostOfScalarFunction, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) chain(i);
        });
        return absl::OkStatus();
      } else {
        return MissingFunctor();
      }
    });
  });
}

absl::Status RunTuned(const UnaryBackwardArgs& op) {
  const std::optional<simd::Activation> activation = ActivationOf(op.attrs);
  if (op.d_x == nullptr || !activation || !simd::HasGradient(*activation)) return RunCpu(op);
  const bool at_y = Visit(op.attrs.kind, []<class Kind>(Kind) { return HasDerivativeAtY<Kind>; });
  simd::ActivationGradient(*activation, (at_y ? op.out : op.x).as<float>(), op.d_out.as<float>(),
                           op.d_x->as<float>(), op.x.numel());
  return absl::OkStatus();
}

absl::Status Infer(const PredicateArgs& op) {
  op.out.ShapeLike(op.x);
  op.out.dtype = DType::kBool;
  return absl::OkStatus();
}

absl::Status RunCpu(const PredicateArgs& op) { return MapElements(op); }

}  // namespace lode::kernels
