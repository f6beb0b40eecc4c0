#include "ops/simd/conv/direct_conv.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "framework/base/parallel.h"
#include "ops/simd/matmul/gemm.h"

namespace lode::simd {
namespace {

// Each group's weights are a matrix with a row for each tap and input channel. A depthwise filter
// is instead one such matrix, with a column for each channel.
struct FilterMatrices {
  explicit FilterMatrices(const ConvFilter& f)
      : depthwise(f.groups > 1 && f.groups == f.in_channels && f.groups == f.out_channels),
        count(depthwise ? 1 : f.groups),
        taps(f.y.size * f.x.size),
        inputs(f.in_channels / f.groups),
        columns(f.out_channels / count),
        packed_rows(PackedRows(taps * inputs, f.precision)) {}

  int64_t PackedSizeOfOne() const { return PackedMatrixSize(packed_rows, columns); }

  bool depthwise;
  int64_t count;
  int64_t taps;
  int64_t inputs;
  int64_t columns;
  int64_t packed_rows;
};

}  // namespace

int64_t DirectConv::PackedSize(const ConvFilter& filter) {
  const FilterMatrices m(filter);
  return m.count * m.PackedSizeOfOne();
}

void DirectConv::Pack(const ConvFilter& filter, const float* weights, float* packed,
                      Scratch& scratch) {
  const FilterMatrices m(filter);
  const bool inputs_first = filter.transposed && !m.depthwise;
  const int64_t input_stride = inputs_first ? m.columns * m.taps : m.taps;
  const int64_t column_stride = inputs_first ? m.taps : m.inputs * m.taps;
  const int64_t rows = m.taps * m.inputs;
  const int64_t lanes = Lanes();
  auto* panel = scratch.Take<float>(lanes * rows);  // Transposed.
  for (int64_t group = 0; group < m.count; ++group, weights += rows * m.columns) {
    for (int64_t first = 0; first < m.columns;
         first += lanes, packed += PanelSize(m.packed_rows, lanes)) {
      const int64_t columns = std::min(lanes, m.columns - first);
      if (m.taps == 1) {  // Already a matrix.
        PackMatrix({weights + first * column_stride, input_stride, column_stride}, rows, columns,
                   packed, filter.precision);
        continue;
      }
      float* to = panel;
      for (int64_t column = first; column < first + columns; ++column) {
        for (int64_t tap = 0; tap < m.taps; ++tap) {
          const float* from = weights + column * column_stride + tap;
          for (int64_t i = 0; i < m.inputs; ++i) *to++ = from[i * input_stride];
        }
      }
      PackMatrix({panel, 1, rows}, rows, columns, packed, filter.precision);
    }
  }
}

DirectConv::Axis::Axis(const ConvAxis& axis, bool transposed, int64_t inputs, int64_t outputs,
                       Scratch& scratch) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  steps = transposed ? Steps{axis.stride, 1, axis.stride / common, -axis.dilation / common}
                     : Steps{1, axis.stride, 1, axis.dilation};
  const auto run_of = [&](int64_t out) {
    Run run{out, 0, 0, 1, 0};
    for (int64_t tap = 0; tap < axis.size; ++tap) {
      const int64_t shift = tap * axis.dilation - axis.padding;
      if (transposed && (out - shift) % axis.stride != 0) continue;
      const int64_t in = transposed ? (out - shift) / axis.stride : out * axis.stride + shift;
      if (in < 0 || in >= inputs) continue;
      run = run.taps == 0 ? Run{out, in, tap, 1, 1} : Run{out, run.in, run.tap, 1, run.taps + 1};
    }
    return run;
  };
  // A run starts with each phase, and where a tap enters or leaves the image.
  const int64_t phases = std::min(steps.out, outputs);
  auto* list = scratch.Take<Run>(phases + 2 * axis.size);
  size_t count = 0;
  for (int64_t phase = 0; phase < phases; ++phase) {
    list[count++] = run_of(phase);
    for (int64_t out = phase + steps.out; out < outputs; out += steps.out) {
      const Run next = run_of(out);
      if (Run& last = list[count - 1]; last.tap == next.tap && last.taps == next.taps) {
        ++last.outputs;
      } else {
        list[count++] = next;
      }
    }
  }
  runs = {list, count};
}

DirectConv::Run DirectConv::Axis::Within(Run run, Range range) const {
  const auto outputs_before = [&](int64_t limit) {
    return std::min(DivideUp(std::max<int64_t>(limit - run.out, 0), steps.out), run.outputs);
  };
  const int64_t skipped = outputs_before(range.begin);
  return {run.out + skipped * steps.out, run.in + skipped * steps.in, run.tap,
          outputs_before(range.end) - skipped, run.taps};
}

DirectConv::DirectConv(const ConvCall& call, int64_t tasks, Scratch& scratch)
    : call_(call),
      tasks_(tasks),
      y_(call.filter.y, call.filter.transposed, call.sizes.in_height, call.sizes.out_height,
         scratch),
      x_(call.filter.x, call.filter.transposed, call.sizes.in_width, call.sizes.out_width, scratch),
      taps_(scratch.Take<Tap>(tasks * call.filter.y.size * call.filter.x.size)) {}

