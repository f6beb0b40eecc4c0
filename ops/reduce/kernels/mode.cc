#include <algorithm>
#include <numeric>

#include "ops/elementwise/kernels/scalar.h"
#include "ops/reduce/args.h"
#include "ops/reduce/kernels/lines.h"

namespace lode::kernels {

absl::Status Infer(const ModeArgs& op) {
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(op.attrs.axis, op.x.rank()));
  LODE_REQUIRE(LinesOf(op.x, axis).size != 0, "axis ", axis, " of shape ", op.x.shape,
               " is empty, and so has no mode");
  op.out.shape = {};
  for (int i = 0; i < op.x.rank(); ++i) {
    if (i != axis || op.attrs.keepdim) op.out.shape.Append(i == axis ? 1 : op.x.shape[i]);
  }
  if (axis > 0) op.out.lod = op.x.lod;
  op.indices.ShapeLike(op.out);
  op.indices.dtype = DType::kInt64;
  return absl::OkStatus();
}

absl::Status RunCpu(const ModeArgs& op) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const AxisSplit split = LinesOf(op.x, op.attrs.axis);
  auto* order = op.scratch.Take<int64_t>(split.size);
  VisitNumber(op.x.dtype, [&]<class T>(T) {
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      const T* first = op.x.as<T>() + LineStart(split, line);
      const auto x = [&](int64_t i) { return first[i * split.inner]; };
      std::iota(order, order + split.size, 0);
      std::sort(order, order + split.size, [&](int64_t a, int64_t b) {
        return SortsBefore(x(a), x(b)) || (a < b && !SortsBefore(x(b), x(a)));
      });
      int64_t best = 0;
      for (int64_t i = 0, run = 0, longest = 0; i < split.size; ++i) {
        run = i > 0 && x(order[i]) == x(order[i - 1]) ? run + 1 : 1;
        if (run <= longest) continue;
        longest = run;
        best = order[i];
      }
      op.out.as<T>()[line] = x(best);
      op.indices.as<int64_t>()[line] = best;
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
