// The ops that copy whole rows, and their gradients. Each says where a row comes from, and CopyRows
// does the rest.
#include "ops/elementwise/cuda/optional.h"
#include "ops/indexing/cuda/indices.h"
#include "ops/reduce/cuda/partial_sums.h"
#include "ops/sequence/cuda/lengths.h"
#include "ops/sequence/kernels/padding.h"
#include "ops/shape/cuda/units.h"

namespace lode::kernels {
namespace {

struct RowMove {
  int64_t from;
  int64_t to;
};

// One kind for each op, so that there is one kernel for each size of unit and no more.
struct RowMap {
  enum class Kind { kReverse, kRepeatRows, kRepeatSequences, kSlice, kUnpad, kPad, kInterleave };

  __device__ RowMove operator()(int64_t row) const {
    const auto [s, step] = SequenceStep(driver, row);
    switch (kind) {
      case Kind::kReverse:
        return {driver.Row(s, driver.Length(s) - 1 - step), row};
      case Kind::kRepeatRows:
        return {s, row};
      case Kind::kRepeatSequences:
        return {other.Row(SequenceHolding(s, numbers, other.count), step), row};
      case Kind::kSlice:
        return {other.Row(s, numbers[s] + step), row};
      case Kind::kUnpad:
        return {other.Row(s, step), row};
      case Kind::kPad:
        return {row, other.Row(s, step)};
      default:
        return {row, numbers[s] + step};
    }
  }

  // The moves that take a gradient back, if no row was read twice.
  RowMap Undone() const { return {kind, driver, other, numbers, true}; }

