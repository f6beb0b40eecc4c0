#include "ops/simd/conv/conv_chain.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "framework/base/parallel.h"
#include "ops/simd/conv/band_conv.h"
#include "ops/simd/conv/winograd.h"

namespace lode::simd {
namespace {

// What the bands of all stages may take together: a fraction of a second-level cache.
constexpr int64_t kChainFloats = 64 << 10;
// The most weights that one stage reads again for each band.
constexpr int64_t kStageWeights = 16 << 10;

int64_t OutRowSize(const ConvStage& stage) {
  return stage.sizes.out_width * stage.filter.out_channels;
}

// The most input rows that some consecutive output rows read.
int64_t MostInputRows(const ConvStage& stage, int64_t rows) {
  const ConvAxis& y = stage.filter.y;
  const int64_t reach = (y.size - 1) * y.dilation;
  const int64_t steps =
      stage.filter.transposed ? (rows - 1 + reach) / y.stride : (rows - 1) * y.stride + reach;
  return std::min(steps + 1, stage.sizes.in_height);
}

// Calls visit(stage, rows) for each image between two stages, given the rows of the last's band.
template <class Visitor>
void ForEachWindow(std::span<const ConvStage> stages, int64_t rows, const Visitor& visit) {
  for (size_t i = stages.size() - 1; i > 0; --i) {
    rows = MostInputRows(stages[i], rows);
    visit(i - 1, rows);
  }
}

// A band starts at a whole block of rows, so that transposed stages repeat no work.
int64_t BandRows(std::span<const ConvStage> stages, int64_t limit) {
  int64_t unit = 1;
  for (const ConvStage& stage : stages) {
    if (stage.filter.transposed) unit = std::min(unit * stage.filter.y.stride, limit);
  }
  const auto floats = [&](int64_t rows) {
    int64_t total = 0;
    ForEachWindow(stages, rows, [&](size_t i, int64_t n) { total += n * OutRowSize(stages[i]); });
    return total;
  };
  int64_t rows = std::max<int64_t>(unit, 2);
  while (rows < limit && floats(rows + unit) <= kChainFloats) rows += unit;
  return rows;
}

// The rows of one stage's output that a thread holds.
struct Window {
  float* data;
  Range rows;
};

// One thread's pass down part of an image.
struct ChainPass {
  // Writes `rows` of a stage's output to `to`.
  void Compute(size_t index, Range rows, float* to, const float* residual = nullptr) const {
    const BandConv& conv = convs[index];
    const Range needed = conv.InputRows(rows);
    if (index > 0) Slide(index - 1, needed);
    const Band band = {.rows = rows,
                       .in = index > 0 ? windows[index - 1].data : image,
                       .first_input = index > 0 ? needed.begin : 0,
                       .out = to,
                       .residual = residual};
    conv.Compute(task, band);
  }

  // Makes a window hold `rows`, keeping those that it has.
  void Slide(size_t index, Range rows) const {
    Window& window = windows[index];
    const int64_t size = OutRowSize(stages[index]);
    const bool overlaps = rows.begin >= window.rows.begin && rows.begin < window.rows.end;
    const int64_t kept = overlaps ? std::min(window.rows.end, rows.end) - rows.begin : 0;
    if (kept > 0) {
      std::memmove(window.data, window.data + (rows.begin - window.rows.begin) * size,
                   kept * size * sizeof(float));
    }
    window.rows = rows;
    if (rows.begin + kept < rows.end) {
      Compute(index, {rows.begin + kept, rows.end}, window.data + kept * size);
    }
  }

  std::span<const ConvStage> stages;
  const BandConv* convs;
  Window* windows;
  int64_t task;
  const float* image;
};

void RunStageByStage(std::span<const ConvStage> stages, const float* in, float* out,
                     Scratch& scratch) {
  for (const ConvStage& stage : stages) {
    const int64_t size = stage.sizes.batch * stage.sizes.out_height * OutRowSize(stage);
    float* to = &stage == &stages.back() ? out : scratch.Take<float>(size);
    Conv(stage.filter, stage.packed, stage.sizes, in, {to, stage.filter.out_channels},
         stage.epilogue, scratch);
    in = to;
  }
}

}  // namespace

bool SuitsChain(const ConvFilter& filter) {
  return !WinogradSuits(filter) && DirectConv::PackedSize(filter) <= kStageWeights;
}

void ConvChain(std::span<const ConvStage> stages, const float* in, float* out, Scratch& scratch) {
  const ConvStage& first = stages.front();
  const ConvStage& last = stages.back();
  const int64_t height = last.sizes.out_height;
  const int64_t rows = last.sizes.batch * height;
  if (rows == 0) return;
  int64_t cost = 0;
  for (const ConvStage& stage : stages) {
    cost += stage.sizes.out_height * stage.sizes.out_width * DirectConv::PackedSize(stage.filter);
  }
  const int64_t tasks = TasksFor(last.sizes.batch * (cost / 4));
  // So few rows would be shared out unevenly, and each share repeats the rows around it.
  if (tasks > 1 && rows < 4 * tasks) return RunStageByStage(stages, in, out, scratch);
  const int64_t band = BandRows(stages, height);
  const int64_t count = std::ssize(stages);
  auto* convs = scratch.Take<BandConv>(count);
  for (int64_t i = 0; i < count; ++i) {
    const ConvStage& stage = stages[i];
    std::construct_at(convs + i, stage.filter, stage.packed, stage.sizes, stage.epilogue,
                      stage.filter.out_channels, tasks, scratch);
  }
  auto* windows = scratch.Take<Window>(tasks * count);
  for (int64_t task = 0; task < tasks; ++task) {
    ForEachWindow(stages, band, [&](size_t i, int64_t n) {
      windows[task * count + i].data = scratch.Take<float>(n * OutRowSize(stages[i]));
    });
  }
  const int64_t in_size = first.sizes.in_height * first.sizes.in_width * first.filter.in_channels;
  ParallelFor(tasks, [&](int64_t task) {
    ChainPass pass = {stages, convs, windows + task * count, task, nullptr};
    const int64_t begin = rows * task / tasks;
    const int64_t end = rows * (task + 1) / tasks;
    for (int64_t row = begin; row < end;) {
      const int64_t top = row % height;
      const int64_t bottom = std::min({(top / band + 1) * band, height, top + end - row});
      if (row == begin || top == 0) {
        pass.image = in + row / height * in_size;
        for (int64_t i = 0; i + 1 < count; ++i) pass.windows[i].rows = {0, 0};
      }
      const int64_t at = row * OutRowSize(last);
      const float* residual = last.epilogue.residual;
      pass.Compute(count - 1, {top, bottom}, out + at, residual ? residual + at : nullptr);
      row += bottom - top;
    }
  });
}

}  // namespace lode::simd
