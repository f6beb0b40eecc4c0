#include <array>

#include "framework/op/convert.h"
#include "framework/tensor/half_bits.h"
#include "ops/elementwise/args.h"
#include "ops/elementwise/cuda/elementwise.h"

namespace lode::kernels {
namespace {

template <class From>
absl::Status LaunchCast(const Operand& input, Operand& output, cuda::Context& gpu) {
  const From* x = input.as<From>();
  void* out = output.data;
  const DType dtype = output.dtype;
  return gpu.ForEach(input.numel(), [=] __device__(int64_t i) {
    const From value = x[i];
    // clang-format off
    switch (dtype) {
      case DType::kBool: static_cast<bool*>(out)[i] = value != 0; break;
      case DType::kInt8:
      case DType::kUInt8: static_cast<int8_t*>(out)[i] = ConvertTo<int8_t>(value); break;
      case DType::kInt16:
      case DType::kUInt16: static_cast<int16_t*>(out)[i] = ConvertTo<int16_t>(value); break;
      case DType::kInt32: static_cast<int32_t*>(out)[i] = ConvertTo<int32_t>(value); break;
      case DType::kInt64: static_cast<int64_t*>(out)[i] = ConvertTo<int64_t>(value); break;
      case DType::kFloat16: static_cast<uint16_t*>(out)[i] = internal::Float16Bits(value); break;
      case DType::kBFloat16: static_cast<uint16_t*>(out)[i] = internal::BFloat16Bits(value); break;
      case DType::kFloat32: static_cast<float*>(out)[i] = static_cast<float>(value); break;
      case DType::kFloat64: static_cast<double*>(out)[i] = static_cast<double>(value); break;
    }
    // clang-format on
  });
}

}  // namespace

absl::Status CastOnGpu(const Operand& x, Operand& out, cuda::Context& gpu) {
  if (x.dtype == DType::kUInt8) return LaunchCast<uint8_t>(x, out, gpu);
  return VisitNumberOrBool(x.dtype, [&]<class T>(T) { return LaunchCast<T>(x, out, gpu); });
}

absl::Status RunCuda(const CastArgs& op, cuda::Context& gpu) {
  return CastOnGpu(op.x, op.out, gpu);
}

}  // namespace lode::kernels