  Kind kind;
  Sequences driver;  // Each of its rows is one move.
  Sequences other = {};
  const int64_t* numbers = nullptr;  // About each sequence.
  bool undone = false;
};

template <class T>
absl::Status CopyRowsInUnits(const RowMap& map, int64_t rows, int64_t row_bytes, const Operand& x,
                             Operand& out, cuda::Context& gpu) {
  const int64_t width = row_bytes / sizeof(T);
  const T* from = x.as<T>();
  T* to = out.as<T>();
  return gpu.ForEach(rows * width, [=] __device__(int64_t i) {
    const auto [row, unit] = cuda::Divide(i, width);
    RowMove move = map(row);
    if (map.undone) move = {move.to, move.from};
    to[move.to * width + unit] = from[move.from * width + unit];
  });
}

// `driven` is whichever of the two has the rows of the map's driver.
absl::Status CopyRows(const RowMap& map, const Operand& driven, const Operand& x, Operand& out,
                      cuda::Context& gpu) {
  const uint64_t bits = reinterpret_cast<uintptr_t>(x.data) |
                        reinterpret_cast<uintptr_t>(out.data) | driven.row_bytes();
  return VisitWidest(bits, [&](auto unit) {
    return CopyRowsInUnits<decltype(unit)>(map, driven.rows(), driven.row_bytes(), x, out, gpu);
  });
}

Sequences OnDevice(const Operand& x) { return Sequences::Ragged(x, Side::kDevice); }

template <class T>
absl::Status FillWithPattern(const Operand& pattern, Operand& out, cuda::Context& gpu) {
  const T* from = pattern.as<T>();
  const int64_t period = pattern.numel();
  T* to = out.as<T>();
  return gpu.ForEach(
      out.numel(), [=] __device__(int64_t i) { to[i] = from[cuda::Divide(i, period).remainder]; });
}

template <class T>
absl::Status WriteMask(const int64_t* ones, Operand& mask, cuda::Context& gpu) {
  const int64_t steps = mask.shape.back();
  const auto one = static_cast<T>(BitsOfOne(mask.dtype));
  T* out = mask.as<T>();
  return gpu.ForEach(mask.numel(), [=] __device__(int64_t i) {
    const auto [row, step] = cuda::Divide(i, steps);
    out[i] = step < ones[row] ? one : 0;
  });
}

absl::Status SkipSequences(const Sequences& sequences, int64_t* next_rows, cuda::Context& gpu) {
  return gpu.ForEach(sequences.count,
                     [=] __device__(int64_t s) { next_rows[s] += sequences.Length(s); });
}

}  // namespace

absl::Status RunCuda(const SequenceReverseArgs& op, cuda::Context& gpu) {
  return CopyRows({RowMap::Kind::kReverse, OnDevice(op.x)}, op.x, op.x, op.y, gpu);
}

absl::Status RunCuda(const SequenceExpandAsArgs& op, cuda::Context& gpu) {
  return CopyRows({RowMap::Kind::kRepeatRows, OnDevice(op.y)}, op.out, op.x, op.out, gpu);
}

absl::Status RunCuda(const SequenceExpandArgs& op, cuda::Context& gpu) {
  const int64_t* repeats = op.y.DeviceOffsets(WrapAxis(op.attrs.ref_level, op.y.lod.levels()));
  const RowMap map =
      op.x.lod.empty()
          ? RowMap{RowMap::Kind::kRepeatRows, {.count = op.x.rows(), .offsets = repeats}}
          : RowMap{RowMap::Kind::kRepeatSequences, OnDevice(op.out), OnDevice(op.x), repeats};
  return CopyRows(map, op.out, op.x, op.out, gpu);
}

absl::Status RunCuda(const SequenceSliceArgs& op, cuda::Context& gpu) {
  const auto offset = [&](int64_t s) { return op.offset.IndexAt(s); };
  LODE_ASSIGN_OR_RETURN(const int64_t* offsets,
                        SendCounts(op.offset.numel(), offset, op.scratch, gpu));
  return CopyRows({RowMap::Kind::kSlice, OnDevice(op.out), OnDevice(op.x), offsets}, op.out, op.x,
                  op.out, gpu);
}

absl::Status RunCuda(const SequenceConcatArgs& op, cuda::Context& gpu) {
  const int64_t count = op.out.lod.sequences();
  auto* next_rows = op.scratch.Take<int64_t>(count);  // Of each sequence of the output.
  LODE_RETURN_IF_ERROR(gpu.Copy(next_rows, op.out.DeviceInnermost(), count * sizeof(int64_t)));
  for (const Operand* const& x : op.x) {
    const Sequences sequences = OnDevice(*x);
    LODE_RETURN_IF_ERROR(
        CopyRows({RowMap::Kind::kInterleave, sequences, {}, next_rows}, *x, *x, op.out, gpu));
    if (&x != &op.x.back()) LODE_RETURN_IF_ERROR(SkipSequences(sequences, next_rows, gpu));
  }
  return absl::OkStatus();
}

absl::Status RunCuda(const SequencePadArgs& op, cuda::Context& gpu) {
  LODE_RETURN_IF_ERROR(VisitBySize(op.x.dtype, [&](auto unit) {
    return FillWithPattern<decltype(unit)>(op.pad_value, op.out, gpu);
  }));
  const Sequences sequences = OnDevice(op.x);
  const Sequences padded = Sequences::Padded(sequences.count, op.out.shape[1]);
  LODE_RETURN_IF_ERROR(CopyRows({RowMap::Kind::kPad, sequences, padded}, op.x, op.x, op.out, gpu));
  if (op.length == nullptr) return absl::OkStatus();
  auto* lengths = op.length->as<int64_t>();
  return gpu.ForEach(sequences.count,
                     [=] __device__(int64_t s) { lengths[s] = sequences.Length(s); });
}

absl::Status RunCuda(const SequenceUnpadArgs& op, cuda::Context& gpu) {
  const Sequences padded = Sequences::Padded(op.x.rows(), op.x.shape[1]);
  return CopyRows({RowMap::Kind::kUnpad, OnDevice(op.out), padded}, op.out, op.x, op.out, gpu);
}

absl::Status RunCuda(const SequenceMaskArgs& op, cuda::Context& gpu) {
  const auto count = [&](int64_t row) { return OnesInMask(op, row); };
  LODE_ASSIGN_OR_RETURN(const int64_t* ones, SendCounts(op.x.numel(), count, op.scratch, gpu));
  return VisitBySize(op.y.dtype,
                     [&](auto unit) { return WriteMask<decltype(unit)>(ones, op.y, gpu); });
}

absl::Status RunCuda(const SequenceScatterArgs& op, cuda::Context& gpu) {
  LODE_RETURN_IF_ERROR(gpu.Copy(op.out.data, op.x.data, op.x.byte_size()));
  const int64_t* offsets = op.ids.DeviceInnermost();
  const Indices ids = Indices::Of(op.ids);
  const auto* updates = op.updates.as<float>();
  const int64_t columns = op.x.shape[1];
  auto* out = op.out.as<float>();
  const cuda::FaultReporter faults = gpu.Faults(BadScatterColumn);
  // One thread for each sequence keeps the order of the additions.
  return gpu.ForEach(op.x.rows(), [=] __device__(int64_t s) {
    for (int64_t row = offsets[s]; row < offsets[s + 1]; ++row) {
      const int64_t column = ids[row];
      if (faults.InRange(column, row, columns)) out[s * columns + column] += updates[row];
    }
  });
}

// The LoD of an output's gradient may be any, so these work out the output's own from the inputs.

absl::Status RunCuda(const SequenceConcatBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x.empty()) return absl::OkStatus();
  const auto first_row = [&](int64_t s) {
    int64_t rows = 0;
    for (const Operand* x : op.x) rows += x->lod.innermost()[s];
    return rows;
  };
  LODE_ASSIGN_OR_RETURN(int64_t* const next_rows,
                        SendCounts(op.x[0]->lod.sequences(), first_row, op.scratch, gpu));
  for (size_t i = 0; i < op.x.size(); ++i) {
    const RowMap map = {RowMap::Kind::kInterleave, OnDevice(*op.x[i]), {}, next_rows};
    LODE_RETURN_IF_ERROR(CopyRows(map.Undone(), *op.d_x[i], op.d_out, *op.d_x[i], gpu));
    if (i + 1 < op.x.size()) LODE_RETURN_IF_ERROR(SkipSequences(map.driver, next_rows, gpu));
  }
  return absl::OkStatus();
}

