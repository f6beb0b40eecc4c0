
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
