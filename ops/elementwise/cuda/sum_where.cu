#include <array>

#include "ops/elementwise/args.h"
#include "ops/elementwise/cuda/elementwise.h"

namespace lode::kernels {
namespace {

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

absl::Status RunCuda(const SumArgs& op, cuda::Context& gpu) {
  return VisitGpuType(op.out.dtype, [&]<class T>(T) { return LaunchSum<T>(op.x, op.out, gpu); });
}

absl::Status RunCuda(const WhereArgs& op, cuda::Context& gpu) {
  return VisitBySize(op.x.dtype, [&]<class T>(T) { return LaunchWhere<T>(op, gpu); });
}

}  // namespace lode::kernels
