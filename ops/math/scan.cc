#include "ops/math/lines.h"
#include "ops/math/reduce.h"

namespace lode::kernels {
namespace {

struct Scan {
  ReduceKind kind;
  bool exclusive;
  bool reverse;
};

void ScanLines(const Scan& scan, const AxisSplit& split, const Operand& x, Operand& out) {
  if (x.numel() == 0) return;
  VisitNumber(x.dtype, [&]<class T>(T) {
    using Total = Accumulator<T>;
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      const int64_t start = LineStart(split, line);
      auto total = JoinIdentity<Total>(scan.kind);
      for (int64_t i = 0; i < split.size; ++i) {
        const int64_t at = start + (scan.reverse ? split.size - 1 - i : i) * split.inner;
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

absl::Status Infer(const CumprodArgs& op) {
  op.out.ShapeLike(op.x);
  return CheckAxis(op.attrs.dim, op.x.rank()).status();
}

absl::Status RunCpu(const CumprodArgs& op) {
  ScanLines({ReduceKind::kReduceProd, op.attrs.exclusive, op.attrs.reverse},
            LinesOf(op.x, op.attrs.dim), op.x, op.out);
  return absl::OkStatus();
}

}  // namespace lode::kernels
