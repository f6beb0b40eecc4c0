#include "ops/reduce/kernels/softmax.h"

#include <algorithm>
#include <cmath>

#include "framework/base/parallel.h"
#include "ops/reduce/kernels/lines.h"
#include "ops/simd/arrays/elementwise.h"
#include "ops/simd/arrays/gradients.h"
#include "ops/simd/arrays/reduce.h"

namespace lode::kernels {
namespace {

using simd::Arithmetic;

// Floats worked on at a time, in buffers on the stack.
constexpr int64_t kSoftmaxPiece = 512;

void LogSoftmaxOfRow(const float* x, float* out, int64_t count) {
  const auto [most, log_sum] = SoftmaxOfRow(x, count);
  simd::Combine(Arithmetic::kSubtract, {x}, {&most, true}, out, count,
                simd::Activation::Affine(1, -log_sum));
}

// Normalises down each of up to kSoftmaxPiece columns, whose rows lie `stride` apart.
void NormalizeColumns(const float* x, float* out, int64_t rows, int64_t columns, int64_t stride,
                      bool logarithm) {
  const auto combine = [&](Arithmetic op, const float* a, const float* b, float* to,
                           const simd::Activation& activation = {}) {
    simd::CombineRows(op, {a}, {b}, to, 1, columns, activation);
  };
  float most[kSoftmaxPiece];
  float sums[kSoftmaxPiece] = {};
  float powers[kSoftmaxPiece];
  simd::ReduceColumns(simd::Reduction::kMaximum, x, most, rows, columns, stride);
  for (int64_t at = 0; at < rows * stride; at += stride) {
    float* power = logarithm ? powers : out + at;
    combine(Arithmetic::kSubtract, x + at, most, power, simd::Activation::Exp());
    combine(Arithmetic::kAdd, sums, power, sums);
    if (logarithm) combine(Arithmetic::kSubtract, x + at, most, out + at);
  }
  for (int64_t i = 0; logarithm && i < columns; ++i) sums[i] = std::log(sums[i]);
  for (int64_t at = 0; at < rows * stride; at += stride) {
    combine(logarithm ? Arithmetic::kSubtract : Arithmetic::kDivide, out + at, sums, out + at);
  }
}

}  // namespace

SoftmaxNormalizer<float> SoftmaxOfRow(const float* x, int64_t count) {
  float most = 0;
  simd::ReduceRows(simd::Reduction::kMaximum, x, &most, 1, count);
  double sum = 0;
  for (int64_t i = 0; i < count; i += kSoftmaxPiece) {
    const int64_t size = std::min(kSoftmaxPiece, count - i);
    float powers[kSoftmaxPiece];
    float part = 0;
    simd::CombineRows(Arithmetic::kSubtract, {x + i}, {&most, true}, powers, 1, size,
                      simd::Activation::Exp());
    simd::ReduceRows(simd::Reduction::kSum, powers, &part, 1, size);
    sum += part;
  }
  return {most, static_cast<float>(std::log(sum))};
}

absl::Status Infer(const NormalizeArgs& op) {
  op.out.ShapeLike(op.x);
  return CheckAxis(op.attrs.axis, op.x.rank()).status();
}

absl::Status RunCpu(const NormalizeArgs& op) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const AxisSplit split = LinesOf(op.x, op.attrs.axis);
  const bool logarithm = op.attrs.kind == NormalizeKind::kLogSoftmax;
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      const T* x = op.x.as<T>();
      const auto softmax = SoftmaxOf(x, split, line, Alone{});
      ForEachOnLine(split, line, Alone{}, [&](int64_t at) {
        op.out.as<T>()[at] = logarithm ? softmax.Log(x[at]) : softmax(x[at]);
      });
    }
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const NormalizeArgs& op) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const AxisSplit split = LinesOf(op.x, op.attrs.axis);
  const bool logarithm = op.attrs.kind == NormalizeKind::kLogSoftmax;
  const float* x = op.x.as<float>();
  float* out = op.out.as<float>();
  if (split.inner == 1 && !logarithm) {
    simd::Softmax(x, out, split.outer, split.size);
    return absl::OkStatus();
  }
  const int64_t pieces = (split.inner + kSoftmaxPiece - 1) / kSoftmaxPiece;
  const int64_t cost = 4 * split.size * std::min(split.inner, kSoftmaxPiece);
  ParallelRanges(split.outer * pieces, cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t column = i % pieces * kSoftmaxPiece;
      const int64_t start = i / pieces * split.size * split.inner + column;
      if (split.inner == 1) {
        LogSoftmaxOfRow(x + start, out + start, split.size);
      } else {
        NormalizeColumns(x + start, out + start, split.size,
                         std::min(kSoftmaxPiece, split.inner - column), split.inner, logarithm);
      }
    }
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const NormalizeBackwardArgs& op) {
  if (op.d_x == nullptr || op.out.numel() == 0) return absl::OkStatus();
  VisitFloat(op.out.dtype, [&]<class T>(T) {
    const SoftmaxChain<T> chain(op);
    ForEachLine(chain.split.outer * chain.split.inner, chain.split.size, chain);
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const NormalizeBackwardArgs& op) {
  const AxisSplit split = LinesOf(op.out, op.attrs.axis);
  if (op.d_x == nullptr || op.out.numel() == 0 || split.inner != 1) return RunCpu(op);
  simd::SoftmaxGradient(op.out.as<float>(), op.d_out.as<float>(), op.d_x->as<float>(), split.outer,
                        split.size,
                        /*logarithm=*/op.attrs.kind == NormalizeKind::kLogSoftmax);
  return absl::OkStatus();
}

}  // namespace lode::kernels
