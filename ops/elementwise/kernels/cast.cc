
#include "ops/elementwise/kernels/cast.h"
#include "framework/base/parallel.h"
#include "framework/op/convert.h"
#include "ops/simd/arrays/elementwise.h"

namespace lode::kernels {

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

Operand ConvertedTo(DType dtype, const Operand& x, Scratch& scratch) {
  Operand converted = {.dtype = dtype, .shape = x.shape, .data = x.data};
  if (dtype == x.dtype) return converted;
  converted.data = scratch.Take<std::byte>(static_cast<int64_t>(converted.byte_size()));
  CastElements(x, dtype, converted.data);
  return converted;
}

absl::Status ComputeAs(DType dtype, Operand& out, Scratch& scratch,
                       absl::FunctionRef<absl::Status(Operand&)> compute) {
  if (dtype == out.dtype) return compute(out);
  Operand result = {.dtype = dtype, .shape = out.shape};
  result.data = scratch.Take<std::byte>(static_cast<int64_t>(result.byte_size()));
  LODE_RETURN_IF_ERROR(compute(result));
  CastElements(result, out.dtype, out.data);
  return absl::OkStatus();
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

}  // namespace lode::kernels
