// The gradient of pooling. Windows may overlap, so each input collects from those that hold it.
#include "ops/cuda/floats.h"
#include "ops/vision/cuda/positions.h"
#include "ops/vision/kernels/pool.h"

namespace lode::kernels {
namespace {

struct OutputRange {
  int64_t begin;
  int64_t end;
};

// The outputs whose windows hold an input.
__device__ OutputRange WindowsHolding(const PoolAxis& axis, int64_t input) {
  if (axis.adaptive) {
    return {cuda::Divide(input * axis.outputs, axis.inputs).quotient,
            cuda::Divide((input + 1) * axis.outputs + axis.inputs - 1, axis.inputs).quotient};
  }
  const Slide& slide = axis.slide;
  const int64_t padded = input + slide.before;
  const int64_t end = cuda::Divide(padded, slide.stride).quotient + 1;
  return {padded < slide.size ? 0 : cuda::Divide(padded - slide.size, slide.stride).quotient + 1,
          end < axis.outputs ? end : axis.outputs};
}

// The index of the first maximum in a window, or -1 if that is NaN.
__device__ int64_t FirstMaximum(const Pooling& pooling, const float* x, const Position& p) {
  const PoolAxis::Window rows = pooling.rows.At(p.y);
  const PoolAxis::Window columns = pooling.columns.At(p.x);
  int64_t winner = -1;
  float largest = 0;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    int64_t at = pooling.in.At({p.image, p.channel, row, columns.begin});
    for (int64_t i = columns.begin; i < columns.end; ++i, at += pooling.in.pixel_stride()) {
      const float value = x[at];
      if (std::isnan(value)) return -1;
      if (winner >= 0 && value <= largest) continue;
      winner = at;
      largest = value;
    }
  }
  return winner;
}

// A thread takes kLanes channels of a pixel. `winners` is null unless each output's gradient goes
// to just one input.
template <int kLanes>
absl::Status CollectFromWindows(const Pooling& pooling, const float* gradients,
                                const int64_t* winners, float* d_x, cuda::Context& gpu) {
  using Pack = cuda::Floats<kLanes>;
  return gpu.ForEach(pooling.in.shape().numel() / kLanes, [=] __device__(int64_t item) {
    const int64_t i = item * kLanes;
    const Position p = Locate(pooling.in, i);
    const OutputRange rows = WindowsHolding(pooling.rows, p.y);
    const OutputRange columns = WindowsHolding(pooling.columns, p.x);
    Pack sum = {};
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      int64_t at = pooling.out.At({p.image, p.channel, row, columns.begin});
      for (int64_t k = columns.begin; k < columns.end; ++k, at += pooling.out.pixel_stride()) {
        const Pack terms = Pack::Load(gradients + at);
        LODE_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          if (winners == nullptr || winners[at + lane] == i + lane) sum[lane] += terms[lane];
        }
      }
    }
    sum.Store(d_x + i);
  });
}

}  // namespace

absl::Status RunCuda(const Pool2dBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Of(op.x, op.attrs));
  const auto* x = op.x.as<float>();
  const auto* d_out = op.d_out.as<float>();
  auto* d_x = op.d_x->as<float>();
  // For each output: the input that gets its gradient, or else what each input of its window gets.
  int64_t* winners = pooling.maximum ? op.scratch.Take<int64_t>(op.d_out.numel()) : nullptr;
  float* shares = pooling.maximum ? nullptr : op.scratch.Take<float>(op.d_out.numel());
  LODE_RETURN_IF_ERROR(gpu.ForEach(op.d_out.numel(), [=] __device__(int64_t i) {
    const Position p = Locate(pooling.out, i);
    if (pooling.maximum) {
      winners[i] = FirstMaximum(pooling, x, p);
    } else {
      shares[i] = pooling.Finish(d_out[i], p);
    }
  }));
  const bool in_fours = pooling.in.pixel_stride() % 4 == 0 && cuda::Aligned16(d_out, d_x);
  return (in_fours ? CollectFromWindows<4>
                   : CollectFromWindows<1>)(pooling, pooling.maximum ? d_out : shares, winners, d_x,
                                            gpu);
}

}  // namespace lode::kernels
