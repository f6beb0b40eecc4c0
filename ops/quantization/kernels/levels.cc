#include "ops/quantization/kernels/levels.h"

namespace lode::kernels {
namespace {

absl::Status InferScaled(const Operand& x, const Operand& scale, int64_t axis, Operand& out) {
  LODE_REQUIRE(axis < x.rank(), "the scales go along axis ", axis, ", but X has shape ", x.shape);
  const int64_t count = axis < 0 ? 1 : x.shape[static_cast<int>(axis)];
  LODE_REQUIRE(Compatible(scale.numel(), count), "the scale has shape ", scale.shape,
               ", but must hold ", count,
               count == 1 ? " number" : " numbers, one for each channel");
  out.dtype = DType::kFloat32;
  out.ShapeLike(x);
  return absl::OkStatus();
}

template <class T, class Args, class Function>
void MapWithScales(const Args& op, const Function& function) {
  if (op.x.numel() == 0) return;
  const AxisSplit split = SplitByScales(op.x, op.attrs.axis);
  const T* x = op.x.template as<T>();
  float* out = op.out.template as<float>();
  for (int64_t line = 0; line < split.outer * split.size; ++line) {
    const float scale = op.scale.template as<float>()[line % split.size];
    for (int64_t i = 0; i < split.inner; ++i) *out++ = function(*x++, scale);
  }
}

}  // namespace

absl::Status Infer(const ToLevelsArgs& op) {
  return InferScaled(op.x, op.scale, op.attrs.axis, op.out);
}

absl::Status RunCpu(const ToLevelsArgs& op) {
  MapWithScales<float>(op, Quantizer{op.attrs.highest, op.attrs.ties_to_even});
  return absl::OkStatus();
}

absl::Status Infer(const FromLevelsArgs& op) {
  LODE_REQUIRE(op.attrs.range > 0, "the range of the levels is ", op.attrs.range,
               ", but must be above 0");
  return InferScaled(op.x, op.scale, op.attrs.axis, op.out);
}

absl::Status RunCpu(const FromLevelsArgs& op) {
  const Dequantizer dequantize = {op.attrs.range};
  op.x.dtype == DType::kInt8 ? MapWithScales<int8_t>(op, dequantize)
                             : MapWithScales<float>(op, dequantize);
  return absl::OkStatus();
}

}  // namespace lode::kernels
