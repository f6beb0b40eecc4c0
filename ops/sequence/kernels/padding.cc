#include "ops/sequence/kernels/padding.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "framework/op/convert.h"
#include "ops/sequence/kernels/row_writer.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {

absl::Status Infer(const SequencePadArgs& op) {
  const int64_t longest = LongestSequence(op.x.lod);
  const int64_t steps = op.attrs.padded_length;
  LODE_REQUIRE(steps == -1 || (steps >= 0 && steps >= longest), "padded_length is ", steps,
               ", but must hold every sequence of ", op.x.lod, "; use -1 for the longest");
  LODE_REQUIRE(op.pad_value.numel() == 1 || Compatible(op.pad_value.numel(), op.x.row_size()),
               "input PadValue has shape ", op.pad_value.shape,
               ", but must be one value or one row of X, whose shape is ", op.x.shape);
  op.out.shape = {op.x.lod.sequences(), steps == -1 ? longest : steps};
  op.out.shape.Append(op.x.shape.dims().subspan(1));
  if (op.length != nullptr) {
    op.length->dtype = DType::kInt64;
    op.length->shape = {op.x.lod.sequences()};
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const SequencePadArgs& op) {
  const Sequences sequences = Sequences::Ragged(op.x);
  RowWriter out(op.out, op.x.row_bytes());
  for (int64_t s = 0; s < sequences.count; ++s) {
    out.AppendSequence(op.x, s);
    out.AppendRepeated(op.pad_value, op.out.shape[1] - sequences.Length(s));
    if (op.length != nullptr) op.length->as<int64_t>()[s] = sequences.Length(s);
  }
  return absl::OkStatus();
}

absl::Status Infer(const SequenceUnpadArgs& op) {
  LODE_RETURN_IF_ERROR(CountSequences("X", op.x, "Length", &op.length).status());
  op.out.shape = op.x.shape.Slice(1, op.x.rank());
  if (op.x.rank() == 2) op.out.shape.Append(1);
  if (op.length.data == nullptr || !Known(op.x.shape[1])) return LeaveRowsUnknown(op.out, 1);
  const Sequences sequences = Sequences::Padded(op.length.numel(), op.x.shape[1], &op.length);
  LODE_RETURN_IF_ERROR(sequences.CheckLengths());
  std::vector<int64_t>& offsets = op.out.NewLoD(1)[0];
  for (int64_t s = 0; s < sequences.count; ++s) {
    offsets.push_back(AddSizes(offsets.back(), sequences.Length(s)));
  }
  op.out.shape[0] = offsets.back();
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceUnpadArgs& op) {
  const Sequences sequences = Sequences::Of(op.x, &op.length);
  RowWriter out(op.out);
  for (int64_t s = 0; s < sequences.count; ++s) {
    out.Append(op.x, sequences.Row(s, 0), sequences.Length(s));
  }
  return absl::OkStatus();
}

absl::Status Infer(const SequenceMaskArgs& op) {
  int64_t steps = op.attrs.maxlen < 0 ? kUnknown : op.attrs.maxlen;
  if (!Known(steps) && op.attrs.maxlen != kUnknownEntry && op.x.data != nullptr) {
    steps = 0;
    for (int64_t i = 0; i < op.x.numel(); ++i) steps = std::max(steps, ElementAs<int64_t>(op.x, i));
  }
  op.y.dtype = op.attrs.out_dtype;
  op.y.shape = Shape(op.x.shape).Append(steps);
  return absl::OkStatus();
}

int64_t OnesInMask(const SequenceMaskArgs& op, int64_t row) {
  const double length = std::ceil(ElementAs<double>(op.x, row));
  return length > 0 ? static_cast<int64_t>(std::min<double>(length, op.y.shape.back())) : 0;
}

uint64_t BitsOfOne(DType dtype) {
  return VisitDType(dtype, []<class T>(T) {
    const T one = ConvertTo<T>(1);
    uint64_t bits = 0;
    std::memcpy(&bits, &one, sizeof one);
    return bits;
  });
}

absl::Status RunCpu(const SequenceMaskArgs& op) {
  const int64_t steps = op.y.shape.back();
  VisitBySize(op.y.dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < op.x.numel(); ++i) {
      T* row = op.y.as<T>() + i * steps;
      std::fill(std::fill_n(row, OnesInMask(op, i), BitsOfOne(op.y.dtype)), row + steps, 0);
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
