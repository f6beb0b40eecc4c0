
#include "ops/creation/kernels/one_hot_tril_triu.h"
#include "ops/creation/args.h"
#include "ops/shape/kernels/constants.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {

absl::Status DescribeBadOneHotId(int64_t id, int64_t position, int64_t depth) {
  return Invalid("id ", id, " at position ", position, " is outside the depth of ", depth,
                 "; set allow_out_of_range to get zeros for it");
}

absl::Status Infer(const OneHotCodingArgs& op) {
  LODE_REQUIRE(op.attrs.depth > 0 || op.attrs.depth == kUnknownEntry, "depth is ", op.attrs.depth,
               ", but must be positive");
  op.out.ShapeLike(op.x);
  op.out.dtype = op.attrs.dtype;
  if (op.attrs.kind == OneHotCodingKind::kOneHotOfColumn) {
    LODE_REQUIRE(op.x.rank() >= 2 && Compatible(op.x.shape.back(), 1), "X has shape ", op.x.shape,
                 ", but must have two axes or more, the last of size 1");
    op.out.shape = op.x.shape.Slice(0, op.x.rank() - 1);
  }
  op.out.shape.Append(SizeOfEntry(op.attrs.depth));
  return absl::OkStatus();
}

absl::Status RunCpu(const OneHotCodingArgs& op) {
  const int64_t depth = op.attrs.depth;
  LODE_RETURN_IF_ERROR(FillWith(StridedView(op.out), op.out.dtype, 0.0, HostCopier()));
  for (int64_t i = 0, count = op.x.numel(); i < count; ++i) {
    const int64_t id = op.x.IndexAt(i);
    if (id >= 0 && id < depth) {
      StoreAs(op.out.dtype, 1.0, op.out.as<std::byte>() + (i * depth + id) * SizeOf(op.out.dtype));
    } else if (!op.attrs.allow_out_of_range) {
      return DescribeBadOneHotId(id, i, depth);
    }
  }
  return absl::OkStatus();
}

absl::Status Infer(const TrilTriuArgs& op) {
  LODE_REQUIRE(op.x.rank() >= 2, "X has shape ", op.x.shape, ", but must have two axes or more");
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const TrilTriuArgs& op) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const int64_t rows = op.x.shape[op.x.rank() - 2];
  const int64_t columns = op.x.shape.back();
  VisitBySize(op.x.dtype, [&]<class T>(T) {
    for (int64_t line = 0, lines = op.x.numel() / columns; line < lines; ++line) {
      const T* x = op.x.as<T>() + line * columns;
      T* out = op.out.as<T>() + line * columns;
      const int64_t row = line % rows;
      for (int64_t i = 0; i < columns; ++i) out[i] = InTriangle(op.attrs, row, i) ? x[i] : T{0};
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
