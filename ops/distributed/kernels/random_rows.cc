#include <tuple>

#include "framework/base/parallel.h"
#include "ops/creation/kernels/random.h"
#include "ops/distributed/args.h"

namespace lode::kernels {

absl::Status Infer(const RandomRowsArgs& op) {
  const std::vector<int64_t>& shape = op.attrs.shape;
  LODE_REQUIRE(shape.size() == 2 && shape[0] >= 0 && shape[1] >= 0, "shape must be two sizes");
  LODE_REQUIRE(op.attrs.dtype == DType::kFloat32 || op.attrs.dtype == DType::kFloat64, "dtype is ",
               op.attrs.dtype, ", but must be float32 or float64");
  LODE_REQUIRE(op.attrs.rank >= 0 && op.attrs.rank < op.attrs.ranks, "there is no rank ",
               op.attrs.rank, " among ", op.attrs.ranks, "; they count from 0");
  const Shape whole = {MultiplySizes(shape[0], op.attrs.ranks), shape[1]};
  LODE_RETURN_IF_ERROR(InContext(ByteSize(op.attrs.dtype, whole).status(), "the whole table"));
  op.out.dtype = op.attrs.dtype;
  op.out.shape = {shape[0], shape[1]};
  return absl::OkStatus();
}

absl::Status RunCpu(const RandomRowsArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const RandomRowsAttrs& attrs = op.attrs;
  RandomAttrs whole;
  whole.kind = attrs.distribution == Distribution::kUniformRandom ? RandomKind::kUniformRandom
               : attrs.distribution == Distribution::kGaussianRandom
                   ? RandomKind::kGaussianRandom
                   : RandomKind::kTruncatedGaussianRandom;
  std::tie(whole.seed, whole.min, whole.max, whole.mean, whole.deviation) =
      std::tie(attrs.seed, attrs.min, attrs.max, attrs.mean, attrs.deviation);
  const RandomSource source(whole);
  const int64_t width = op.out.shape[1];
  VisitFloat(op.out.dtype, [&]<class T>(T) {
    ParallelRanges(op.out.rows(), /*cost_per_item=*/100 * width, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t first = (row * attrs.ranks + attrs.rank) * width;
        for (int64_t i = 0; i < width; ++i)
          op.out.as<T>()[row * width + i] = source.At<T>(first + i);
      }
    });
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
