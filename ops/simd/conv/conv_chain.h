// Several convolutions in a row, computed a band of rows at a time, so that the images between them
// never exist in full and their rows stay in the second-level cache.
#pragma once

#include <span>

#include "ops/simd/conv/conv.h"

namespace lode::simd {

struct ConvStage {
  ConvFilter filter;
  const float* packed;
  ImageSizes sizes;
  Epilogue epilogue;  // Only the last stage may have a residual.
};

// Whether a filter loses nothing by being run on a few rows at a time.
bool SuitsChain(const ConvFilter& filter);

// Each stage's output is the next one's input. All images are dense.
void ConvChain(std::span<const ConvStage> stages, const float* in, float* out, Scratch& scratch);

}  // namespace lode::simd
