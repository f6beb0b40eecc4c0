#include "ops/math/softmax.h"

#include <algorithm>
#include <cmath>

#include "framework/base/parallel.h"
#include "ops/math/args.h"
#include "ops/math/lines.h"
#include "ops/simd/elementwise.h"
#include "ops/simd/reduce.h"

namespace lode::kernels {
namespace {

using simd::Arithmetic;

// Floats worked on at a time, in buffers on the stack.
constexpr int64_t kSoftmaxPiece = 512;

void LogSoftmaxOfRow(const float* x, float* out, int64_t count) {
  float most = 0;
  simd::ReduceRows(simd::Reduction::kMaximum, x, &most, 1, count);
  simd::Combine(Arithmetic::kSubtract, {x}, {&most, true}, out, count);
  double sum = 0;
  for (int64_t i = 0; i < count; i += kSoftmaxPiece) {
    const int64_t size = std::min(kSoftmaxPiece, count - i);
    float powers[kSoftmaxPiece];
    float part = 0;
    simd::Activate(simd::Activation::Exp(), out + i, powers, size);
    simd::ReduceRows(simd::Reduction::kSum, powers, &part, 1, size);
    sum += part;
  }
  const auto log_sum = static_cast<float>(std::log(sum));
  simd::Combine(Arithmetic::kSubtract, {out}, {&log_sum, true}, out, count);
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
      const int64_t start = LineStart(split, line);
      const T* x = op.x.as<T>() + start;
      T* out = op.out.as<T>() + start;
      const SoftmaxOf softmax(x, split.size, split.inner);
      for (int64_t i = 0; i < split.size * split.inner; i += split.inner) {
        out[i] = logarithm ? softmax.Log(x[i]) : softmax(x[i]);
      }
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

}  // namespace lode::kernels
