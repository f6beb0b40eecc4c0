#include "ops/shape/pattern.h"

#include <algorithm>
#include <cmath>

#include "ops/math/one_number.h"
#include "ops/shape/constants.h"
#include "ops/shape/entries.h"

namespace lode::kernels {
namespace {

template <class T>
absl::StatusOr<int64_t> RangeLength(T start, T end, T step) {
  LODE_REQUIRE(step != 0, "Step is 0, but must be positive or negative");
  if (step > 0 ? end <= start : end >= start) return 0;
  if constexpr (std::is_integral_v<T>) {
    const __int128_t span = __int128_t{end} - start;
    return static_cast<int64_t>(
        std::min<__int128_t>((span - (step > 0 ? 1 : -1)) / step + 1, INT64_MAX));
  } else {
    const T length = std::ceil((end - start) / step);
    LODE_REQUIRE(length < 0x1p62, "there is no range from ", start, " to ", end, " by ", step);
    return static_cast<int64_t>(length);
  }
}

// The elements of a matrix whose column less their row is `offset`.
StridedView DiagonalOf(const Operand& matrix, int64_t offset) {
  const StridedView whole(matrix);
  const int64_t row = std::clamp<int64_t>(-offset, 0, whole.sizes[0]);
  const int64_t column = std::clamp<int64_t>(offset, 0, whole.sizes[1]);
  const int64_t length = std::min(whole.sizes[0] - row, whole.sizes[1] - column);
  StridedView diagonal = whole.Narrowed(0, row, length).Narrowed(1, column, length).WithoutAxes();
  return diagonal.AddAxis(length, whole.strides[0] + whole.strides[1]);
}

}  // namespace

absl::Status Infer(const RangeArgs& op) {
  LODE_RETURN_IF_ERROR(CheckOneNumber("Start", &op.start));
  LODE_RETURN_IF_ERROR(CheckOneNumber("End", &op.end));
  LODE_RETURN_IF_ERROR(CheckOneNumber("Step", &op.step));
  op.out.shape = {kUnknown};
  if (!op.start.data || !op.end.data || !op.step.data) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(op.out.shape[0], VisitNumber(op.start.dtype, [&]<class T>(T) {
                          return RangeLength(ElementAs<T>(op.start, 0), ElementAs<T>(op.end, 0),
                                             ElementAs<T>(op.step, 0));
                        }));
  return absl::OkStatus();
}

absl::Status RunCpu(const RangeArgs& op) {
  VisitNumber(op.out.dtype, [&]<class T>(T) {
    const T start = ElementAs<T>(op.start, 0);
    const T step = ElementAs<T>(op.step, 0);
    for (int64_t i = 0; i < op.out.shape[0]; ++i) op.out.as<T>()[i] = RangeElement(start, step, i);
  });
  return absl::OkStatus();
}

absl::Status Infer(const LinspaceArgs& op) {
  LODE_RETURN_IF_ERROR(CheckOneNumber("Start", &op.start));
  LODE_RETURN_IF_ERROR(CheckOneNumber("Stop", &op.stop));
  LODE_RETURN_IF_ERROR(CheckOneNumber("Num", &op.num));
  const int64_t count = op.num.data != nullptr ? op.num.IndexAt(0) : kUnknownEntry;
  op.out.dtype = op.attrs.dtype;
  LODE_ASSIGN_OR_RETURN(op.out.shape, ShapeOfEntries("Num", {count}));
  return absl::OkStatus();
}

absl::Status RunCpu(const LinspaceArgs& op) {
  const auto end_point = [&](const Operand& input) {
    const double value = ElementAs<double>(input, 0);
    return IsFloating(op.out.dtype) ? value : std::trunc(value);
  };
  const double start = end_point(op.start);
  const double stop = end_point(op.stop);
  const int64_t count = op.out.numel();
  const double step = count > 1 ? (stop - start) / static_cast<double>(count - 1) : 0;
  for (int64_t i = 0; i < count; ++i) {
    // Each half is measured from its own end, so that both ends are exact.
    const double value = i == 0 || i < count / 2 ? start + step * i : stop - step * (count - 1 - i);
    StoreAs(op.out.dtype, value, op.out.as<std::byte>() + i * SizeOf(op.out.dtype));
  }
  return absl::OkStatus();
}

absl::Status Infer(const EyeArgs& op) {
  const int64_t rows = op.attrs.num_rows;
  const int64_t columns = op.attrs.num_columns == -1 ? rows : op.attrs.num_columns;
  op.out.dtype = op.attrs.dtype;
  LODE_ASSIGN_OR_RETURN(op.out.shape, ShapeOfEntries("[num_rows, num_columns]", {rows, columns}));
  return absl::OkStatus();
}

absl::Status Move(const EyeArgs& op, Mover& mover) {
  LODE_RETURN_IF_ERROR(FillWith(StridedView(op.out), op.out.dtype, 0.0, mover));
  return FillWith(DiagonalOf(op.out, 0), op.out.dtype, 1.0, mover);
}

absl::Status Infer(const DiagArgs& op) {
  const int64_t offset = op.attrs.offset;
  LODE_REQUIRE(op.x.rank() <= 2, "X has shape ", op.x.shape, ", but must be a vector or a matrix");
  LODE_REQUIRE(offset >= INT32_MIN && offset <= INT32_MAX, "offset ", offset, " is beyond int32");
  if (op.x.rank() < 2) {
    const int64_t side = AddSizes(op.x.numel(), std::abs(offset));
    op.out.shape = {side, side};
  } else if (op.x.shape.known()) {
    const int64_t rows = op.x.shape[0] + std::min<int64_t>(offset, 0);
    const int64_t columns = op.x.shape[1] - std::max<int64_t>(offset, 0);
    op.out.shape = {std::max<int64_t>(std::min(rows, columns), 0)};
  } else {
    op.out.shape = {kUnknown};
  }
  return absl::OkStatus();
}

absl::Status Move(const DiagArgs& op, Mover& mover) {
  if (op.x.rank() == 2) return mover.Copy(StridedView(op.out), DiagonalOf(op.x, op.attrs.offset));
  LODE_RETURN_IF_ERROR(
      FillWith<double>(StridedView(op.out), op.out.dtype, op.attrs.padding_value, mover));
  return mover.Copy(DiagonalOf(op.out, op.attrs.offset), {op.x.data, op.x.dtype, {op.x.numel()}});
}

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
  LODE_RETURN_IF_ERROR(FillWith(StridedView(op.out), op.out.dtype, 0.0, HostMover()));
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
