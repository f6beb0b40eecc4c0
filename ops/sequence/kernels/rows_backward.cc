// The gradients of the ops that copy rows or values.
#include "ops/autodiff/gradients.h"
#include "ops/sequence/args.h"
#include "ops/sequence/kernels/plain_or_tuned.h"
#include "ops/sequence/kernels/row_writer.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {
namespace {

bool NeedsValues(const Operand* gradient) { return gradient != nullptr && gradient->numel() > 0; }

}  // namespace

absl::Status RunCpu(const SequenceConcatBackwardArgs& op) {
  if (op.d_x.empty()) return absl::OkStatus();
  const auto* next = op.d_out.as<std::byte>();
  const size_t row_bytes = op.d_out.row_bytes();
  for (int64_t s = 0; s < op.x[0]->lod.sequences(); ++s) {
    for (size_t i = 0; i < op.x.size(); ++i) {
      const Sequences sequences = Sequences::Ragged(*op.x[i]);
      const size_t bytes = sequences.Length(s) * row_bytes;
      std::copy_n(next, bytes, op.d_x[i]->as<std::byte>() + sequences.Row(s, 0) * row_bytes);
      next += bytes;
    }
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceExpandBackwardArgs& op) {
  if (!NeedsValues(op.d_x)) return absl::OkStatus();
  const auto repeats = op.y.lod[WrapAxis(op.attrs.ref_level, op.y.lod.levels())];
  const Sequences sequences =
      op.x.lod.empty() ? Sequences::Padded(op.x.rows(), 1) : Sequences::Ragged(op.x);
  const int64_t width = op.x.row_size();
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const T* copies = op.d_out.as<T>();
    for (int64_t s = 0; s < sequences.count; ++s) {
      const int64_t count = repeats[s + 1] - repeats[s];
      const int64_t values = sequences.Length(s) * width;
      SumOverRows(KernelPath::kPlain, copies, count, values,
                  op.d_x->as<T>() + sequences.Row(s, 0) * width);
      copies += count * values;
    }
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceSliceBackwardArgs& op) {
  if (!NeedsValues(op.d_x)) return absl::OkStatus();
  const Sequences sequences = Sequences::Ragged(op.x);
  RowWriter d_x(*op.d_x);
  for (int64_t s = 0, row = 0; s < sequences.count; ++s) {
    const int64_t offset = op.offset.IndexAt(s);
    const int64_t length = op.length.IndexAt(s);
    d_x.AppendZeros(offset);
    d_x.Append(op.d_out, row, length);
    d_x.AppendZeros(sequences.Length(s) - offset - length);
    row += length;
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const SequencePadBackwardArgs& op) {
  const Sequences sequences = Sequences::Ragged(op.x);
  const Sequences padded = Sequences::Padded(sequences.count, op.d_out.shape[1]);
  if (NeedsValues(op.d_x)) {
    RowWriter d_x(*op.d_x);
    for (int64_t s = 0; s < sequences.count; ++s) {
      d_x.Append(op.d_out, padded.Row(s, 0), sequences.Length(s));
    }
  }
  if (!NeedsValues(op.d_pad_value)) return absl::OkStatus();
  const int64_t width = op.x.row_size();
  const int64_t period = op.pad_value.numel();
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    T* sums = ClearedGradient<T>(op.pad_value, op.d_pad_value, op.scratch);
    for (int64_t s = 0; s < sequences.count; ++s) {
      const T* padding = op.d_out.as<T>() + padded.Row(s, sequences.Length(s)) * width;
      const int64_t values = (padded.steps - sequences.Length(s)) * width;
      for (int64_t i = 0; i < values; ++i) sums[i % period] += padding[i];
    }
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceUnpadBackwardArgs& op) {
  if (!NeedsValues(op.d_x)) return absl::OkStatus();
  const Sequences sequences = Sequences::Of(op.x, &op.length);
  RowWriter d_x(*op.d_x, op.d_out.row_bytes());
  for (int64_t s = 0, row = 0; s < sequences.count; row += sequences.Length(s++)) {
    d_x.Append(op.d_out, row, sequences.Length(s));
    d_x.AppendZeros(sequences.steps - sequences.Length(s));
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceScatterBackwardArgs& op) {
  if (op.d_x != nullptr) RowWriter(*op.d_x).Append(op.d_out, 0, op.x.rows());
  if (op.d_updates == nullptr) return absl::OkStatus();
  const absl::Span<const int64_t> offsets = op.ids.lod.innermost();
  const int64_t columns = op.x.shape[1];
  RowWriter d_updates(*op.d_updates, SizeOf(op.x.dtype));
  for (int64_t s = 0; s < op.x.rows(); ++s) {
    for (int64_t row = offsets[s]; row < offsets[s + 1]; ++row) {
      const int64_t column = op.ids.IndexAt(row);
      if (column < 0 || column >= columns) return BadScatterColumn(column, row, columns);
      d_updates.Append(op.d_out, s * columns + column, 1);
    }
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
