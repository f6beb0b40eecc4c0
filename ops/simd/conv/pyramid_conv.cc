#include "ops/simd/conv/pyramid_conv.h"

#include <algorithm>
#include <utility>

#include "framework/base/parallel.h"
#include "ops/simd/arrays/elementwise.h"
#include "ops/simd/arrays/resample.h"
#include "ops/simd/matmul/gemm.h"
#include "ops/simd/matmul/tiles.h"

// A row of output is made in two steps. The first sums down the filter, which gives a "line": for
// each input pixel, what it adds through each column of the filter. Lines are linear in the input,
// so each level's is made at its own width and added to the next. The second sums along the line.
namespace lode::simd {
namespace {

struct PackedLevel : PyramidLevel {
  const float* packed;
  int64_t packed_size;     // Of one filter.
  int64_t line_pixels;     // The sum's width over `factor`.
  const int64_t* coarser;  // For each pixel, that of the level before.
};

// One thread's line for a coarse level, and the share of each row of the filter in it.
struct CoarseLine {
  float* sum;
  float* shares;
  int64_t* sources;  // The row of the level that each share was made from.
};

constexpr int64_t kPaddingRow = -1;
constexpr int64_t kNoRow = -2;

class PyramidRows {
 public:
  PyramidRows(const ConvFilter& filter, std::span<const PyramidLevel> levels,
              const ImageSizes& sizes, Scratch& scratch)
      : filter_(filter),
        sizes_(sizes),
        levels_(scratch.Take<PackedLevel>(std::ssize(levels)), levels.size()),
        ones_(scratch.Take<float>(filter.x.size * Lanes())) {
    std::fill_n(ones_, filter.x.size * Lanes(), 1.0F);
    int64_t factor = levels[0].factor;
    for (size_t i = 0; i < levels.size(); ++i) {
      const PyramidLevel& level = levels[i];
      const int64_t depth = filter.y.size * level.channels;
      const int64_t size = PackedMatrixSize(depth, columns_);
      auto* packed = scratch.Take<float>(level.filters * size);
      for (int64_t f = 0; f < level.filters; ++f) {
        PackMatrix({level.weights + f * depth * used_, used_}, depth, used_, packed + f * size);
      }
      const int64_t pixels = sizes.in_width / level.factor;
      levels_[i] = {level, packed, size, pixels, Quotients(pixels, factor / level.factor, scratch)};
      if (level.factor == 1) continue;
      factor = level.factor;
      coarse_levels_ = i + 1;
    }
    coarser_ = Quotients(sizes.in_width, factor, scratch);
  }

  struct Memory {
    CoarseLine* coarse;
    float* line;  // With the padding on either side.
    Tap* taps;
  };

  Memory TakeMemory(Scratch& scratch) const {
    const int64_t rows = filter_.y.size;
    const int64_t pixels = sizes_.out_width + (filter_.x.size - 1) * filter_.x.dilation;
    const Memory memory = {scratch.Take<CoarseLine>(std::ssize(levels_)),
                           scratch.Take<float>(pixels * columns_), scratch.Take<Tap>(rows)};
    std::fill_n(memory.line, pixels * columns_, 0.0F);
    for (size_t i = 0; i < coarse_levels_; ++i) {
      const int64_t size = levels_[i].line_pixels * columns_;
      memory.coarse[i] = {scratch.Take<float>(size), scratch.Take<float>(rows * size),
                          scratch.Take<int64_t>(rows)};
    }
    return memory;
  }

  // With `fresh`, the memory holds nothing of this image.
  void MakeRow(const Memory& memory, int64_t image, int64_t y, bool fresh, float* out,
               const Epilogue& epilogue) const {
    for (size_t i = 0; i < coarse_levels_; ++i) {
      if (fresh) std::fill_n(memory.coarse[i].sources, filter_.y.size, kNoRow);
      UpdateCoarseLine(memory, i, image, y);
    }
    float* line = memory.line + filter_.x.padding * columns_;
    Widen(memory.coarse[coarse_levels_ - 1].sum, coarser_, sizes_.in_width, nullptr, line);
    for (const PackedLevel& level : levels_.subspan(coarse_levels_)) {
      size_t count = 0;
      for (int64_t row = 0; row < filter_.y.size; ++row) {
        const int64_t source = SourceRow(level, y, row);
        if (source != kPaddingRow) memory.taps[count++] = TapOf(level, source, row);
      }
      MultiplyRows(level, image, {memory.taps, count}, line, /*accumulate=*/true);
    }
    MultiplyDepthwise({.rows = sizes_.out_width,
                       .columns = filter_.out_channels,
                       .depth = filter_.x.size,
                       .a = memory.line,
                       .a_stride = columns_,
                       .a_step = filter_.x.dilation * columns_ + filter_.out_channels,
                       .b = ones_,
                       .c = out,
                       .c_stride = filter_.out_channels,
                       .epilogue = epilogue});
  }

