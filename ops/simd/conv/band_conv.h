// A convolution of a few rows at a time, by whichever method suits. Internal to this folder.
#pragma once

#include "ops/simd/conv/direct_conv.h"

namespace lode::simd {

// A transposed filter whose taps abut turns each pixel into a block of pixels. So a row of the
// block is a product with all its pixels' channels as columns, which fills vectors that few
// channels would not. With a single channel, the whole block is.
bool MakesBlocks(const ConvFilter& filter);
int64_t PackedBlocksSize(const ConvFilter& filter);
void PackBlocks(const ConvFilter& filter, const float* weights, float* packed, Scratch& scratch);

// Whether the convolution is one product over all the pixels.
bool IsPointwise(const ConvFilter& filter, const ImageSizes& sizes);

class BandConv {
 public:
  // Keeps references to its arguments. Prepares for Compute to be called by up to `tasks` threads.
  BandConv(const ConvFilter& filter, const float* packed, const ImageSizes& sizes,
           const Epilogue& epilogue, int64_t pixel_stride, int64_t tasks, Scratch& scratch);
  BandConv(const BandConv&) = delete;
  BandConv& operator=(const BandConv&) = delete;

  // Whether Compute would use the method for filters that make blocks.
  static bool UsesBlocks(const ConvCall& call);

  // Those under some rows of output.
  Range InputRows(Range rows) const;

  void Compute(int64_t task, const Band& band) const;

 private:
  TiledProduct PixelProduct(const Band& band, int64_t input_row) const;
  void ComputeBlockRows(const Band& band) const;
  void ComputeMaskRows(const Band& band, float* blocks) const;

  OutputImages out_;
  ConvCall call_;
  DirectConv direct_;
  float* block_bias_ = nullptr;   // The bias, once for each column of a product.
  float* mask_blocks_ = nullptr;  // A row of blocks for each task.
};

}  // namespace lode::simd
