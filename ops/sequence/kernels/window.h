// Sliding windows, as the CPU and CUDA kernels both see them.
#pragma once

#include <algorithm>

#include "ops/sequence/args.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {

// Row t's window is rows t + start to t + start + length - 1 of its sequence.
struct SequenceWindow {
  // Of sequence_conv or its backward op.
  template <class Args>
  static SequenceWindow Of(const Args& op) {
    return {op.attrs.context_length, op.attrs.context_start,
            op.attrs.padding_trainable ? op.padding_data : nullptr};
  }
  static SequenceWindow Of(const SequenceWindowsArgs& op) {
    return {op.attrs.length, op.attrs.start, op.padding_data};
  }

  // The padding holds the rows before a sequence, and then those after it.
  int64_t rows_before() const { return std::max<int64_t>(-start, 0); }
  int64_t rows_after() const { return std::max<int64_t>(start + length - 1, 0); }

  int64_t length;
  int64_t start;
  const Operand* padding;  // Null for zeros.
};

template <class T>
struct WindowReader {
  WindowReader(const Operand& x, const SequenceWindow& window, Side side)
      : sequences(Sequences::Ragged(x, side)),
        rows(x.as<T>()),
        padding(window.padding != nullptr ? window.padding->as<T>() : nullptr),
        width(x.row_size()),
        taps(window.length),
        start(window.start),
        rows_before(window.rows_before()) {}

  // Row k of the window at a step of sequence s, or null for zeros.
  LODE_HOST_DEVICE const T* Row(int64_t s, int64_t step, int64_t k) const {
    const int64_t position = step + start + k;
    const int64_t length = sequences.Length(s);
    if (position >= 0 && position < length) return rows + sequences.Row(s, position) * width;
    if (padding == nullptr) return nullptr;
    return padding + (rows_before + (position < 0 ? position : position - length)) * width;
  }

  // Adds to `sums` the gradient of some columns at a position of sequence s, which may be in its
  // padding. `d_windows` points to the first of those columns.
  LODE_HOST_DEVICE void AddGradientAt(int64_t s, int64_t position, const T* d_windows,
                                      int64_t columns, T* sums) const {
    const int64_t latest = position - start;  // The step whose window starts there.
    const int64_t beyond = latest - (sequences.Length(s) - 1);
    for (int64_t k = beyond > 0 ? beyond : 0; k < taps && k <= latest; ++k) {
      const T* terms = d_windows + (sequences.Row(s, latest - k) * taps + k) * width;
      for (int64_t i = 0; i < columns; ++i) sums[i] += terms[i];
    }
  }
  LODE_HOST_DEVICE void AddGradientOfPadding(int64_t row, const T* d_windows, int64_t columns,
                                             T* sums) const {
    for (int64_t s = 0; s < sequences.count; ++s) {
      const int64_t position = row - rows_before + (row < rows_before ? 0 : sequences.Length(s));
      AddGradientAt(s, position, d_windows, columns, sums);
    }
  }

  // Copies out the windows of sequences [s, end), on the host. `all` has a row for each step.
  void Gather(int64_t s, int64_t end, T* all) const {
    for (T* out = all + sequences.Row(s, 0) * taps * width; s < end; ++s) {
      for (int64_t step = 0; step < sequences.Length(s); ++step) {
        for (int64_t k = 0; k < taps; ++k) {
          const T* row = Row(s, step, k);
          out = row != nullptr ? std::copy_n(row, width, out) : std::fill_n(out, width, T{});
        }
      }
    }
  }

  Sequences sequences;
  const T* rows;
  const T* padding;
  int64_t width;
  int64_t taps;
  int64_t start;
  int64_t rows_before;
};

inline Sequences RowConvSequences(const Operand& x, Side side) {
  return x.rank() == 3 ? Sequences::Padded(x.shape[0], x.shape[1]) : Sequences::Ragged(x, side);
}

// One value of row_conv. `x` and `filter` point into its column, and x has `rows_left` rows.
template <class T>
LODE_HOST_DEVICE T LookAhead(const T* x, int64_t rows_left, const T* filter, int64_t taps,
                             int64_t width) {
  T sum = 0;
  for (int64_t k = 0; k < taps && k < rows_left; ++k) sum += x[k * width] * filter[k * width];
  return sum;
}

// How many patches of im2sequence fit along axis 0 or 1 of one image.
int64_t PatchesAlong(const Im2SequenceArgs& op, int64_t image, int axis);

struct PatchReader {
  explicit PatchReader(const Im2SequenceArgs& op)
      : images(op.x.shape),
        kernel{op.attrs.kernels[0], op.attrs.kernels[1]},
        stride{op.attrs.strides[0], op.attrs.strides[1]},
        before{op.attrs.paddings[0], op.attrs.paddings[1]} {}

  // Where value i of a patch is, in an image that is `across` patches wide. -1 in the padding.
  LODE_HOST_DEVICE int64_t Index(int64_t image, int64_t patch, int64_t across, int64_t i) const {
    const int64_t channel = i / (kernel[0] * kernel[1]);
    const int64_t row = patch / across * stride[0] - before[0] + i / kernel[1] % kernel[0];
    const int64_t column = patch % across * stride[1] - before[1] + i % kernel[1];
    if (row < 0 || row >= images[2] || column < 0 || column >= images[3]) return -1;
    return ((image * images[1] + channel) * images[2] + row) * images[3] + column;
  }
  template <class T>
  LODE_HOST_DEVICE T Value(const T* x, int64_t image, int64_t patch, int64_t across,
                           int64_t i) const {
    const int64_t index = Index(image, patch, across, i);
    return index >= 0 ? x[index] : 0;
  }

  Shape images;
  int64_t kernel[2];
  int64_t stride[2];
  int64_t before[2];
};

}  // namespace lode::kernels
