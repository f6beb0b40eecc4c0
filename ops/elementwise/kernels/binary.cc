#include "ops/elementwise/kernels/binary.h"

#include "ops/elementwise/kernels/cast.h"

namespace lode::kernels {
namespace {

template <class Args>
absl::Status InferPairs(const Args& op) {
  if (op.x.rank() >= op.y.rank()) op.out.lod = op.x.lod;
  return InferBroadcast(op.x.shape, op.y.shape, op.attrs.axis, op.out.shape);
}

template <class Args>
absl::Status ApplyToPairs(const Args& op) {
  if (IsNarrowInteger(op.x.dtype)) {
    const Operand x = ConvertedTo(DType::kInt32, op.x, op.scratch);
    const Operand y = ConvertedTo(DType::kInt32, op.y, op.scratch);
    return ComputeAs(op.out.dtype == DType::kBool ? DType::kBool : x.dtype, op.out, op.scratch,
                     [&](Operand& out) {
                       return ApplyToPairs(Args{x, y, out, op.attrs, op.scratch});
                     });
  }
  const Broadcast layout(op.x.shape, op.y.shape, op.attrs.axis);
  return VisitNumberOrBool(op.x.dtype, [&]<class T>(T) {
    return Visit(op.attrs.kind, [&]<class Kind>(Kind) {
      static_assert(HasBinaryFunctor<Kind, float> || HasBinaryFunctor<Kind, int64_t>,
                    "an op in binary.textproto has no functor in binary.h");
      if constexpr (HasBinaryFunctor<Kind, T>) {
        using Result = decltype(Apply(Kind{}, T{}, T{}));
        MapPairs(layout, static_cast<const T*>(op.x.data), static_cast<const T*>(op.y.data),
                 static_cast<Result*>(op.out.data), [](T x, T y) { return Apply(Kind{}, x, y); });
        return absl::OkStatus();
      } else {
        return MissingFunctor();
      }
    });
  });
}

// The shape, of X's rank, that Alpha stands for.
template <class Args>
Shape SlopeShape(const Args& op) {
  const int rank = op.x.rank();
  const int channels = op.attrs.data_format == PreluFormat::kNchw ? 1 : rank - 1;
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    const bool varies = op.attrs.mode == PreluMode::kElement
                            ? axis > 0
                            : op.attrs.mode == PreluMode::kChannel && axis == channels;
    shape.Append(varies ? op.x.shape[axis] : 1);
  }
  return shape;
}

}  // namespace

std::optional<simd::Arithmetic> ArithmeticOf(BinaryKind kind) {
  // clang-format off
  switch (kind) {
    case BinaryKind::kElementwiseAdd: return simd::Arithmetic::kAdd;
    case BinaryKind::kElementwiseSub: return simd::Arithmetic::kSubtract;
    case BinaryKind::kElementwiseMul: return simd::Arithmetic::kMultiply;
    case BinaryKind::kElementwiseDiv: return simd::Arithmetic::kDivide;
    case BinaryKind::kElementwiseMax: return simd::Arithmetic::kMaximum;
    case BinaryKind::kElementwiseMin: return simd::Arithmetic::kMinimum;
    default: return std::nullopt;
  }
  // clang-format on
}

absl::Status Infer(const BinaryArgs& op) { return InferPairs(op); }

absl::Status RunCpu(const BinaryArgs& op) {
  if (IsDivision(op.attrs.kind) && !IsFloating(op.y.dtype) && op.out.numel() > 0) {
    for (int64_t i = 0, count = op.y.numel(); i < count; ++i) {
      if (op.y.IndexAt(i) == 0) return DivisionByZero(0, i, 0);
    }
  }
  return ApplyToPairs(op);
}

absl::Status RunTuned(const BinaryArgs& op) {
  const std::optional<simd::Arithmetic> arithmetic = ArithmeticOf(op.attrs.kind);
  if (!arithmetic) return RunCpu(op);
  CombinePairs(*arithmetic, {op.x.shape, op.y.shape, op.attrs.axis}, op.x.as<float>(),
               op.y.as<float>(), op.out.as<float>());
  return absl::OkStatus();
}

PairGradients GradientsOf(const BinaryBackwardArgs& op) {
  const auto side = [&](const Operand& input, Operand* gradient) {
    return PairGradients::Side{input.data, AlignedTo(op.d_out.rank(), input.shape, op.attrs.axis),
                               gradient};
  };
  return {side(op.x, op.d_x), side(op.y, op.d_y), op.d_out, op.scratch};
}

absl::Status RunCpu(const BinaryBackwardArgs& op) {
  return Visit(op.attrs.kind, [&]<class Kind>(Kind) {
    if constexpr (HasBinaryDerivatives<Kind>) {
      return ChainPairs(GradientsOf(op), BinaryDerivatives<Kind>{});
    } else {
      return MissingFunctor();
    }
  });
}

absl::Status RunTuned(const BinaryBackwardArgs& op) {
  if (op.attrs.kind != BinaryKind::kElementwiseMul) return RunCpu(op);
  const PairGradients pair = GradientsOf(op);
  for (const auto& [side, other] : {std::pair(&pair.x, &pair.y), {&pair.y, &pair.x}}) {
    if (side->gradient == nullptr) continue;
    auto* terms = pair.TakeTerms<float>(*side);
    CombinePairs(simd::Arithmetic::kChain, {op.d_out.shape, other->shape}, op.d_out.as<float>(),
                 static_cast<const float*>(other->values), terms);
    if (!pair.IsBroadcast(*side)) continue;
    SumFloats(ReduceLayout::Onto(side->shape, op.d_out.shape), terms, *side->gradient, op.scratch);
  }
  return absl::OkStatus();
}

absl::Status Infer(const CompareArgs& op) {
  op.out.dtype = DType::kBool;
  return InferPairs(op);
}

absl::Status RunCpu(const CompareArgs& op) { return ApplyToPairs(op); }

Broadcast PreluLayout(const PreluArgs& op) { return {op.x.shape, SlopeShape(op)}; }

absl::Status Infer(const PreluArgs& op) {
  LODE_REQUIRE(op.attrs.mode != PreluMode::kChannel || op.x.rank() >= 2, "X has shape ", op.x.shape,
               ", but needs a batch axis and a channel axis for the mode 'channel'");
  const int64_t slopes = SlopeShape(op).numel();
  LODE_REQUIRE(Compatible(op.alpha.numel(), slopes), "Alpha has shape ", op.alpha.shape,
               ", but in this mode X of shape ", op.x.shape, " needs ", slopes, " slopes");
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const PreluArgs& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    MapPairs(PreluLayout(op), op.x.as<T>(), op.alpha.as<T>(), op.out.as<T>(),
             [](T x, T slope) { return x < 0 ? slope * x : x; });
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const PreluArgs& op) {
  CombinePairs(simd::Arithmetic::kScaleNegative, PreluLayout(op), op.x.as<float>(),
               op.alpha.as<float>(), op.out.as<float>());
  return absl::OkStatus();
}

PairGradients GradientsOf(const PreluBackwardArgs& op) {
  return {{op.x.data, op.x.shape, op.d_x},
          {op.alpha.data, SlopeShape(op), op.d_alpha},
          op.d_out,
          op.scratch};
}

absl::Status RunCpu(const PreluBackwardArgs& op) {
  return ChainPairs(GradientsOf(op), PreluDerivatives{});
}

}  // namespace lode::kernels
