#include "ops/sequence/kernels/window.h"

#include "ops/reduce/cuda/partial_sums.h"
#include "ops/sequence/cuda/lengths.h"

namespace lode::kernels {
namespace {

absl::Status GatherWindows(const Operand& x, const SequenceWindow& window, float* out,
                           cuda::Context& gpu) {
  const WindowReader<float> windows(x, window, Side::kDevice);
  const int64_t length = window.length;
  return gpu.ForEach(x.numel() * length, [=] __device__(int64_t i) {
    const auto [tap, column] = cuda::Divide(i, windows.width);
    const auto [row, k] = cuda::Divide(tap, length);
    const int64_t s = SequenceHolding(row, windows.sequences.offsets, windows.sequences.count);
    const float* from = windows.Row(s, row - windows.sequences.offsets[s], k);
    out[i] = from != nullptr ? from[column] : 0;
  });
}

absl::Status FoldWindows(const WindowReader<float>& windows, const float* d_windows,
                         bool into_padding, Operand& gradient, cuda::Context& gpu) {
  auto* out = gradient.as<float>();
  return gpu.ForEach(gradient.numel(), [=] __device__(int64_t i) {
    const auto [row, column] = cuda::Divide(i, windows.width);
    float sum = 0;
    if (into_padding) {
      windows.AddGradientOfPadding(row, d_windows + column, 1, &sum);
    } else {
      const int64_t s = SequenceHolding(row, windows.sequences.offsets, windows.sequences.count);
      windows.AddGradientAt(s, row - windows.sequences.offsets[s], d_windows + column, 1, &sum);
    }
    out[i] = sum;
  });
}

template <class T>
absl::Status EnumerateIds(const SequenceEnumerateArgs& op, cuda::Context& gpu) {
  const Sequences sequences = Sequences::Ragged(op.x, Side::kDevice);
  const SequenceEnumerateAttrs attrs = op.attrs;
  const T* x = op.x.as<T>();
  T* out = op.out.as<T>();
  return gpu.ForEach(op.out.numel(), [=] __device__(int64_t i) {
    const auto [row, k] = cuda::Divide(i, attrs.win_size);
    const int64_t end =
        sequences.offsets[SequenceHolding(row, sequences.offsets, sequences.count) + 1];
    out[i] = row + k < end ? x[row + k] : static_cast<T>(attrs.pad_value);
  });
}

}  // namespace

absl::Status RunCuda(const SequenceWindowsArgs& op, cuda::Context& gpu) {
  return GatherWindows(op.x, SequenceWindow::Of(op), op.out.as<float>(), gpu);
}

absl::Status RunCuda(const SequenceConvArgs& op, cuda::Context& gpu) {
  const int64_t depth = op.filter.shape[0];
  const int64_t columns = op.filter.shape[1];
  auto* windows = op.scratch.Take<float>(MultiplySizes(op.x.rows(), depth));
  LODE_RETURN_IF_ERROR(GatherWindows(op.x, SequenceWindow::Of(op), windows, gpu));
  return gpu.Multiply({.rows = op.x.rows(),
                       .columns = columns,
                       .depth = depth,
                       .a = {windows, depth},
                       .b = {op.filter.as<float>(), columns},
                       .out = {op.out.as<float>(), columns}});
}

absl::Status RunCuda(const SequenceConvBackwardArgs& op, cuda::Context& gpu) {
  const SequenceWindow window = SequenceWindow::Of(op);
  const int64_t depth = op.filter.shape[0];
  const int64_t columns = op.filter.shape[1];
  const auto* d_out = op.d_out.as<float>();
  auto* windows = op.scratch.Take<float>(MultiplySizes(op.x.rows(), depth));
  if (op.d_filter != nullptr) {
    LODE_RETURN_IF_ERROR(GatherWindows(op.x, window, windows, gpu));
    LODE_RETURN_IF_ERROR(gpu.Multiply({.rows = depth,
                                       .columns = columns,
                                       .depth = op.x.rows(),
                                       .a = {windows, depth, 0, /*transposed=*/true},
                                       .b = {d_out, columns},
                                       .out = {op.d_filter->as<float>(), columns}}));
  }
  if (op.d_x == nullptr && op.d_padding_data == nullptr) return absl::OkStatus();
  LODE_RETURN_IF_ERROR(gpu.Multiply({.rows = op.x.rows(),
                                     .columns = depth,
                                     .depth = columns,
                                     .a = {d_out, columns},
                                     .b = {op.filter.as<float>(), columns, 0, /*transposed=*/true},
                                     .out = {windows, depth}}));
  const WindowReader<float> reader(op.x, window, Side::kDevice);
  if (op.d_x != nullptr)
    LODE_RETURN_IF_ERROR(FoldWindows(reader, windows, /*into_padding=*/false, *op.d_x, gpu));
  if (op.d_padding_data == nullptr) return absl::OkStatus();
  return window.padding != nullptr
             ? FoldWindows(reader, windows, /*into_padding=*/true, *op.d_padding_data, gpu)
             : gpu.Zero(op.d_padding_data->data, op.d_padding_data->byte_size());
}

absl::Status RunCuda(const RowConvArgs& op, cuda::Context& gpu) {
  const Sequences sequences = RowConvSequences(op.x, Side::kDevice);
  const int64_t width = op.x.shape.back();
  const int64_t taps = op.filter.rows();
  const auto* x = op.x.as<float>();
  const auto* filter = op.filter.as<float>();
  auto* out = op.out.as<float>();
  return gpu.ForEach(op.x.numel(), [=] __device__(int64_t i) {
    const auto [row, column] = cuda::Divide(i, width);
    const auto [s, step] = SequenceStep(sequences, row);
    const int64_t rows_left = sequences.Length(s) - step;
    out[i] = LookAhead(x + i, rows_left, filter + column, taps, width);
  });
}

absl::Status RunCuda(const RowConvBackwardArgs& op, cuda::Context& gpu) {
  const Sequences sequences = RowConvSequences(op.x, Side::kDevice);
  const int64_t rows = op.x.shape.Product(0, op.x.rank() - 1);
  const int64_t width = op.x.shape.back();
  if (width == 0) return absl::OkStatus();
  const int64_t taps = op.filter.rows();
  const auto* x = op.x.as<float>();
  const auto* filter = op.filter.as<float>();
  const auto* d_out = op.d_out.as<float>();
  auto* steps = op.scratch.Take<int64_t>(rows);  // Tap k reaches a row from k steps before it.
  LODE_RETURN_IF_ERROR(gpu.ForEach(
      rows, [=] __device__(int64_t row) { steps[row] = SequenceStep(sequences, row).step; }));
  if (op.d_x != nullptr) {
    auto* d_x = op.d_x->as<float>();
    LODE_RETURN_IF_ERROR(gpu.ForEach(op.x.numel(), [=] __device__(int64_t i) {
      const auto [row, column] = cuda::Divide(i, width);
      float sum = 0;
      for (int64_t k = 0; k < taps && k <= steps[row]; ++k) {
        sum += d_out[i - k * width] * filter[k * width + column];
      }
      d_x[i] = sum;
    }));
  }
  if (op.d_filter == nullptr) return absl::OkStatus();
  const auto add = [=] __device__(int64_t index, int64_t first, int64_t step, float* sum) {
    const auto [k, column] = cuda::Divide(index, width);
    for (int64_t row = first; row < rows; row += step) {
      if (k <= steps[row]) *sum += d_out[(row - k) * width + column] * x[row * width + column];
    }
  };
  return SumInParts({taps * width, rows}, add, op.d_filter->as<float>(), op.scratch, gpu);
}

absl::Status RunCuda(const SequenceEnumerateArgs& op, cuda::Context& gpu) {
  return VisitIndex(op.x.dtype, [&](auto id) { return EnumerateIds<decltype(id)>(op, gpu); });
}

absl::Status RunCuda(const Im2SequenceArgs& op, cuda::Context& gpu) {
  const auto patches_across = [&](int64_t image) { return PatchesAlong(op, image, 1); };
  LODE_ASSIGN_OR_RETURN(const int64_t* across,
                        SendCounts(op.x.rows(), patches_across, op.scratch, gpu));
  const PatchReader patches(op);
  const Sequences images = Sequences::Ragged(op.out, Side::kDevice);
  const int64_t width = op.out.shape[1];
  const auto* x = op.x.as<float>();
  auto* out = op.out.as<float>();
  return gpu.ForEach(op.out.numel(), [=] __device__(int64_t i) {
    const auto [row, column] = cuda::Divide(i, width);
    const int64_t image = SequenceHolding(row, images.offsets, images.count);
    out[i] = patches.Value(x, image, row - images.offsets[image], across[image], column);
  });
}

// Patches may overlap, so each pixel collects from those that hold it.
absl::Status RunCuda(const Im2SequenceBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr || op.x.numel() == 0) return absl::OkStatus();
  Operand unused;
  const Im2SequenceArgs forward = {op.x, op.y, unused, op.attrs, op.scratch};
  const auto patches_across = [&](int64_t image) { return PatchesAlong(forward, image, 1); };
  const auto patches_in = [&](int64_t image) {
    return patches_across(image) * PatchesAlong(forward, image, 0);
  };
  LODE_ASSIGN_OR_RETURN(const int64_t* widths,
                        SendCounts(op.x.rows(), patches_across, op.scratch, gpu));
  LODE_ASSIGN_OR_RETURN(const Sequences images,
                        SendSequences(op.x.rows(), patches_in, op.scratch, gpu));
  const PatchReader patches(forward);
  const int64_t width = op.d_out.shape[1];
  const auto* d_out = op.d_out.as<float>();
  auto* d_x = op.d_x->as<float>();
  return gpu.ForEach(op.x.numel(), [=] __device__(int64_t i) {
    const auto [line, column] = cuda::Divide(i, patches.images[3]);
    const auto [plane, row] = cuda::Divide(line, patches.images[2]);
    const auto [image, channel] = cuda::Divide(plane, patches.images[1]);
    float sum = 0;
    // The last patch to start at or before the pixel, and how far into it the pixel is.
    auto [down, y] = cuda::Divide(row + patches.before[0], patches.stride[0]);
    for (; down >= 0 && y < patches.kernel[0]; --down, y += patches.stride[0]) {
      auto [across, x] = cuda::Divide(column + patches.before[1], patches.stride[1]);
      for (; across >= 0 && x < patches.kernel[1]; --across, x += patches.stride[1]) {
        const int64_t patch = down * widths[image] + across;
        if (across >= widths[image] || patch >= images.Length(image)) continue;
        sum += d_out[images.Row(image, patch) * width +
                     (channel * patches.kernel[0] + y) * patches.kernel[1] + x];
      }
    }
    d_x[i] = sum;
  });
}

}  // namespace lode::kernels
