#include "ops/simd/conv/band_conv.h"

#include <algorithm>

#include "ops/simd/matmul/gemm.h"
#include "ops/simd/matmul/repeated_rows.h"

namespace lode::simd {
namespace {

int64_t BlockProducts(const ConvFilter& f) { return f.out_channels == 1 ? 1 : f.y.size; }

int64_t BlockColumns(const ConvFilter& f) {
  return f.y.size * f.x.size * f.out_channels / BlockProducts(f);
}

int64_t BlockMatrixSize(const ConvFilter& f) {
  return PackedMatrixSize(f.in_channels, BlockColumns(f));
}

}  // namespace

bool MakesBlocks(const ConvFilter& f) {
  const auto abuts = [](const ConvAxis& a) { return a.size == a.stride && a.dilation == 1; };
  return f.transposed && f.groups == 1 && abuts(f.y) && abuts(f.x) && f.out_channels % Lanes() != 0;
}

int64_t PackedBlocksSize(const ConvFilter& f) { return BlockProducts(f) * BlockMatrixSize(f); }

void PackBlocks(const ConvFilter& f, const float* weights, float* packed, Scratch& scratch) {
  const int64_t taps = f.y.size * f.x.size;
  const int64_t size = taps * f.out_channels;
  auto* channels_last = scratch.Take<float>(f.in_channels * size);
  for (int64_t i = 0; i < f.in_channels * size; ++i) {
    channels_last[i] =
        weights[i / size * size + i % f.out_channels * taps + i % size / f.out_channels];
  }
  for (int64_t i = 0; i < BlockProducts(f); ++i) {
    PackMatrix({channels_last + i * BlockColumns(f), size}, f.in_channels, BlockColumns(f),
               packed + i * BlockMatrixSize(f));
  }
}

bool IsPointwise(const ConvFilter& f, const ImageSizes& s) {
  const auto is_plain = [](const ConvAxis& a) {
    return a.size == 1 && a.stride == 1 && a.padding == 0;
  };
  return f.groups == 1 && is_plain(f.y) && is_plain(f.x) && s.in_height == s.out_height &&
         s.in_width == s.out_width;
}

bool BandConv::UsesBlocks(const ConvCall& call) {
  const ConvFilter& f = call.filter;
  const ImageSizes& s = call.sizes;
  const Epilogue& e = call.epilogue;
  const bool plain_ending =
      e.residual == nullptr && !e.accumulate && e.scale == 1 && e.shift == 0 && e.grid == nullptr;
  return MakesBlocks(f) && f.y.padding == 0 && f.x.padding == 0 &&
         s.out_height == s.in_height * f.y.size && s.out_width == s.in_width * f.x.size &&
         call.out.pixel_stride == f.out_channels && (f.out_channels > 1 || plain_ending);
}

BandConv::BandConv(const ConvFilter& filter, const float* packed, const ImageSizes& sizes,
                   const Epilogue& epilogue, int64_t pixel_stride, int64_t tasks, Scratch& scratch)
    : out_{nullptr, pixel_stride},
      call_{filter, packed, sizes, nullptr, out_, epilogue},
      direct_(call_, tasks, scratch) {
  if (!UsesBlocks(call_)) return;
  const int64_t columns = BlockColumns(filter);
  block_bias_ = scratch.Take<float>(columns);
  for (int64_t i = 0; i < columns; ++i) {
    block_bias_[i] = epilogue.bias != nullptr ? epilogue.bias[i % filter.out_channels] : 0;
  }
  if (filter.out_channels == 1) {
    mask_blocks_ = scratch.Take<float>(tasks * sizes.in_width * RoundUp(columns, Lanes()));
  }
}

Range BandConv::InputRows(Range rows) const {
  const ConvAxis& y = call_.filter.y;
  const int64_t reach = (y.size - 1) * y.dilation;
  const int64_t height = call_.sizes.in_height;
  const Range all =
      call_.filter.transposed
          ? Range{DivideUp(std::max<int64_t>(rows.begin + y.padding - reach, 0), y.stride),
                  (rows.end - 1 + y.padding) / y.stride + 1}
          : Range{rows.begin * y.stride - y.padding,
                  (rows.end - 1) * y.stride - y.padding + reach + 1};
  const int64_t begin = std::clamp<int64_t>(all.begin, 0, height);
  return {begin, std::clamp(all.end, begin, height)};
}

void BandConv::Compute(int64_t task, const Band& band) const {
  const ConvFilter& f = call_.filter;
  const ImageSizes& s = call_.sizes;
  if (mask_blocks_ != nullptr) {
    const int64_t row_size = s.in_width * RoundUp(BlockColumns(f), Lanes());
    return ComputeMaskRows(band, mask_blocks_ + task * row_size);
  }
  if (block_bias_ != nullptr) return ComputeBlockRows(band);
  if (!IsPointwise(f, s)) {
    return direct_.Compute(task, band, {0, s.out_width}, {0, direct_.columns()});
  }
  TiledProduct product = PixelProduct(band, band.rows.begin);
  product.rows *= band.rows.end - band.rows.begin;
  MultiplyDistinctRows(product);
}

// The product of one row of input with a pointwise filter.
TiledProduct BandConv::PixelProduct(const Band& band, int64_t input_row) const {
  const int64_t width = call_.sizes.in_width;
  const int64_t depth = call_.filter.in_channels;
  TiledProduct product = {.rows = width,
                          .columns = call_.filter.out_channels,
                          .depth = depth,
                          .a = band.in + (input_row - band.first_input) * width * depth,
                          .a_stride = depth,
                          .precision = call_.filter.precision,
                          .c = band.out,
                          .c_stride = out_.pixel_stride,
                          .epilogue = call_.epilogue};
  product.epilogue.residual = band.residual;
  product.SetPacked(call_.packed, depth);
  return product;
}

void BandConv::ComputeBlockRows(const Band& band) const {
  const ConvFilter& f = call_.filter;
  for (int64_t y = band.rows.begin; y < band.rows.end; ++y) {
    TiledProduct product = PixelProduct(band, y / f.y.size);
    product.columns = product.c_stride = BlockColumns(f);
    product.b += DirectConv::PackedSize(f) + y % f.y.size * BlockMatrixSize(f);
    product.epilogue.bias = block_bias_;
    product.AdvanceOutput((y - band.rows.begin) * product.rows * product.columns);
    Multiply(product);
  }
}

void BandConv::ComputeMaskRows(const Band& band, float* blocks) const {
  const ConvFilter& f = call_.filter;
  const ImageSizes& s = call_.sizes;
  const int64_t block = RoundUp(BlockColumns(f), Lanes());
  const float bias = *block_bias_;
  for (int64_t y = band.rows.begin; y < band.rows.end; ++y) {
    if (y == band.rows.begin || y % f.y.size == 0) {
      TiledProduct product = PixelProduct(band, y / f.y.size);
      product.columns = product.c_stride = block;
      product.b += DirectConv::PackedSize(f);
      product.c = blocks;
      product.epilogue = {};
      Multiply(product);
    }
    float* out = band.out + (y - band.rows.begin) * s.out_width;
    for (int64_t tap = 0; tap < f.x.size; ++tap) {
      const float* from = blocks + y % f.y.size * f.x.size + tap;
      for (int64_t x = 0; x < s.in_width; ++x) out[x * f.x.size + tap] = from[x * block] + bias;
    }
    Activate(call_.epilogue.activation, out, out, s.out_width);
  }
}

}  // namespace lode::simd
