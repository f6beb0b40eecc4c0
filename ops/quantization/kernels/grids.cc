#include "ops/quantization/kernels/grids.h"

#include <algorithm>
#include <cmath>

#include "ops/quantization/kernels/levels.h"

namespace lode::kernels {

absl::Status Infer(const MakeGridArgs& op) {
  op.out.shape = {sizeof(simd::Grid) / sizeof(float)};
  return absl::OkStatus();
}

absl::Status RunCpu(const MakeGridArgs& op) {
  const MakeGridAttrs& attrs = op.attrs;
  const float scale = *op.scale.as<float>();
  const float unit = op.unit != nullptr ? *op.unit->as<float>() : 1;
  for (const float each : {scale, unit}) {
    LODE_REQUIRE(each >= 0 && std::isfinite(each), "a quantiser's scale is ", each,
                 ", but must be a largest magnitude. Calibrate the model again");
  }
  const Quantizer level = {attrs.highest, attrs.ties_to_even};
  // Vectors round ties to even. A factor that is larger by two last bits sends them away from zero.
  const float nudge = attrs.ties_to_even ? 1 : 1 + 0x1p-22F;
  *op.out.as<simd::Grid>() = {.inverse = level.Inverse(scale) * nudge,
                              .step = op.unit != nullptr ? unit / attrs.range : 1,
                              .low = level(std::min(attrs.least, 0.0F), scale),
                              .high = level(INFINITY, scale)};
  return absl::OkStatus();
}

absl::Status Infer(const RoundToGridArgs& op) {
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const RoundToGridArgs& op) {
  simd::RoundToGrid({op.x.data}, op.x.numel(), *op.grid.as<simd::Grid>(), {op.out.data});
  return absl::OkStatus();
}

absl::Status Infer(const EncodeLevelsArgs& op) {
  op.out.dtype = DType::kUInt8;
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const EncodeLevelsArgs& op) {
  return CheckEncoded(simd::RoundToGrid(EncodedOf(op.x, op.x_grid), op.x.numel(),
                                        *op.grid.as<simd::Grid>(), EncodedOf(op.out, &op.grid)));
}

absl::Status Infer(const DecodeLevelsArgs& op) {
  op.out.dtype = DType::kFloat32;
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const DecodeLevelsArgs& op) {
  simd::Requantize(EncodedOf(op.x, &op.grid), op.x.numel(), {}, {op.out.data});
  return absl::OkStatus();
}

}  // namespace lode::kernels
