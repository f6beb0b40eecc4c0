#include "ops/sequence/kernels/window.h"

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
    const int64_t s = sequences.offsets != nullptr
                          ? SequenceHolding(row, sequences.offsets, sequences.count)
                          : row / sequences.steps;
    const int64_t rows_left = sequences.Row(s, sequences.Length(s)) - row;
    out[i] = LookAhead(x + i, rows_left, filter + column, taps, width);
  });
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

}  // namespace lode::kernels