absl::Status RunCuda(const SequenceExpandBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr) return absl::OkStatus();
  const int level = WrapAxis(op.attrs.ref_level, op.y.lod.levels());
  Sequences sequences = Sequences::Padded(op.x.rows(), 1);
  // All the copies of a sequence, as one.
  Sequences copies = {.count = op.x.rows(), .offsets = op.y.DeviceOffsets(level)};
  if (!op.x.lod.empty()) {
    const Sequences on_host = Sequences::Ragged(op.x);
    const auto repeats = op.y.lod[level];
    const auto rows = [&](int64_t s) { return (repeats[s + 1] - repeats[s]) * on_host.Length(s); };
    sequences = OnDevice(op.x);
    LODE_ASSIGN_OR_RETURN(copies, SendSequences(sequences.count, rows, op.scratch, gpu));
  }
  const int64_t width = op.x.row_size();
  const auto* d_out = op.d_out.as<float>();
  auto* d_x = op.d_x->as<float>();
  return gpu.ForEach(op.x.numel(), [=] __device__(int64_t i) {
    const auto [row, column] = cuda::Divide(i, width);
    const auto [s, step] = SequenceStep(sequences, row);
    const int64_t length = sequences.Length(s);
    float sum = 0;
    for (int64_t copy = copies.offsets[s] + step, end = copies.offsets[s + 1]; copy < end;
         copy += length) {
      sum += d_out[copy * width + column];
    }
    d_x[i] = sum;
  });
}

