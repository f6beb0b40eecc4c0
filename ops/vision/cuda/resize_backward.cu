// The gradient of resizing, one axis at a time. Each input collects from the outputs that read it,
// which are adjacent because sources never move backwards.
#include "ops/vision/kernels/resize_backward.h"

#include "ops/cuda/context.h"
#include "ops/cuda/floats.h"

namespace lode::kernels {
namespace {

// The first of `count` outputs whose first source, or else whose last, is beyond `input`.
__device__ int64_t FirstOutputBeyond(const Sources* sources, int64_t count, bool by_first,
                                     int64_t input) {
  int64_t low = 0;
  for (int64_t high = count; low < high;) {
    const int64_t middle = (low + high) / 2;
    if (sources[middle].inputs[by_first ? 0 : sources[middle].count - 1] > input) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// From `d_out`, which is [outer, outputs, inner], to `d_in`, which is [outer, inputs, inner].
template <int kLanes>
absl::Status ReturnInLanes(const Resizing& resizing, const ResizeAxis& axis, int64_t outer,
                           int64_t outputs, int64_t inner, const float* d_out, float* d_in,
                           Scratch& scratch, cuda::Context& gpu) {
  auto* sources = scratch.Take<Sources>(outputs);
  LODE_RETURN_IF_ERROR(gpu.ForEach(
      outputs, [=] __device__(int64_t i) { sources[i] = Sources::Of<float>(resizing, axis, i); }));
  const int64_t inputs = axis.inputs;
  auto* begins = scratch.Take<int64_t>(inputs);
  auto* ends = scratch.Take<int64_t>(inputs);
  LODE_RETURN_IF_ERROR(gpu.ForEach(inputs, [=] __device__(int64_t i) {
    begins[i] = FirstOutputBeyond(sources, outputs, /*by_first=*/false, i - 1);
    ends[i] = FirstOutputBeyond(sources, outputs, /*by_first=*/true, i);
  }));
  using Pack = cuda::Floats<kLanes>;
  const int64_t packs = inner / kLanes;
  return gpu.ForEach(outer * inputs * packs, [=] __device__(int64_t i) {
    const auto [slice, pack] = cuda::Divide(i, packs);
    const auto [line, input] = cuda::Divide(slice, inputs);
    Pack sum = {};
    for (int64_t output = begins[input], end = ends[input]; output < end; ++output) {
      const Sources& from = sources[output];
      const Pack gradient = Pack::Load(d_out + (line * outputs + output) * inner + pack * kLanes);
      for (int64_t k = 0; k < from.count; ++k) {
        if (from.inputs[k] == input) sum += gradient * static_cast<float>(from.weights[k]);
      }
    }
    sum.Store(d_in + i * kLanes);
  });
}

absl::Status ReturnAlongAxis(const Resizing& resizing, const ResizeAxis& axis, int64_t outer,
                             int64_t outputs, int64_t inner, const float* d_out, float* d_in,
                             Scratch& scratch, cuda::Context& gpu) {
  const bool in_fours = inner % 4 == 0 && cuda::Aligned16(d_out, d_in);
  return (in_fours ? ReturnInLanes<4> : ReturnInLanes<1>)(resizing, axis, outer, outputs, inner,
                                                          d_out, d_in, scratch, gpu);
}

}  // namespace

absl::Status RunCuda(const ResizeBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr || op.x.numel() == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const Resizing resizing, Resizing::Of(op));
  const Images& in = resizing.in;
  const Images& out = resizing.out;
  const int64_t run = in.pixel_stride();
  const int64_t planes = in.batch * in.channels / run;
  auto* between = op.scratch.Take<float>(MultiplySizes(planes * in.height, out.width * run));
  LODE_RETURN_IF_ERROR(ReturnAlongAxis(resizing, resizing.rows, planes, out.height, out.width * run,
                                       op.d_out.as<float>(), between, op.scratch, gpu));
  return ReturnAlongAxis(resizing, resizing.columns, planes * in.height, out.width, run, between,
                         op.d_x->as<float>(), op.scratch, gpu);
}

}  // namespace lode::kernels