// The product of the first group.
TiledProduct DirectConv::ProductOf(const Band& band, const Run& y, const Run& x, Tap* taps) const {
  const ConvFilter& f = call_.filter;
  const ImageSizes& s = call_.sizes;
  const FilterMatrices m(f);
  const int64_t in_row = s.in_width * f.in_channels;
  const int64_t out_pixel = call_.out.pixel_stride;
  // A row of the filter is one tap, if its weights and its inputs are both evenly spaced.
  const bool whole_rows =
      x_.steps.tap == 1 && (m.depthwise || (f.groups == 1 && x_.steps.in_per_tap == 1));
  size_t count = 0;
  for (int64_t i = 0; i < y.taps; ++i) {
    for (int64_t j = 0; j < (whole_rows ? 1 : x.taps); ++j) {
      const int64_t tap = (y.tap + i * y_.steps.tap) * f.x.size + x.tap + j * x_.steps.tap;
      taps[count++] = {i * y_.steps.in_per_tap * in_row + j * x_.steps.in_per_tap * f.in_channels,
                       tap * m.inputs};
    }
  }
  TiledProduct p{
      .lines = y.outputs,
      .rows = x.outputs,
      .columns = m.columns,
      .depth = whole_rows ? x.taps * m.inputs : m.inputs,
      .taps = {taps, count},
      .a = band.in + (y.taps > 0 ? y.in - band.first_input : 0) * in_row + x.in * f.in_channels,
      .a_line_stride = y_.steps.in * in_row,
      .a_stride = x_.steps.in * f.in_channels,
      .a_step = m.depthwise ? x_.steps.in_per_tap * f.in_channels : 1,
      .precision = f.precision,
      .c = band.out,
      .c_line_stride = y_.steps.out * s.out_width * out_pixel,
      .c_stride = x_.steps.out * out_pixel,
      .epilogue = call_.epilogue};
  p.SetPacked(call_.packed, m.taps * m.inputs);
  p.epilogue.residual = band.residual;
  p.AdvanceOutput(((y.out - band.rows.begin) * s.out_width + x.out) * out_pixel);
  if (p.rows < std::min<int64_t>(p.lines, 4)) {  // Tiles go down a border, not across it.
    std::swap(p.lines, p.rows);
    std::swap(p.a_line_stride, p.a_stride);
    std::swap(p.c_line_stride, p.c_stride);
  }
  return p;
}

int64_t DirectConv::columns() const { return FilterMatrices(call_.filter).columns; }

void DirectConv::Compute(int64_t task, const Band& band, Range columns, Range channels) const {
  const FilterMatrices m(call_.filter);
  const int64_t matrix_size = m.PackedSizeOfOne();
  for (const Run& whole_y : y_.runs) {
    const Run y = y_.Within(whole_y, band.rows);
    if (y.outputs == 0) continue;
    for (const Run& whole_x : x_.runs) {
      const Run x = x_.Within(whole_x, columns);
      if (x.outputs == 0) continue;
      TiledProduct p = ProductOf(band, y, x, taps_ + task * m.taps);
      p.KeepColumns(channels.begin, channels.end);
      if (m.depthwise) {
        p.a += channels.begin;
        MultiplyDepthwise(p);
        continue;
      }
      for (int64_t group = 0; group < m.count; ++group) {
        Multiply(p);
        p.a += m.inputs;
        p.b += matrix_size;
        p.AdvanceOutput(m.columns);
        if (p.epilogue.bias != nullptr) p.epilogue.bias += m.columns;
      }
    }
  }
}

void DirectConv::ComputeAll() const {
  const ImageSizes& s = call_.sizes;
  const FilterMatrices m(call_.filter);
  const int64_t rows = s.batch * s.out_height;
  // Threads take rows, unless the weights outweigh the images or the rows are too few to share.
  const bool by_channels = m.columns >= 32 * tasks_ &&
                           (rows < 2 * tasks_ || (!m.depthwise && rows * s.out_width < m.columns));
  const int64_t share =
      by_channels ? RoundUp(DivideUp(m.columns, tasks_), 16) : DivideUp(rows, tasks_);
  // The runs of a band of rows are done together, while their inputs and outputs are in the cache.
  const int64_t band = std::max<int64_t>(8, 256 / s.out_width) * y_.steps.out;
  ParallelFor(DivideUp(by_channels ? m.columns : rows, share), [&](int64_t task) {
    Range own_rows{0, rows};
    Range channels{0, m.columns};
    Range& shared = by_channels ? channels : own_rows;
    shared = {task * share, std::min((task + 1) * share, shared.end)};
    for (int64_t row = own_rows.begin; row < own_rows.end;) {
      const int64_t top = row % s.out_height;
      const int64_t left = std::min(s.out_height - top, own_rows.end - row);
      const int64_t count = left < 2 * band ? left : band;
      Compute(task, call_.BandOf(row / s.out_height, {top, top + count}), {0, s.out_width},
              channels);
      row += count;
    }
  });
}

}  // namespace lode::simd