absl::Status RunCuda(const SequenceSliceBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr) return absl::OkStatus();
  const int64_t count = op.x.lod.sequences();
  const auto offset = [&](int64_t s) { return op.offset.IndexAt(s); };
  const auto length = [&](int64_t s) { return op.length.IndexAt(s); };
  LODE_ASSIGN_OR_RETURN(const int64_t* offsets, SendCounts(count, offset, op.scratch, gpu));
  LODE_ASSIGN_OR_RETURN(const Sequences slices, SendSequences(count, length, op.scratch, gpu));
  LODE_RETURN_IF_ERROR(ZeroIfWanted({op.d_x}, gpu));
  const RowMap map = {RowMap::Kind::kSlice, slices, OnDevice(op.x), offsets};
  return CopyRows(map.Undone(), op.d_out, op.d_out, *op.d_x, gpu);
}

absl::Status RunCuda(const SequencePadBackwardArgs& op, cuda::Context& gpu) {
  const Sequences sequences = OnDevice(op.x);
  const Sequences padded = Sequences::Padded(sequences.count, op.d_out.shape[1]);
  if (op.d_x != nullptr) {
    const RowMap map = {RowMap::Kind::kPad, sequences, padded};
    LODE_RETURN_IF_ERROR(CopyRows(map.Undone(), *op.d_x, op.d_out, *op.d_x, gpu));
  }
  if (op.d_pad_value == nullptr) return absl::OkStatus();
  const int64_t rows = padded.count * padded.steps;
  const int64_t width = op.x.row_size();
  const int64_t period = op.pad_value.numel();  // A whole row, or one value.
  const auto* d_out = op.d_out.as<float>();
  const auto add = [=] __device__(int64_t column, int64_t first, int64_t step, float* sum) {
    for (int64_t row = first; row < rows; row += step) {
      const SequenceStep at(padded, row);
      if (at.step >= sequences.Length(at.s)) *sum += d_out[row * width + column];
    }
  };
  auto* by_column = op.scratch.Take<float>(width);
  LODE_RETURN_IF_ERROR(SumInParts({width, rows}, add, by_column, op.scratch, gpu));
  return SumColumnsOnGpu(by_column, period > 0 ? width / period : 0, period,
                         op.d_pad_value->as<float>(), op.scratch, gpu);
}

absl::Status RunCuda(const SequenceUnpadBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr) return absl::OkStatus();
  const Sequences padded = Sequences::Padded(op.x.rows(), op.x.shape[1]);
  const auto length = [&](int64_t s) { return op.length.IndexAt(s); };
  LODE_ASSIGN_OR_RETURN(const Sequences ragged,
                        SendSequences(padded.count, length, op.scratch, gpu));
  LODE_RETURN_IF_ERROR(ZeroIfWanted({op.d_x}, gpu));
  const RowMap map = {RowMap::Kind::kUnpad, ragged, padded};
  return CopyRows(map.Undone(), op.d_out, op.d_out, *op.d_x, gpu);
}

absl::Status RunCuda(const SequenceScatterBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x != nullptr) {
    LODE_RETURN_IF_ERROR(gpu.Copy(op.d_x->data, op.d_out.data, op.d_out.byte_size()));
  }
  if (op.d_updates == nullptr) return absl::OkStatus();
  const Sequences sequences = OnDevice(op.ids);
  const Indices ids = Indices::Of(op.ids);
  const int64_t columns = op.x.shape[1];
  const auto* d_out = op.d_out.as<float>();
  auto* d_updates = op.d_updates->as<float>();
  const cuda::FaultReporter faults = gpu.Faults(BadScatterColumn);
  return gpu.ForEach(op.updates.numel(), [=] __device__(int64_t row) {
    const int64_t column = ids[row];
    const int64_t s = SequenceStep(sequences, row).s;
    d_updates[row] = faults.InRange(column, row, columns) ? d_out[s * columns + column] : 0;
  });
}

}  // namespace lode::kernels
