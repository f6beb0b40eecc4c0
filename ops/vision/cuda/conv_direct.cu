// Convolutions whose groups have few inputs. A thread makes kLanes channels of kSpan pixels of a
// row, which share each weight that it loads. Adjacent threads take adjacent channels.
#include "ops/vision/cuda/conv_pass.h"

namespace lode::kernels {
namespace {

// If kDepthwise, each lane is a group with an input of its own. Otherwise all are in one group.
template <int kLanes, int kSpan, bool kDepthwise>
__device__ void ConvolveSpan(const ConvPass& pass, uint32_t item) {
  using Pack = cuda::Floats<kLanes>;
  using Inputs = std::conditional_t<kDepthwise, Pack, cuda::Floats<1>>;
  const uint32_t packs = pass.groups * pass.outputs / kLanes;
  const uint32_t spans = (pass.x.outputs + kSpan - 1) / kSpan;
  const uint32_t channel = item % packs * kLanes;
  const uint32_t column = item / packs % spans * kSpan;
  const uint32_t row = item / packs / spans % pass.y.outputs;
  const uint32_t image = item / packs / spans / pass.y.outputs;

  const uint32_t inputs = kDepthwise ? 1 : pass.inputs;
  const uint32_t group = kDepthwise ? channel : channel / pass.outputs;
  const uint32_t first_input = image * pass.input_image_step + group * inputs;
  const uint32_t first_weight =
      kDepthwise ? channel : group * pass.filter_group_step + channel % pass.outputs;
  Pack sums[kSpan] = {};
  int y = pass.y.Origin(row);
  LODE_UNROLL_BY(1)
  for (uint32_t i = 0; i < pass.y.taps; ++i, y += pass.y.dilation) {
    if (!pass.y.Holds(y)) continue;
    LODE_UNROLL_BY(1)
    for (uint32_t c = 0; c < inputs; ++c) {
      const uint32_t line = first_input + y * pass.y.input_step + c;
      uint32_t weight = first_weight + i * pass.y.tap_step + c * pass.filter_input_step;
      int left = pass.x.Origin(column);
      LODE_UNROLL_BY(1)
      for (uint32_t j = 0; j < pass.x.taps; ++j) {
        const Pack weights = Pack::Load(pass.filter + weight);
        LODE_UNROLL
        for (int s = 0; s < kSpan; ++s) {
          const int x = left + s * pass.x.stride;
          if (!pass.x.Holds(x)) continue;
          const Inputs values = Inputs::Load(pass.input + (line + x * pass.x.input_step));
          LODE_UNROLL
          for (int lane = 0; lane < kLanes; ++lane) {
            sums[s][lane] += values[kDepthwise ? lane : 0] * weights[lane];
          }
        }
        weight += pass.x.tap_step;
        left += pass.x.dilation;
      }
    }
  }
  LODE_UNROLL
  for (int s = 0; s < kSpan; ++s) {
    if (column + s < pass.x.outputs) {
      pass.Store(sums[s], pass.OutputIndex(image, row, column + s), channel);
    }
  }
}

template <int kLanes, int kSpan, bool kDepthwise>
__global__ void DirectConvKernel(ConvPass pass, uint32_t items) {
  const uint32_t item = blockIdx.x * blockDim.x + threadIdx.x;
  if (item < items) ConvolveSpan<kLanes, kSpan, kDepthwise>(pass, item);
}

template <int kLanes, bool kDepthwise>
absl::Status ConvolveInSpans(const ConvPass& pass, cuda::Context& gpu) {
  constexpr int kSpan = 4;
  const int64_t row_packs = pass.images * pass.y.outputs * (pass.groups * pass.outputs / kLanes);
  const int64_t spans = row_packs * cuda::DivideUp(pass.x.outputs, kSpan);
  // Small images need all the threads that they can give. Spans change no sum's order.
  const bool wide = pass.x.outputs >= kSpan && spans >= 2 * cuda::kWarpSize * gpu.multiprocessors();
  const int64_t items = wide ? spans : row_packs * pass.x.outputs;
  const int threads = gpu.GridFor(items).threads;
  return gpu.Launch(
      wide ? DirectConvKernel<kLanes, kSpan, kDepthwise> : DirectConvKernel<kLanes, 1, kDepthwise>,
      {cuda::DivideUp(items, threads), threads}, pass, static_cast<uint32_t>(items));
}

}  // namespace

absl::Status ConvolveDirectly(const ConvPass& pass, cuda::Context& gpu) {
  if (pass.inputs == 1 && pass.outputs == 1 && pass.HasOutputsInFours(pass.groups) &&
      cuda::Aligned16(pass.input)) {
    return ConvolveInSpans<4, /*kDepthwise=*/true>(pass, gpu);
  }
  return pass.HasOutputsInFours(pass.outputs) ? ConvolveInSpans<4, false>(pass, gpu)
                                              : ConvolveInSpans<1, false>(pass, gpu);
}

}  // namespace lode::kernels
