#include "ops/cuda/floats.h"
#include "ops/elementwise/cuda/elementwise.h"
#include "ops/elementwise/kernels/binary.h"

namespace lode::kernels {
namespace {

struct PairOperands {
  Broadcast layout;
  const void* x;
  const void* y;
  void* out;
};

// Four floats along the innermost axis, where an input has a stride of 1 or repeats one element.
__device__ cuda::Floats<4> LoadFour(const void* input, int64_t offset, int64_t stride) {
  const float* first = static_cast<const float*>(input) + offset;
  return stride != 0 ? cuda::Floats<4>::Load(first) : cuda::Floats<4>::Repeat(*first);
}

// Finding a pair costs more than arithmetic on it does, so a thread takes four.
template <class Kind>
absl::Status LaunchPairsInFours(const PairOperands& operands, cuda::Context& gpu) {
  return gpu.ForEach(operands.layout.count / 4, [=] __device__(int64_t i) {
    const Broadcast::Offsets at = PairAt(operands.layout, i * 4);
    cuda::Floats<4> x = LoadFour(operands.x, at.x, operands.layout.axes[0].x_stride);
    const cuda::Floats<4> y = LoadFour(operands.y, at.y, operands.layout.axes[0].y_stride);
    LODE_UNROLL
    for (int lane = 0; lane < 4; ++lane) x[lane] = Apply(Kind{}, x[lane], y[lane]);
    x.Store(static_cast<float*>(operands.out) + i * 4);
  });
}

template <class Kind>
concept IsArithmetic = std::same_as<Kind, Is<BinaryKind::kElementwiseAdd>> ||
    std::same_as<Kind, Is<BinaryKind::kElementwiseSub>> ||
    std::same_as<Kind, Is<BinaryKind::kElementwiseMul>> ||
    std::same_as<Kind, Is<BinaryKind::kElementwiseDiv>>;

template <class Kind, class T>
absl::Status LaunchPairs(const PairOperands& operands, cuda::Context& gpu) {
  if constexpr (IsArithmetic<Kind> && std::same_as<T, float>) {
    if (operands.layout.axes[0].size % 4 == 0 &&
        cuda::Aligned16(operands.x, operands.y, operands.out)) {
      return LaunchPairsInFours<Kind>(operands, gpu);
    }
  }
  using Result = decltype(Apply(Kind{}, T{}, T{}));
  const cuda::FaultReporter faults = gpu.Faults(DivisionByZero);
  return gpu.ForEach(operands.layout.count, [=] __device__(int64_t i) {
    const Broadcast::Offsets at = PairAt(operands.layout, i);
    const T x = static_cast<const T*>(operands.x)[at.x];
    const T y = static_cast<const T*>(operands.y)[at.y];
    const bool undefined = !Real<T> && IsDivision(Kind::value) && y == 0;
    if (undefined) faults.Report(0, at.y, 0);
    static_cast<Result*>(operands.out)[i] = undefined ? Result{} : Apply(Kind{}, x, y);
  });
}

template <class Args>
absl::Status PairOnGpu(const Args& op, cuda::Context& gpu) {
  const PairOperands operands = {
      {op.x.shape, op.y.shape, op.attrs.axis}, op.x.data, op.y.data, op.out.data};
  return VisitGpuType(op.x.dtype, [&]<class T>(T) {
    return Visit(op.attrs.kind, [&]<class Kind>(Kind) {
      if constexpr (HasBinaryFunctor<Kind, T>) {
        return LaunchPairs<Kind, T>(operands, gpu);
      } else {
        return MissingFunctor();
      }
    });
  });
}

}  // namespace

absl::Status RunCuda(const BinaryArgs& op, cuda::Context& gpu) { return PairOnGpu(op, gpu); }

absl::Status RunCuda(const CompareArgs& op, cuda::Context& gpu) { return PairOnGpu(op, gpu); }

absl::Status RunCuda(const PreluArgs& op, cuda::Context& gpu) {
  const Broadcast layout = PreluLayout(op);
  const float* x = op.x.as<float>();
  const float* slopes = op.alpha.as<float>();
  float* out = op.out.as<float>();
  return gpu.ForEach(layout.count, [=] __device__(int64_t i) {
    out[i] = x[i] < 0 ? x[i] * slopes[PairAt(layout, i).y] : x[i];
  });
}

absl::Status RunCuda(const BinaryBackwardArgs& op, cuda::Context& gpu) {
  return Visit(op.attrs.kind, [&]<class Kind>(Kind) {
    if constexpr (HasBinaryDerivatives<Kind>) {
      return ChainPairsOnGpu(GradientsOf(op), BinaryDerivatives<Kind>{}, gpu);
    } else {
      return absl::InternalError("the schema gives a gradient to an op that has no slopes");
    }
  });
}

absl::Status RunCuda(const PreluBackwardArgs& op, cuda::Context& gpu) {
  return ChainPairsOnGpu(GradientsOf(op), PreluDerivatives{}, gpu);
}

}  // namespace lode::kernels
