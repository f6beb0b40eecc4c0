
#include "ops/elementwise/args.h"
#include "ops/elementwise/kernels/scalar.h"
#include "ops/simd/arrays/elementwise.h"

namespace lode::kernels {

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
