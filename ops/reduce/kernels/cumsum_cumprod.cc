#include "ops/reduce/kernels/cumsum_cumprod.h"

namespace lode::kernels {
namespace {

void ScanLines(const Scan& scan, const AxisSplit& split, const Operand& x, Operand& out) {
  if (x.numel() == 0) return;
  VisitNumber(x.dtype, [&]<class T>(T) {
    using Total = Accumulator<T>;
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      const int64_t start = LineStart(split, line);
      auto total = JoinIdentity<Total>(scan.kind);
      for (int64_t i = 0; i < split.size; ++i) {
        const int64_t at = scan.At(split, start, i);
        const auto next = Join<Total>(scan.kind, total, x.as<T>()[at]);
        out.as<T>()[at] = static_cast<T>(scan.exclusive ? total : next);
        total = next;
      }
    }
  });
}

}  // namespace

absl::Status Infer(const CumsumArgs& op) {
  if (op.attrs.flatten) {
    op.out.shape = {op.x.numel()};
  } else {
    op.out.ShapeLike(op.x);
  }
  return CheckAxis(op.attrs.axis, op.out.rank()).status();
}

absl::Status RunCpu(const CumsumArgs& op) {
  ScanLines({ReduceKind::kReduceSum, op.attrs.exclusive, op.attrs.reverse},
            LinesOf(op.x, op.attrs.axis, op.attrs.flatten), op.x, op.out);
  return absl::OkStatus();
}

absl::Status RunCpu(const CumsumBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  ScanLines({ReduceKind::kReduceSum, op.attrs.exclusive, !op.attrs.reverse},
            LinesOf(op.x, op.attrs.axis, op.attrs.flatten), op.d_out, *op.d_x);
  return absl::OkStatus();
}

absl::Status Infer(const CumprodArgs& op) {
  op.out.ShapeLike(op.x);
  return CheckAxis(op.attrs.dim, op.x.rank()).status();
}

absl::Status RunCpu(const CumprodArgs& op) {
  ScanLines({ReduceKind::kReduceProd, op.attrs.exclusive, op.attrs.reverse},
            LinesOf(op.x, op.attrs.dim), op.x, op.out);
  return absl::OkStatus();
}

absl::Status RunCpu(const CumprodBackwardArgs& op) {
  if (op.d_x == nullptr || op.x.numel() == 0) return absl::OkStatus();
  const AxisSplit split = LinesOf(op.x, op.attrs.dim);
  const Scan scan = {ReduceKind::kReduceProd, op.attrs.exclusive, op.attrs.reverse};
  ScanLines({scan.kind, /*exclusive=*/true, scan.reverse}, split, op.x, *op.d_x);
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      FinishCumprodGradient(scan, split, line, op.x.as<T>(), op.d_out.as<T>(), op.d_x->as<T>());
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