 private:
  static const int64_t* Quotients(int64_t count, int64_t divisor, Scratch& scratch) {
    auto* table = scratch.Take<int64_t>(count);
    for (int64_t i = 0; i < count; ++i) table[i] = i / divisor;
    return table;
  }

  int64_t SourceRow(const PackedLevel& level, int64_t y, int64_t filter_row) const {
    const int64_t row = y + filter_row * filter_.y.dilation - filter_.y.padding;
    return row < 0 || row >= sizes_.in_height ? kPaddingRow : row / level.factor;
  }

  static Tap TapOf(const PackedLevel& level, int64_t source, int64_t filter_row) {
    return {source % level.height * level.width * level.channels, filter_row * level.channels};
  }

  void MultiplyRows(const PackedLevel& level, int64_t image, std::span<const Tap> taps, float* line,
                    bool accumulate) const {
    const int64_t image_size = level.height * level.width * level.channels;
    TiledProduct product = {.rows = level.line_pixels,
                            .columns = columns_,
                            .depth = level.channels,
                            .taps = taps,
                            .a = level.images + image % level.batch * image_size,
                            .a_stride = level.width == 1 ? 0 : level.channels,
                            .c = line,
                            .c_stride = columns_,
                            .epilogue = {.accumulate = accumulate}};
    product.SetPacked(level.packed + image % level.filters * level.packed_size,
                      filter_.y.size * level.channels);
    Multiply(product);
  }

  void Widen(const float* line, const int64_t* table, int64_t pixels, const float* addend,
             float* wider) const {
    const int64_t row = 0;
    ResizeNearest({1, 1, 0, 1, pixels}, columns_, &row, table, line, {wider, columns_}, addend);
  }

  // A coarser level's source rows change only when this one's do.
  void UpdateCoarseLine(const Memory& memory, size_t index, int64_t image, int64_t y) const {
    const PackedLevel& level = levels_[index];
    const CoarseLine& line = memory.coarse[index];
    const int64_t size = level.line_pixels * columns_;
    bool changed = false;
    for (int64_t row = 0; row < filter_.y.size; ++row) {
      const int64_t source = SourceRow(level, y, row);
      if (std::exchange(line.sources[row], source) == source) continue;
      const Tap tap = TapOf(level, source, row);
      MultiplyRows(level, image, {&tap, source == kPaddingRow ? 0U : 1U}, line.shares + row * size,
                   /*accumulate=*/false);
      changed = true;
    }
    if (!changed) return;
    if (index == 0) {
      std::copy_n(line.shares, size, line.sum);
    } else {
      Widen(memory.coarse[index - 1].sum, level.coarser, level.line_pixels, line.shares, line.sum);
    }
    for (int64_t row = 1; row < filter_.y.size; ++row) {
      Combine(Arithmetic::kAdd, {line.sum}, {line.shares + row * size}, line.sum, size);
    }
  }

  const ConvFilter& filter_;
  const ImageSizes& sizes_;
  int64_t used_ = filter_.x.size * filter_.out_channels;
  int64_t columns_ = RoundUp(used_, Lanes());  // A line's floats for each pixel.
  std::span<PackedLevel> levels_;
  float* ones_;
  size_t coarse_levels_ = 0;
  const int64_t* coarser_ = nullptr;  // For each pixel of the sum, that of the last coarse level.
};

}  // namespace

void PyramidConv(const ConvFilter& filter, std::span<const PyramidLevel> levels,
                 const ImageSizes& sizes, float* out, const Epilogue& epilogue, Scratch& scratch) {
  const int64_t rows = sizes.batch * sizes.out_height;
  const int64_t row_size = sizes.out_width * filter.out_channels;
  if (rows == 0 || row_size == 0) return;
  const PyramidRows maker(filter, levels, sizes, scratch);
  const int64_t tasks = TasksFor(rows * row_size * filter.y.size * filter.x.size);
  auto* memory = scratch.Take<PyramidRows::Memory>(tasks);
  for (int64_t task = 0; task < tasks; ++task) memory[task] = maker.TakeMemory(scratch);
  ParallelFor(tasks, [&](int64_t task) {
    const int64_t first = rows * task / tasks;
    for (int64_t row = first; row < rows * (task + 1) / tasks; ++row) {
      const int64_t y = row % sizes.out_height;
      maker.MakeRow(memory[task], row / sizes.out_height, y, row == first || y == 0,
                    out + row * row_size, epilogue);
    }
  });
}

}  // namespace lode::simd
