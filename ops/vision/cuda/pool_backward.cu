// The gradient of pooling. Windows may overlap, so each input collects from those that hold it.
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

}  // namespace

absl::Status RunCuda(const Pool2dBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Of(op.x, op.attrs));
  const auto* x = op.x.as<float>();
  const auto* d_out = op.d_out.as<float>();
  auto* d_x = op.d_x->as<float>();
  // For each output: the input that gets its gradient, or else what each input of its window gets.
  auto* winners = op.scratch.Take<int64_t>(pooling.maximum ? op.d_out.numel() : 0);
  auto* shares = op.scratch.Take<float>(pooling.maximum ? 0 : op.d_out.numel());
  LODE_RETURN_IF_ERROR(gpu.ForEach(op.d_out.numel(), [=] __device__(int64_t i) {
    const Position p = Locate(pooling.out, i);
    if (pooling.maximum) {
      winners[i] = FirstMaximum(pooling, x, p);
    } else {
      shares[i] = pooling.Finish(d_out[i], p);
    }
  }));
  return gpu.ForEach(op.x.numel(), [=] __device__(int64_t i) {
    const Position p = Locate(pooling.in, i);
    const OutputRange rows = WindowsHolding(pooling.rows, p.y);
    const OutputRange columns = WindowsHolding(pooling.columns, p.x);
    float sum = 0;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      int64_t at = pooling.out.At({p.image, p.channel, row, columns.begin});
      for (int64_t k = columns.begin; k < columns.end; ++k, at += pooling.out.pixel_stride()) {
        sum += !pooling.maximum ? shares[at] : winners[at] == i ? d_out[at] : 0;
      }
    }
    d_x[i] = sum;
  });
}

}  // namespace lode::kernels
