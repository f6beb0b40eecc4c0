#include "ops/math/pointwise.h"

#include <algorithm>
#include <cstring>

#include "framework/base/parallel.h"
#include "ops/simd/elementwise.h"
#include "ops/simd/gradients.h"

namespace lode::kernels {
namespace {

template <template <class> class Functor, class Args>
void MapNumbers(const Args& op) {
  VisitNumber(op.x.dtype, [&]<class T>(T) {
    const auto* x = static_cast<const T*>(op.x.data);
    std::transform(x, x + op.x.numel(), static_cast<T*>(op.out.data), Functor<T>(op.attrs));
  });
}

}  // namespace

absl::Status Infer(const ScaleArgs& op) {
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const ScaleArgs& op) {
  MapNumbers<Scaler>(op);
  return absl::OkStatus();
}

absl::Status RunTuned(const ScaleArgs& op) {
  const Scaler<float> scaler(op.attrs);
  const auto affine = simd::Activation::Affine(scaler.factor, scaler.after);
  if (scaler.before == 0) {
    simd::Activate(affine, op.x.as<float>(), op.out.as<float>(), op.x.numel());
  } else {
    simd::Combine(simd::Arithmetic::kAdd, {op.x.as<float>()}, {&scaler.before, /*scalar=*/true},
                  op.out.as<float>(), op.x.numel(), affine);
  }
  return absl::OkStatus();
}

absl::Status Infer(const ClipArgs& op) {
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const ClipArgs& op) {
  LODE_RETURN_IF_ERROR(CheckClipBounds(op.attrs));
  MapNumbers<Clipper>(op);
  return absl::OkStatus();
}

absl::Status RunTuned(const ClipArgs& op) {
  LODE_RETURN_IF_ERROR(CheckClipBounds(op.attrs));
  simd::Activate(simd::Activation::Clip(op.attrs.min, op.attrs.max), op.x.as<float>(),
                 op.out.as<float>(), op.x.numel());
  return absl::OkStatus();
}

absl::Status RunCpu(const ClipBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  VisitFloat(op.out.dtype, [&]<class T>(T) {
    const Clipper<T> clipper(op.attrs);
    std::transform(op.out.as<T>(), op.out.as<T>() + op.out.numel(), op.d_out.as<T>(),
                   op.d_x->as<T>(), [&](T y, T d_y) { return clipper.Chain(y, d_y); });
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const ClipBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  simd::ActivationGradient(simd::Activation::Clip(op.attrs.min, op.attrs.max), op.out.as<float>(),
                           op.d_out.as<float>(), op.d_x->as<float>(), op.out.numel());
  return absl::OkStatus();
}

absl::Status Infer(const SumArgs& op) {
  op.out.ShapeLike(*op.x[0]);
  for (const Operand* term : op.x.subspan(1)) {
    LODE_REQUIRE(Compatible(term->shape, op.out.shape), "the terms have shapes ", op.out.shape,
                 " and ", term->shape, ", which must be equal; elementwise_add broadcasts");
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const SumArgs& op) {
  VisitNumber(op.out.dtype, [&]<class T>(T) {
    for (int64_t i = 0, count = op.out.numel(); i < count; ++i) {
      T total = 0;
      for (const Operand* term : op.x) total = Plus(total, term->as<T>()[i]);
      op.out.as<T>()[i] = total;
    }
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const SumArgs& op) {
  if (op.x.size() == 1) return RunCpu(op);
  const float* total = op.x[0]->as<float>();
  for (const Operand* term : op.x.subspan(1)) {
    simd::Combine(simd::Arithmetic::kAdd, {total}, {term->as<float>()}, op.out.as<float>(),
                  op.out.numel());
    total = op.out.as<float>();
  }
  return absl::OkStatus();
}

void CastElements(const Operand& x, DType dtype, void* out) {
  ParallelRanges(x.numel(), 2, [&](int64_t begin, int64_t end) {
    VisitDType(x.dtype, [&]<class From>(From) {
      VisitDType(dtype, [&]<class To>(To) {
        const From* from = x.as<From>();
        To* to = static_cast<To*>(out);
        for (int64_t i = begin, last = end; i < last; ++i) to[i] = ConvertTo<To>(from[i]);
      });
    });
  });
}

absl::Status Infer(const CastArgs& op) {
  op.out.ShapeLike(op.x);
  op.out.dtype = op.attrs.out_dtype;
  return absl::OkStatus();
}

absl::Status RunCpu(const CastArgs& op) {
  CastElements(op.x, op.out.dtype, op.out.data);
  return absl::OkStatus();
}

absl::Status Infer(const WhereArgs& op) {
  LODE_REQUIRE(op.x.dtype == op.y.dtype, "input Y is ", op.y.dtype, ", but X is ", op.x.dtype,
               "; cast one of them so that they agree");
  LODE_RETURN_IF_ERROR(CheckShape("X", op.x, op.condition.shape));
  LODE_RETURN_IF_ERROR(CheckShape("Y", op.y, op.condition.shape));
  op.out.ShapeLike(op.x);
  op.out.dtype = op.x.dtype;
  return absl::OkStatus();
}

absl::Status RunCpu(const WhereArgs& op) {
  VisitBySize(op.x.dtype, [&]<class T>(T) {
    const auto* condition = op.condition.as<uint8_t>();  // A file may hold any byte.
    const T* choices[] = {op.y.as<T>(), op.x.as<T>()};   // Indexed, as a branch would often miss.
    T* out = op.out.as<T>();
    for (int64_t i = 0, count = op.x.numel(); i < count; ++i)
      out[i] = choices[condition[i] != 0][i];
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
