#include "ops/sequence/kernels/window.h"

#include "framework/base/parallel.h"
#include "ops/sequence/kernels/plain_or_tuned.h"

namespace lode::kernels {
namespace {

template <class T>
absl::Status DifferentiateSequenceConv(KernelPath path, const SequenceConvBackwardArgs& op) {
  const WindowReader<T> reader(op.x, SequenceWindow::Of(op), Side::kHost);
  const Sequences& sequences = reader.sequences;
  const int64_t width = reader.width;
  const int64_t rows = op.x.rows();
  const int64_t depth = op.filter.shape[0];
  const int64_t columns = op.filter.shape[1];
  T* d_padding = op.d_padding_data != nullptr
                     ? ClearedGradient<T>(*op.padding_data, op.d_padding_data, op.scratch)
                     : nullptr;
  if (depth == 0) return absl::OkStatus();
  const int64_t cost = MultiplySizes(rows, depth) / std::max<int64_t>(sequences.count, 1);
  const StridedMatrix<const T> d_out = {op.d_out.as<T>(), columns};
  T* windows = op.scratch.Take<T>(MultiplySizes(rows, depth));  // And then their gradients.
  if (op.d_filter != nullptr) {
    ParallelRanges(sequences.count, cost,
                   [&](int64_t s, int64_t end) { reader.Gather(s, end, windows); });
    MultiplyStrided<T>(path, {depth, rows, columns}, {windows, 1, depth}, d_out,
                       {op.d_filter->as<T>(), columns});
  }
  if (op.d_x == nullptr && d_padding == nullptr) return absl::OkStatus();
  MultiplyStrided<T>(path, {rows, columns, depth}, d_out, {op.filter.as<T>(), 1, columns},
                     {windows, depth});
  T* d_x = ClearedGradient<T>(op.x, op.d_x, op.scratch);
  ParallelRanges(sequences.count, cost, [&](int64_t s, int64_t end) {
    for (; s < end; ++s) {
      for (int64_t step = 0; step < sequences.Length(s); ++step) {
        reader.AddGradientAt(s, step, windows, width, d_x + sequences.Row(s, step) * width);
      }
    }
  });
  if (d_padding == nullptr || !op.attrs.padding_trainable) return absl::OkStatus();
  for (int64_t row = 0; row < op.padding_data->rows(); ++row) {
    reader.AddGradientOfPadding(row, windows, width, d_padding + row * width);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunCpu(const SequenceConvBackwardArgs& op) {
  return VisitFloat(
      op.x.dtype, [&]<class T>(T) { return DifferentiateSequenceConv<T>(KernelPath::kPlain, op); });
}

absl::Status RunTuned(const SequenceConvBackwardArgs& op) {
  return DifferentiateSequenceConv<float>(KernelPath::kTuned, op);
}

absl::Status RunCpu(const RowConvBackwardArgs& op) {
  const Sequences sequences = RowConvSequences(op.x, Side::kHost);
  const int64_t width = op.x.shape.back();
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    T* d_x = ClearedGradient<T>(op.x, op.d_x, op.scratch);
    T* d_filter = ClearedGradient<T>(op.filter, op.d_filter, op.scratch);
    if (op.x.numel() == 0) return;
    for (int64_t s = 0; s < sequences.count; ++s) {
      for (int64_t step = 0; step < sequences.Length(s); ++step) {
        const int64_t first = sequences.Row(s, step) * width;
        const T* d_out = op.d_out.as<T>() + first;
        const int64_t taps = std::min(op.filter.rows(), sequences.Length(s) - step);
        for (int64_t tap = 0; tap < taps * width; tap += width) {
          for (int64_t i = 0; i < width; ++i) {
            d_x[first + tap + i] += d_out[i] * op.filter.as<T>()[tap + i];
            d_filter[tap + i] += d_out[i] * op.x.as<T>()[first + tap + i];
          }
        }
      }
    }
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const Im2SequenceBackwardArgs& op) {
  if (op.x.numel() == 0) return absl::OkStatus();
  Operand unused;
  const Im2SequenceArgs forward = {op.x, op.y, unused, op.attrs, op.scratch};
  const PatchReader patches(forward);
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    T* d_x = ClearedGradient<T>(op.x, op.d_x, op.scratch);
    const T* d_out = op.d_out.as<T>();
    for (int64_t image = 0; image < op.x.rows(); ++image) {
      const int64_t across = PatchesAlong(forward, image, 1);
      const int64_t count = across * PatchesAlong(forward, image, 0);
      for (int64_t patch = 0; patch < count; ++patch) {
        for (int64_t i = 0; i < op.d_out.shape[1]; ++i, ++d_out) {
          const int64_t index = patches.Index(image, patch, across, i);
          if (index >= 0) d_x[index] += *d_out;
        }
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
