#include <cmath>
#include <limits>

#include "ops/elementwise/kernels/cast.h"
#include "ops/elementwise/kernels/scalar.h"
#include "ops/reduce/kernels/cumsum_cumprod.h"

namespace lode::kernels {
namespace {

// exp(a - b), which is 1 even where both are the same infinity.
double ShareOfTotal(double a, double b) { return a == b ? 1 : std::exp(a - b); }

}  // namespace

absl::Status Infer(const RunningExtremeArgs& op) {
  LODE_REQUIRE(op.attrs.dtype == DType::kInt32 || op.attrs.dtype == DType::kInt64, "dtype is ",
               op.attrs.dtype, ", but must be int32 or int64");
  op.out.ShapeLike(op.x);
  op.indices.ShapeLike(op.x);
  op.indices.dtype = op.attrs.dtype;
  return CheckAxis(op.attrs.axis, op.x.rank()).status();
}

absl::Status RunCpu(const RunningExtremeArgs& op) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const AxisSplit split = LinesOf(op.x, op.attrs.axis);
  const bool largest = op.attrs.kind == RunningExtremeKind::kCummax;
  return ComputeAs(DType::kInt64, op.indices, op.scratch, [&](Operand& indices) {
    VisitNumber(op.x.dtype, [&]<class T>(T) {
      const T* x = op.x.as<T>();
      for (int64_t line = 0; line < split.outer * split.inner; ++line) {
        const int64_t start = LineStart(split, line);
        for (int64_t i = 0, best = 0; i < split.size; ++i) {
          const int64_t at = start + i * split.inner;
          const T so_far = x[start + best * split.inner];
          if (IsNaN(x[at]) || (largest ? x[at] >= so_far : x[at] <= so_far)) best = i;
          op.out.as<T>()[at] = x[start + best * split.inner];
          indices.as<int64_t>()[at] = best;
        }
      }
    });
    return absl::OkStatus();
  });
}

absl::Status Infer(const LogcumsumexpArgs& op) {
  if (op.attrs.flatten) {
    op.out.shape = {op.x.numel()};
  } else {
    op.out.ShapeLike(op.x);
  }
  return CheckAxis(op.attrs.axis, op.out.rank()).status();
}

absl::Status RunCpu(const LogcumsumexpArgs& op) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const AxisSplit split = LinesOf(op.x, op.attrs.axis, op.attrs.flatten);
  const Scan scan = {ReduceKind::kReduceSum, op.attrs.exclusive, op.attrs.reverse};
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    ForEachLine(split.outer * split.inner, split.size, [&](int64_t line, Alone) {
      double total = std::numeric_limits<T>::lowest();
      for (int64_t i = 0; i < split.size; ++i) {
        const int64_t at = scan.At(split, LineStart(split, line), i);
        const double x = op.x.as<T>()[at];
        const double larger = Maximum(total, x);
        const double next =
            i == 0 ? x : larger + std::log1p(ShareOfTotal(Minimum(total, x), larger));
        op.out.as<T>()[at] = static_cast<T>(scan.exclusive ? total : next);
        total = next;
      }
    });
  });
  return absl::OkStatus();
}

// An element's gradient sums d_out * exp(x - out) over the results that include it. That sum is
// carried backwards relative to the nearest such result, so that no exponential exceeds 1.
absl::Status RunCpu(const LogcumsumexpBackwardArgs& op) {
  if (op.d_x == nullptr || op.x.numel() == 0) return absl::OkStatus();
  const AxisSplit split = LinesOf(op.x, op.attrs.axis, op.attrs.flatten);
  const Scan scan = {ReduceKind::kReduceSum, op.attrs.exclusive, op.attrs.reverse};
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    ForEachLine(split.outer * split.inner, split.size, [&](int64_t line, Alone) {
      double carried = 0;
      double nearest = INFINITY;
      for (int64_t i = split.size - 1; i >= 0; --i) {
        const int64_t at = scan.At(split, LineStart(split, line), i);
        const auto include_result = [&] {
          const double out = op.out.as<T>()[at];
          carried = carried * ShareOfTotal(out, nearest) + op.d_out.as<T>()[at];
          nearest = out;
        };
        if (!scan.exclusive) include_result();
        op.d_x->as<T>()[at] = static_cast<T>(carried * ShareOfTotal(op.x.as<T>()[at], nearest));
        if (scan.exclusive) include_result();
      }
    });
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
