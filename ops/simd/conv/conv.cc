#include "ops/simd/conv/conv.h"

#include "framework/base/parallel.h"
#include "ops/simd/conv/band_conv.h"
#include "ops/simd/conv/direct_conv.h"
#include "ops/simd/conv/winograd.h"
#include "ops/simd/matmul/gemm.h"

// Packed weights are DirectConv's, which serve any call, followed by those of a faster method if
// the filter has one.
namespace lode::simd {
namespace {

void ConvolveInBlocks(const ConvCall& call, int64_t tasks, Scratch& scratch) {
  const ImageSizes& s = call.sizes;
  const BandConv conv(call.filter, call.packed, s, call.epilogue, call.out.pixel_stride, tasks,
                      scratch);
  const int64_t rows = s.batch * s.in_height;
  const int64_t block = call.filter.y.size;
  ParallelFor(tasks, [&](int64_t task) {
    for (int64_t row = rows * task / tasks; row < rows * (task + 1) / tasks; ++row) {
      const int64_t top = row % s.in_height * block;
      conv.Compute(task, call.BandOf(row / s.in_height, {top, top + block}));
    }
  });
}

}  // namespace

Precision PrecisionFor(const ConvFilter& f, Precision allowed) {
  const int64_t inputs = f.in_channels / f.groups;
  const bool one_tap = f.y.size * f.x.size == 1;
  // A stride leaves only a line of pixels for each product, which is too few for int8.
  if (allowed == Precision::kInt8 && (!one_tap || f.y.stride != 1 || f.x.stride != 1))
    return Precision::kFp32;
  const bool pairs_stay_in_tap = inputs % 2 == 0 || one_tap;
  // Winograd's method saves more, and its transforms would magnify the rounding.
  if (!pairs_stay_in_tap || WinogradSuits(f) || MakesBlocks(f)) return Precision::kFp32;
  return PrecisionFor(inputs, f.out_channels / f.groups, allowed);
}

int64_t PackedFilterSize(const ConvFilter& f) {
  const int64_t direct = DirectConv::PackedSize(f);
  if (WinogradSuits(f)) return direct + PackedWinogradSize(f);
  if (MakesBlocks(f)) return direct + PackedBlocksSize(f);
  return direct;
}

void PackFilter(const ConvFilter& f, const float* weights, float* packed, Scratch& scratch) {
  DirectConv::Pack(f, weights, packed, scratch);
  float* faster = packed + DirectConv::PackedSize(f);
  if (WinogradSuits(f)) PackWinograd(f, weights, faster);
  if (MakesBlocks(f)) PackBlocks(f, weights, faster, scratch);
}

void Conv(const ConvFilter& filter, const float* packed, const ImageSizes& sizes, const float* in,
          const OutputImages& out, const Epilogue& epilogue, Scratch& scratch) {
  const int64_t pixels = sizes.batch * sizes.out_height * sizes.out_width;
  if (pixels == 0 || filter.out_channels == 0) return;
  if (IsPointwise(filter, sizes)) {
    const GemmShape shape = {pixels, filter.in_channels, filter.out_channels};
    return Gemm(shape, {in, shape.k}, {packed, filter.precision, filter.finite}, out.data,
                out.pixel_stride, epilogue);
  }
  const ConvCall call{filter, packed, sizes, in, out, epilogue};
  const int64_t direct_size = DirectConv::PackedSize(filter);
  const int64_t tasks = TasksFor(pixels * (direct_size / 4));
  if (WinogradSuits(filter) && WinogradSuits(sizes)) {
    return WinogradConv(call, packed + direct_size, tasks, scratch);
  }
  if (BandConv::UsesBlocks(call)) return ConvolveInBlocks(call, tasks, scratch);
  DirectConv(call, tasks, scratch).ComputeAll();
}

}  // namespace lode::simd
