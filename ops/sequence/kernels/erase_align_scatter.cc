#include <algorithm>

#include "ops/elementwise/kernels/scalar.h"
#include "ops/sequence/args.h"
#include "ops/sequence/kernels/row_writer.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {
namespace {

using KeepId = absl::FunctionRef<bool(int64_t row, bool starts_sequence)>;

// Appends the ids of one sequence that are to be kept, and returns how many they are.
int64_t AppendKept(const Operand& ids, const Sequences& sequences, int64_t s, KeepId keep,
                   RowWriter& out) {
  int64_t kept = 0;
  for (int64_t step = 0; step < sequences.Length(s); ++step) {
    if (!keep(sequences.Row(s, step), step == 0)) continue;
    out.Append(ids, sequences.Row(s, step), 1);
    ++kept;
  }
  return kept;
}

void FilterRagged(const Operand& ids, KeepId keep, Operand& out) {
  const Sequences sequences = Sequences::Ragged(ids);
  RowWriter writer(out);
  std::vector<int64_t>& offsets = out.NewInnermost(ids.lod);
  for (int64_t s = 0; s < sequences.count; ++s) {
    offsets.push_back(offsets.back() + AppendKept(ids, sequences, s, keep, writer));
  }
  out.shape[0] = offsets.back();
}

void InferFiltered(const Operand& ids, Operand& out) {
  out.shape = {ids.rows(), 1};
  out.lod = LoD::Unknown(ids.lod.levels());
}

void StoreIndex(Operand& out, int64_t i, int64_t value) {
  VisitIndex(out.dtype, [&]<class T>(T) { out.as<T>()[i] = static_cast<T>(value); });
}

}  // namespace

absl::Status Infer(const SequenceEraseArgs& op) {
  InferFiltered(op.x, op.out);
  return CheckOneValueEach("X", op.x, op.x.rows(), "row");
}

absl::Status RunCpu(const SequenceEraseArgs& op) {
  const auto keep = [&](int64_t row, bool /*starts_sequence*/) {
    return std::ranges::count(op.attrs.tokens, op.x.IndexAt(row)) == 0;
  };
  FilterRagged(op.x, keep, op.out);
  return absl::OkStatus();
}

absl::Status Infer(const CtcAlignArgs& op) {
  LODE_ASSIGN_OR_RETURN(const int64_t count,
                        CountSequences("Input", op.input, "InputLength", op.input_length));
  op.output.shape = op.input.shape;
  if (op.input_length == nullptr) InferFiltered(op.input, op.output);
  if (op.output_length != nullptr) op.output_length->shape = {count, 1};
  return CheckOneValueEach("Input", op.input, RowsWithPadding(op.input, op.input_length), "step");
}

absl::Status RunCpu(const CtcAlignArgs& op) {
  const auto keep = [&](int64_t row, bool starts_sequence) {
    const int64_t id = op.input.IndexAt(row);
    const bool repeated = !starts_sequence && id == op.input.IndexAt(row - 1);
    return id != op.attrs.blank && !(repeated && op.attrs.merge_repeated);
  };
  const Sequences sequences = Sequences::Of(op.input, op.input_length);
  LODE_RETURN_IF_ERROR(sequences.CheckLengths());
  if (op.input_length == nullptr) FilterRagged(op.input, keep, op.output);
  RowWriter padded(op.output, SizeOf(op.input.dtype));
  for (int64_t s = 0; s < sequences.count; ++s) {
    const int64_t kept = op.input_length != nullptr
                             ? AppendKept(op.input, sequences, s, keep, padded)
                             : Sequences::Ragged(op.output).Length(s);
    for (int64_t step = kept; step < sequences.steps; ++step) {
      padded.AppendZeros(1);
      StoreIndex(op.output, sequences.Row(s, step), op.attrs.padding_value);
    }
    if (op.output_length != nullptr) StoreIndex(*op.output_length, s, kept);
  }
  return absl::OkStatus();
}

absl::Status Infer(const SequenceScatterArgs& op) {
  LODE_RETURN_IF_ERROR(CheckShape("X", op.x, {op.ids.lod.sequences(), kUnknown}));
  LODE_RETURN_IF_ERROR(CheckOneValueEach("Ids", op.ids, op.ids.rows(), "row"));
  LODE_RETURN_IF_ERROR(CheckOneValueEach("Updates", op.updates, op.ids.rows(), "id"));
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceScatterArgs& op) {
  const absl::Span<const int64_t> offsets = op.ids.lod.innermost();
  const int64_t columns = op.x.shape[1];
  RowWriter(op.out).Append(op.x, 0, op.x.rows());
  for (int64_t s = 0; s < op.x.rows(); ++s) {
    for (int64_t row = offsets[s]; row < offsets[s + 1]; ++row) {
      const int64_t column = op.ids.IndexAt(row);
      if (column < 0 || column >= columns) return BadScatterColumn(column, row, columns);
      VisitNumber(op.x.dtype, [&]<class T>(T) {
        T& sum = op.out.as<T>()[s * columns + column];
        sum = Plus(sum, op.updates.as<T>()[row]);
      });
    }
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
