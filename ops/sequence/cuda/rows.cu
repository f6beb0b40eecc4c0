// The ops that copy whole rows. Each says where a row comes from, and CopyRows does the rest.
#include "ops/sequence/cuda/lengths.h"
#include "ops/sequence/kernels/padding.h"
#include "ops/shape/cuda/units.h"

namespace lode::kernels {
namespace {

struct RowMove {
  int64_t from;
  int64_t to;
};

// A row of a ragged batch, as a step of one of its sequences.
struct RaggedStep {
  __device__ RaggedStep(const Sequences& sequences, int64_t row)
      : s(SequenceHolding(row, sequences.offsets, sequences.count)),
        step(row - sequences.offsets[s]) {}

  int64_t s;
  int64_t step;
};

// One kind for each op, so that there is one kernel for each size of unit and no more.
struct RowMap {
  enum class Kind { kReverse, kRepeatRows, kRepeatSequences, kSlice, kUnpad, kPad, kInterleave };

  __device__ RowMove operator()(int64_t row) const {
    const auto [s, step] = RaggedStep(driver, row);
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

  Kind kind;
  Sequences driver;  // Each of its rows is one move.
  Sequences other = {};
  const int64_t* numbers = nullptr;  // About each sequence.
};

template <class T>
absl::Status CopyRowsInUnits(const RowMap& map, int64_t rows, int64_t row_bytes, const Operand& x,
                             Operand& out, cuda::Context& gpu) {
  const int64_t width = row_bytes / sizeof(T);
  const T* from = x.as<T>();
  T* to = out.as<T>();
  return gpu.ForEach(rows * width, [=] __device__(int64_t i) {
    const auto [row, unit] = cuda::Divide(i, width);
    const RowMove move = map(row);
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
    if (&x == &op.x.back()) break;
    LODE_RETURN_IF_ERROR(
        gpu.ForEach(count, [=] __device__(int64_t s) { next_rows[s] += sequences.Length(s); }));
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
  const auto* narrow_ids = op.ids.dtype == DType::kInt32 ? op.ids.as<int32_t>() : nullptr;
  const auto* ids = op.ids.dtype == DType::kInt32 ? nullptr : op.ids.as<int64_t>();
  const auto* updates = op.updates.as<float>();
  const int64_t columns = op.x.shape[1];
  auto* out = op.out.as<float>();
  const cuda::FaultReporter faults = gpu.Faults(BadScatterColumn);
  // One thread for each sequence keeps the order of the additions.
  return gpu.ForEach(op.x.rows(), [=] __device__(int64_t s) {
    for (int64_t row = offsets[s]; row < offsets[s + 1]; ++row) {
      const int64_t column = narrow_ids != nullptr ? narrow_ids[row] : ids[row];
      if (faults.InRange(column, row, columns)) out[s * columns + column] += updates[row];
    }
  });
}

}  // namespace lode::kernels
