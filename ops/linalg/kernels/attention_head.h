// One head of attention, for the padded kernel and the ragged one.
#pragma once

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "framework/base/scratch.h"
#include "ops/simd/arrays/activation.h"
#include "ops/simd/arrays/elementwise.h"
#include "ops/simd/matmul/gemm.h"

namespace lode::kernels {

// out = softmax(query key * scale + mask) value * out_scale, a block of queries at a time.
struct AttentionHead {
  static constexpr int64_t kBlockQueries = 48;

  // What one thread works in.
  struct Workspace {
    float* scores;
    float* packed_keys;
    float* packed_values;
  };

  // For heads with up to this one's sizes.
  Workspace TakeWorkspace(Scratch& scratch) const {
    return {scratch.Take<float>(std::min(queries, kBlockQueries) * keys),
            scratch.Take<float>(packs() ? simd::PackedMatrixSize(depth, keys) : 0),
            scratch.Take<float>(packs() ? simd::PackedMatrixSize(keys, width) : 0)};
  }

  // Must come before Attend, for each head.
  void Pack(const Workspace& work) const {
    if (!packs()) return;
    simd::PackMatrix(key, depth, keys, work.packed_keys);
    simd::PackMatrix(value, keys, width, work.packed_values);
  }

  // Computes the block that starts at the query `first`. `add_mask` gets its scores and their rows.
  void Attend(int64_t first, const Workspace& work,
              absl::FunctionRef<void(float*, int64_t)> add_mask) const {
    const int64_t rows = std::min(kBlockQueries, queries - first);
    const simd::MatrixView block = {query.data + first * query.row_stride, query.row_stride,
                                    query.column_stride};
    Multiply({rows, depth, keys}, block, key, work.packed_keys, work.scores, keys, scale);
    add_mask(work.scores, rows);
    simd::Softmax(work.scores, work.scores, rows, keys);
    Multiply({rows, keys, width}, {work.scores, keys}, value, work.packed_values,
             out + first * out_stride, out_stride, out_scale);
  }

  // Packing pays only if several blocks share it.
  bool packs() const { return queries > kBlockQueries; }

  void Multiply(const simd::GemmShape& sizes, const simd::MatrixView& a, const simd::MatrixView& b,
                const float* packed_b, float* c, int64_t c_stride, float factor) const {
    packs() ? simd::Gemm(sizes, a, {packed_b}, c, c_stride, {.scale = factor})
            : simd::GemmUnpacked(sizes, a, b, c, c_stride, {.scale = factor});
  }

  int64_t queries;
  int64_t keys;
  int64_t depth;  // Of a query or a key.
  int64_t width;  // Of a value.
  float scale;
  float out_scale;
  simd::MatrixView query = {};
  simd::MatrixView key = {};  // With one key in each column.
  simd::MatrixView value = {};
  float* out = nullptr;
  int64_t out_stride = 0;
};

}  // namespace lode::kernels
