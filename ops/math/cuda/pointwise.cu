#include <array>

#include "framework/tensor/half_bits.h"
#include "ops/math/cuda/elementwise.h"
#include "ops/math/pointwise.h"

namespace lode::kernels {
namespace {

template <class T, class Functor>
absl::Status LaunchMap(const Operand& input, Operand& output, Functor functor, cuda::Context& gpu) {
  const T* x = input.as<T>();
  T* out = output.as<T>();
  return gpu.ForEach(input.numel(), [=] __device__(int64_t i) { out[i] = functor(x[i]); });
}

template <template <class> class Functor, class Args>
absl::Status MapNumbersOnGpu(const Args& op, cuda::Context& gpu) {
  const auto launch = [&]<class T>(T) {
    return LaunchMap<T>(op.x, op.out, Functor<T>(op.attrs), gpu);
  };
  return op.x.dtype == DType::kFloat32 ? launch(float{}) : VisitIndex(op.x.dtype, launch);
}

// Each launch adds several terms to what the earlier ones left in the output.
template <class T>
absl::Status LaunchSum(InputList terms, Operand& output, cuda::Context& gpu) {
  constexpr int kTermsPerLaunch = 8;
  T* out = output.as<T>();
  for (size_t first = 0; first < terms.size(); first += kTermsPerLaunch) {
    std::array<const T*, kTermsPerLaunch> some = {};
    const InputList part = terms.subspan(first, kTermsPerLaunch);
    for (size_t i = 0; i < part.size(); ++i) some[i] = part[i]->as<T>();
    LODE_RETURN_IF_ERROR(gpu.ForEach(output.numel(), [=] __device__(int64_t i) {
      T total = first == 0 ? T{} : out[i];
      for (const T* term : some) total = term != nullptr ? Plus(total, term[i]) : total;
      out[i] = total;
    }));
  }
  return absl::OkStatus();
}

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

template <class T>
absl::Status LaunchWhere(const WhereArgs& op, cuda::Context& gpu) {
  const auto* condition = op.condition.as<uint8_t>();  // A file may hold any byte.
  const T* x = op.x.as<T>();
  const T* y = op.y.as<T>();
  T* out = op.out.as<T>();
  return gpu.ForEach(op.out.numel(),
                     [=] __device__(int64_t i) { out[i] = condition[i] != 0 ? x[i] : y[i]; });
}

}  // namespace

absl::Status RunCuda(const ScaleArgs& op, cuda::Context& gpu) {
  return MapNumbersOnGpu<Scaler>(op, gpu);
}

absl::Status RunCuda(const ClipArgs& op, cuda::Context& gpu) {
  LODE_RETURN_IF_ERROR(CheckClipBounds(op.attrs));
  return MapNumbersOnGpu<Clipper>(op, gpu);
}

absl::Status RunCuda(const ClipBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr) return absl::OkStatus();
  const Clipper<float> clipper(op.attrs);
  const float* y = op.out.as<float>();
  const float* d_y = op.d_out.as<float>();
  float* d_x = op.d_x->as<float>();
  return gpu.ForEach(op.out.numel(),
                     [=] __device__(int64_t i) { d_x[i] = clipper.Chain(y[i], d_y[i]); });
}

absl::Status RunCuda(const SumArgs& op, cuda::Context& gpu) {
  return VisitGpuType(op.out.dtype, [&]<class T>(T) { return LaunchSum<T>(op.x, op.out, gpu); });
}

absl::Status CastOnGpu(const Operand& x, Operand& out, cuda::Context& gpu) {
  if (x.dtype == DType::kUInt8) return LaunchCast<uint8_t>(x, out, gpu);
  return VisitNumberOrBool(x.dtype, [&]<class T>(T) { return LaunchCast<T>(x, out, gpu); });
}

absl::Status RunCuda(const CastArgs& op, cuda::Context& gpu) {
  return CastOnGpu(op.x, op.out, gpu);
}

absl::Status RunCuda(const WhereArgs& op, cuda::Context& gpu) {
  return VisitBySize(op.x.dtype, [&]<class T>(T) { return LaunchWhere<T>(op, gpu); });
}

}  // namespace lode::kernels
