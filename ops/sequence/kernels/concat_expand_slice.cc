#include "ops/sequence/args.h"
#include "ops/sequence/kernels/row_writer.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {

absl::Status Infer(const SequenceConcatArgs& op) {
  const Operand& first = *op.x[0];
  bool known = true;
  for (const Operand* x : op.x) {
    LODE_REQUIRE(Compatible(x->shape.With(0, kUnknown), first.shape), "inputs of shapes ",
                 first.shape, " and ", x->shape, " cannot be joined: only their rows may differ");
    LODE_REQUIRE(x->lod.levels() == first.lod.levels() &&
                     Compatible(x->lod.sequences(), first.lod.sequences()) &&
                     Compatible(x->lod.WithoutInnermost(), first.lod.WithoutInnermost()),
                 "inputs with LoD ", first.lod, " and ", x->lod,
                 " cannot be joined: only the lengths of their innermost sequences may differ");
    known &= x->lod.known();
  }
  op.out.shape = first.shape;
  if (!known) return LeaveRowsUnknown(op.out, first.lod.levels());
  std::vector<int64_t>& offsets = op.out.NewInnermost(first.lod);
  offsets.resize(first.lod.sequences() + 1);
  for (const Operand* x : op.x) {
    for (size_t s = 0; s < offsets.size(); ++s) {
      offsets[s] = AddSizes(offsets[s], x->lod.innermost()[s]);
    }
  }
  op.out.shape[0] = offsets.back();
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceConcatArgs& op) {
  RowWriter out(op.out);
  for (int64_t s = 0; s < op.out.lod.sequences(); ++s) {
    for (const Operand* x : op.x) out.AppendSequence(*x, s);
  }
  return absl::OkStatus();
}

absl::Status Infer(const SequenceExpandArgs& op) {
  const int levels = op.y.lod.levels();
  LODE_REQUIRE(op.attrs.ref_level >= -1 && op.attrs.ref_level < levels, "ref_level is ",
               op.attrs.ref_level, ", but Y has ", levels, " LoD levels; use -1 for the innermost");
  LODE_REQUIRE(op.x.rank() > 0 && op.x.lod.levels() <= 1, "input X has shape ", op.x.shape, " and ",
               op.x.lod.levels(), " LoD levels, but must have rows and at most one level");
  op.out.shape = op.x.shape;
  if (!op.x.lod.known() || !op.y.lod.known()) return LeaveRowsUnknown(op.out, op.x.lod.levels());
  const absl::Span<const int64_t> repeats = op.y.lod[WrapAxis(op.attrs.ref_level, levels)];
  const int64_t count = op.x.lod.empty() ? op.x.rows() : op.x.lod.sequences();
  LODE_REQUIRE(Compatible(count, std::ssize(repeats) - 1), "input X has ", count,
               op.x.lod.empty() ? " rows" : " sequences", ", but needs one for each of Y's ",
               repeats.size() - 1, " sequences at ref_level ", op.attrs.ref_level);
  op.out.shape[0] = repeats.back();
  if (op.x.lod.empty()) return absl::OkStatus();
  LODE_RETURN_IF_ERROR(CheckSequenceCount(repeats.back(), "repeats of sequences"));
  const Sequences sequences = Sequences::Ragged(op.x);
  std::vector<int64_t>& offsets = op.out.NewLoD(1)[0];
  for (int64_t s = 0; s < count; ++s) {
    for (int64_t i = repeats[s]; i < repeats[s + 1]; ++i) {
      offsets.push_back(AddSizes(offsets.back(), sequences.Length(s)));
    }
  }
  op.out.shape[0] = offsets.back();
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceExpandArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const auto repeats = op.y.lod[WrapAxis(op.attrs.ref_level, op.y.lod.levels())];
  RowWriter out(op.out);
  for (int64_t s = 0; s + 1 < std::ssize(repeats); ++s) {
    for (int64_t i = repeats[s]; i < repeats[s + 1]; ++i) {
      op.x.lod.empty() ? out.Append(op.x, s, 1) : out.AppendSequence(op.x, s);
    }
  }
  return absl::OkStatus();
}

absl::Status Infer(const SequenceExpandAsArgs& op) {
  LODE_REQUIRE(op.x.rank() > 0 && Compatible(op.x.rows(), op.y.lod.sequences()),
               "input X has shape ", op.x.shape, ", but needs one row for each sequence of Y's ",
               op.y.lod);
  op.out.shape = op.x.shape.With(0, op.y.rows());
  op.out.lod = op.y.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceExpandAsArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const Sequences sequences = Sequences::Ragged(op.y);
  RowWriter out(op.out);
  for (int64_t s = 0; s < sequences.count; ++s) {
    for (int64_t i = 0; i < sequences.Length(s); ++i) out.Append(op.x, s, 1);
  }
  return absl::OkStatus();
}

absl::Status Infer(const SequenceReverseArgs& op) {
  op.y.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceReverseArgs& op) {
  if (op.y.numel() == 0) return absl::OkStatus();
  const Sequences sequences = Sequences::Ragged(op.x);
  RowWriter out(op.y);
  for (int64_t s = 0; s < sequences.count; ++s) {
    for (int64_t i = sequences.Length(s) - 1; i >= 0; --i) out.Append(op.x, sequences.Row(s, i), 1);
  }
  return absl::OkStatus();
}

absl::Status Infer(const SequenceSliceArgs& op) {
  LODE_RETURN_IF_ERROR(CheckOneValueEach("Offset", op.offset, op.x.lod.sequences()));
  LODE_RETURN_IF_ERROR(CheckOneValueEach("Length", op.length, op.x.lod.sequences()));
  op.out.shape = op.x.shape;
  if (!op.x.lod.known() || op.offset.data == nullptr || op.length.data == nullptr) {
    return LeaveRowsUnknown(op.out, op.x.lod.levels());
  }
  const Sequences sequences = Sequences::Ragged(op.x);
  std::vector<int64_t>& offsets = op.out.NewInnermost(op.x.lod);
  for (int64_t s = 0; s < sequences.count; ++s) {
    const int64_t offset = op.offset.IndexAt(s);
    const int64_t length = op.length.IndexAt(s);
    LODE_REQUIRE(offset >= 0 && length >= 0 && length <= sequences.Length(s) - offset, "offset ",
                 offset, " and length ", length, " do not fit sequence ", s, ", which has ",
                 sequences.Length(s), " rows");
    offsets.push_back(offsets.back() + length);
  }
  op.out.shape[0] = offsets.back();
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceSliceArgs& op) {
  const Sequences sequences = Sequences::Ragged(op.x);
  RowWriter out(op.out);
  for (int64_t s = 0; s < sequences.count; ++s) {
    out.Append(op.x, sequences.Row(s, op.offset.IndexAt(s)), op.length.IndexAt(s));
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
