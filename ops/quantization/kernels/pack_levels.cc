#include <algorithm>
#include <cmath>

#include "ops/elementwise/kernels/broadcast.h"
#include "ops/quantization/args.h"
#include "ops/simd/matmul/int8.h"
#include "ops/simd/matmul/packed_weights.h"

namespace lode::kernels {
namespace {

simd::GemmShape SizesOfLevels(const PackLevelsArgs& op) {
  const int depth_axis = op.attrs.transposed ? 1 : 0;
  return {.k = op.levels.shape[depth_axis], .n = op.levels.shape[1 - depth_axis]};
}

Shape PackedShape(const simd::GemmShape& sizes, Precision precision) {
  return {simd::PackedWeights::ByteSize(simd::PackedMatrixSize(sizes.k, sizes.n, precision))};
}

}  // namespace

absl::Status Infer(const PackLevelsArgs& op) {
  op.out.dtype = DType::kUInt8;
  op.out.shape = PackedShape(SizesOfLevels(op), Precision::kFp32);
  return absl::OkStatus();
}

absl::Status RunCpu(const PackLevelsArgs& op) {
  const auto [rows, k, n] = SizesOfLevels(op);
  const auto* levels = op.levels.as<float>();
  const auto* scales = op.scales.as<float>();
  // Not short-circuited, so that it is vectorised.
  int outside = 0;
  int fractions = 0;
  for (int64_t i = 0, count = k * n; i < count; ++i) {
    constexpr float kRounder = 0x1.8p23F;
    outside |= static_cast<int>(!(std::abs(levels[i] + 0.5F) <= 127.5F));
    fractions |= static_cast<int>(levels[i] + kRounder - kRounder != levels[i]);
  }
  const bool in_bytes = outside == 0 && (fractions == 0 || op.attrs.rounds_fractions);
  auto& packed =
      simd::PackedWeights::Create(op.out.data, in_bytes ? Precision::kInt8 : Precision::kFp32);
  op.out.shape = PackedShape({.k = k, .n = n}, packed.precision);
  simd::MatrixView matrix =
      op.attrs.transposed ? simd::MatrixView{levels, 1, k} : simd::MatrixView{levels, n};
  if (in_bytes) {
    const simd::Grid& grid = *op.grid.as<simd::Grid>();
    simd::PackInt8Matrix(matrix, k, n,
                         {static_cast<int>(grid.high - grid.low), fractions == 0, scales},
                         packed.panels());
    return absl::OkStatus();
  }
  auto* scaled = op.scratch.Take<float>(k * n);
  CombinePairs(simd::Arithmetic::kMultiply,
               {op.levels.shape, op.attrs.transposed ? Shape{n, 1} : Shape{n}}, levels, scales,
               scaled);
  matrix.data = scaled;
  simd::PackMatrix(matrix, k, n, packed.panels());
  return absl::OkStatus();
}

}  // namespace lode::kernels
