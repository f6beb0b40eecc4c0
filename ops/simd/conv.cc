#include "ops/simd/conv.h"

#include <algorithm>

#include "framework/base/parallel.h"
#include "ops/simd/direct_conv.h"
#include "ops/simd/gemm.h"
#include "ops/simd/winograd.h"

// Packed weights are DirectConv's, which serve any call, followed by those of a faster method if
// the filter has one.
namespace lode::simd {
namespace {

bool IsPointwise(const ConvFilter& f, const ImageSizes& s) {
  const auto is_plain = [](const ConvAxis& a) {
    return a.size == 1 && a.stride == 1 && a.padding == 0;
  };
  return f.groups == 1 && is_plain(f.y) && is_plain(f.x) && s.in_height == s.out_height &&
         s.in_width == s.out_width;
}

// The last layer of a segmentation model turns each pixel into a block of one-channel pixels.
// Their one channel would leave a vector nearly empty, so the block's pixels are the columns.
bool IsMaskUpsampler(const ConvFilter& f) {
  const auto abuts = [](const ConvAxis& a) { return a.size == a.stride && a.dilation == 1; };
  return f.transposed && f.out_channels == 1 && abuts(f.y) && abuts(f.x);
}

bool CanUpsampleMask(const ConvCall& call) {
  const ConvFilter& f = call.filter;
  const ImageSizes& s = call.sizes;
  const Epilogue& e = call.epilogue;
  return IsMaskUpsampler(f) && f.y.padding == 0 && f.x.padding == 0 &&
         s.out_height == s.in_height * f.y.size && s.out_width == s.in_width * f.x.size &&
         call.out.pixel_stride == 1 && e.residual == nullptr && !e.accumulate && e.scale == 1 &&
         e.shift == 0;
}

void UpsampleMask(const ConvCall& call, const float* packed, int64_t tasks, Scratch& scratch) {
  const ConvFilter& f = call.filter;
  const ImageSizes& s = call.sizes;
  const int64_t block = RoundUp(f.y.size * f.x.size, Lanes());
  const int64_t rows = s.batch * s.in_height;
  const float bias = call.epilogue.bias ? *call.epilogue.bias : 0;
  auto* memory = scratch.Take<float>(tasks * s.in_width * block);
  ParallelFor(tasks, [&](int64_t task) {
    float* blocks = memory + task * s.in_width * block;
    for (int64_t row = rows * task / tasks; row < rows * (task + 1) / tasks; ++row) {
      Gemm({s.in_width, f.in_channels, block},
           {call.in + row * s.in_width * f.in_channels, f.in_channels}, packed, blocks, block);
      float* out = call.out.data + row * f.y.size * s.out_width;
      for (int64_t tap = 0; tap < f.y.size * f.x.size; ++tap) {
        float* to = out + tap / f.x.size * s.out_width + tap % f.x.size;
        for (int64_t x = 0; x < s.in_width; ++x) to[x * f.x.size] = blocks[x * block + tap] + bias;
      }
      Activate(call.epilogue.activation, out, out, f.y.size * s.out_width);
    }
  });
}

}  // namespace

int64_t PackedFilterSize(const ConvFilter& f) {
  const int64_t direct = DirectConv::PackedSize(f);
  if (WinogradSuits(f)) return direct + PackedWinogradSize(f);
  if (IsMaskUpsampler(f)) return direct + PackedMatrixSize(f.in_channels, f.y.size * f.x.size);
  return direct;
}

void PackFilter(const ConvFilter& f, const float* weights, float* packed, Scratch& scratch) {
  DirectConv::Pack(f, weights, packed, scratch);
  float* faster = packed + DirectConv::PackedSize(f);
  const int64_t taps = f.y.size * f.x.size;
  if (WinogradSuits(f)) PackWinograd(f, weights, faster);
  if (IsMaskUpsampler(f)) PackMatrix({weights, taps}, f.in_channels, taps, faster);
}

void Conv(const ConvFilter& filter, const float* packed, const ImageSizes& sizes, const float* in,
          const OutputImages& out, const Epilogue& epilogue, Scratch& scratch) {
  const int64_t pixels = sizes.batch * sizes.out_height * sizes.out_width;
  if (pixels == 0 || filter.out_channels == 0) return;
  if (IsPointwise(filter, sizes)) {
    return Gemm({pixels, filter.in_channels, filter.out_channels}, {in, filter.in_channels}, packed,
                out.data, out.pixel_stride, epilogue);
  }
  const ConvCall call{filter, packed, sizes, in, out, epilogue};
  const int64_t direct_size = DirectConv::PackedSize(filter);
  const int64_t tasks = TasksFor(pixels * (direct_size / 4));
  if (WinogradSuits(filter) && WinogradSuits(sizes)) {
    return WinogradConv(call, packed + direct_size, tasks, scratch);
  }
  if (CanUpsampleMask(call)) return UpsampleMask(call, packed + direct_size, tasks, scratch);
  DirectConv(call, tasks, scratch).ComputeAll();
}

}  // namespace lode::simd
