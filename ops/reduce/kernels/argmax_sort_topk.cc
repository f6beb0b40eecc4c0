#include "ops/reduce/kernels/argmax.h"

#include <algorithm>
#include <numeric>

#include "framework/base/parallel.h"
#include "ops/reduce/args.h"
#include "ops/reduce/kernels/lines.h"
#include "ops/simd/arrays/reduce.h"
#include "ops/simd/arrays/transpose.h"

namespace lode::kernels {
namespace {

void SetIndex(Operand& out, int64_t at, int64_t index) {
  if (out.dtype == DType::kInt32) {
    out.as<int32_t>()[at] = static_cast<int32_t>(index);
  } else {
    out.as<int64_t>()[at] = index;
  }
}

// A line this long fills vectors well enough to be searched by itself.
constexpr int64_t kShortLine = 32;

// Each lane takes a line. Lines that are rows must be short, and are first turned into columns.
void SearchSideBySide(simd::Reduction extreme, const float* x, const AxisSplit& split,
                      Operand& out) {
  constexpr int64_t kLinesAtOnce = 128;
  const bool columns = split.inner != 1;
  ParallelRanges(out.numel(), split.size, [&](int64_t line, int64_t end) {
    while (line < end) {
      int64_t lines = std::min(kLinesAtOnce, end - line);
      if (columns) lines = std::min(lines, split.inner - line % split.inner);
      int32_t positions[kLinesAtOnce];
      const float* first = x + LineStart(split, line);
      if (columns) {
        simd::FindInColumns(extreme, first, positions, split.size, lines, split.inner);
      } else {
        float turned[kShortLine * kLinesAtOnce];
        simd::Transpose(first, lines, split.size, split.size, turned, kLinesAtOnce);
        simd::FindInColumns(extreme, turned, positions, split.size, lines, kLinesAtOnce);
      }
      for (int64_t i = 0; i < lines; ++i) SetIndex(out, line++, positions[i]);
    }
  });
}

// Writes as much of each sorted line of `x` as `out` has room for.
void SortLines(const Operand& x, int64_t axis, bool descending, Operand& out, Operand& indices,
               Scratch& scratch) {
  if (out.numel() == 0) return;
  const AxisSplit from = LinesOf(x, axis);
  const AxisSplit to = LinesOf(out, axis);
  const int64_t k = to.size;
  const int64_t lines = from.outer * from.inner;
  const int64_t tasks = std::min<int64_t>(TasksFor(8 * x.numel()), lines);
  auto* orders = scratch.Take<int64_t>(tasks * from.size);
  ParallelFor(tasks, [&](int64_t task) {
    int64_t* order = orders + task * from.size;
    VisitNumber(x.dtype, [&]<class T>(T) {
      for (int64_t line = lines * task / tasks; line < lines * (task + 1) / tasks; ++line) {
        const T* values = x.as<T>() + LineStart(from, line);
        const auto precedes = [&](int64_t a, int64_t b) {
          const T low = values[(descending ? b : a) * from.inner];
          const T high = values[(descending ? a : b) * from.inner];
          return SortsBefore(low, high) || (a < b && !SortsBefore(high, low));
        };
        std::iota(order, order + from.size, 0);
        if (k * 8 < from.size) {
          std::partial_sort(order, order + k, order + from.size, precedes);
        } else {
          std::sort(order, order + from.size, precedes);
        }
        for (int64_t i = 0, at = LineStart(to, line); i < k; ++i, at += to.inner) {
          out.as<T>()[at] = values[order[i] * from.inner];
          indices.as<int64_t>()[at] = order[i];
        }
      }
    });
  });
}

// Sends each gradient back to where its value came from.
absl::Status UnsortLines(const Operand& d_out, const Operand& indices, int64_t axis, Operand* d_x) {
  if (d_x == nullptr || d_x->numel() == 0) return absl::OkStatus();
  const AxisSplit from = LinesOf(d_out, axis);
  const AxisSplit to = LinesOf(*d_x, axis);
  return VisitFloat(d_out.dtype, [&]<class T>(T) {
    std::fill_n(d_x->as<T>(), d_x->numel(), 0);
    for (int64_t line = 0; line < to.outer * to.inner; ++line) {
      T* gradients = d_x->as<T>() + LineStart(to, line);
      for (int64_t i = 0, at = LineStart(from, line); i < from.size; ++i, at += from.inner) {
        const int64_t index = indices.as<int64_t>()[at];
        if (index < 0 || index >= to.size) return PositionOutsideLine(index, at, to.size);
        gradients[index * to.inner] += d_out.as<T>()[at];
      }
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status Infer(const ArgExtremeArgs& op) {
  op.out.dtype = op.attrs.dtype.value_or(DType::kInt64);
  LODE_REQUIRE(op.out.dtype == DType::kInt32 || op.out.dtype == DType::kInt64, "dtype is ",
               op.out.dtype, ", but must be int32 or int64");
  const bool flatten = op.attrs.flatten;
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(flatten ? 0 : op.attrs.axis, op.x.rank()));
  const int64_t size = LinesOf(op.x, axis, flatten).size;
  LODE_REQUIRE(size != 0, "X has shape ", op.x.shape, ", so there is nothing to choose from");
  LODE_REQUIRE(size <= INT32_MAX || op.out.dtype == DType::kInt64, "positions up to ", size,
               " do not fit int32; use int64");
  op.out.shape = {};
  for (int i = 0; i < op.x.rank(); ++i) {
    const bool searched = flatten || i == axis;
    if (!searched || op.attrs.keepdims) op.out.shape.Append(searched ? 1 : op.x.shape[i]);
  }
  if (axis > 0) op.out.lod = op.x.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const ArgExtremeArgs& op) {
  const AxisSplit split = LinesOf(op.x, op.attrs.axis, op.attrs.flatten);
  const bool largest = op.attrs.kind == ArgExtremeKind::kArgMax;
  ParallelRanges(op.out.numel(), 2 * split.size, [&](int64_t begin, int64_t end) {
    VisitNumber(op.x.dtype, [&]<class T>(T) {
      for (int64_t line = begin; line < end; ++line) {
        const T* x = op.x.as<T>() + LineStart(split, line);
        int64_t best = 0;
        for (int64_t i = 1; i < split.size; ++i) {
          if (Beats(x[i * split.inner], x[best * split.inner], largest)) best = i;
        }
        SetIndex(op.out, line, best);
      }
    });
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const ArgExtremeArgs& op) {
  const AxisSplit split = LinesOf(op.x, op.attrs.axis, op.attrs.flatten);
  if (split.size > INT32_MAX) return RunCpu(op);
  const auto extreme = op.attrs.kind == ArgExtremeKind::kArgMax ? simd::Reduction::kMaximum
                                                                : simd::Reduction::kMinimum;
  if (split.inner != 1 || split.size < kShortLine) {
    SearchSideBySide(extreme, op.x.as<float>(), split, op.out);
    return absl::OkStatus();
  }
  ParallelRanges(split.outer, split.size, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      const float* x = op.x.as<float>() + line * split.size;
      float best = 0;
      simd::ReduceRows(extreme, x, &best, 1, split.size);
      SetIndex(op.out, line, simd::Find(x, split.size, best));
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const ArgsortArgs& op) {
  op.out.ShapeLike(op.x);
  op.indices.ShapeLike(op.x);
  op.indices.dtype = DType::kInt64;
  return CheckAxis(op.attrs.axis, op.x.rank()).status();
}

absl::Status RunCpu(const ArgsortArgs& op) {
  SortLines(op.x, op.attrs.axis, op.attrs.descending, op.out, op.indices, op.scratch);
  return absl::OkStatus();
}

absl::Status Infer(const TopKArgs& op) {
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(op.attrs.axis, op.x.rank()));
  const int64_t size = LinesOf(op.x, axis).size;
  const int64_t k = op.attrs.k;
  const bool building = k == kUnknownEntry;
  LODE_REQUIRE(building || (k >= (op.x.rank() == 0) && (!Known(size) || k <= size)), "k is ", k,
               ", but must be from 0 to the size of axis ", axis, " in ", op.x.shape);
  op.out.shape = op.x.rank() == 0 ? Shape() : op.x.shape.With(axis, building ? kUnknown : k);
  if (axis > 0) op.out.lod = op.x.lod;
  op.indices.ShapeLike(op.out);
  op.indices.dtype = DType::kInt64;
  return absl::OkStatus();
}

absl::Status RunCpu(const TopKArgs& op) {
  SortLines(op.x, op.attrs.axis, op.attrs.largest, op.out, op.indices, op.scratch);
  return absl::OkStatus();
}

absl::Status RunCpu(const ArgsortBackwardArgs& op) {
  return UnsortLines(op.d_out, op.indices, op.attrs.axis, op.d_x);
}

absl::Status RunCpu(const TopKBackwardArgs& op) {
  return UnsortLines(op.d_out, op.indices, op.attrs.axis, op.d_x);
}

}  // namespace lode::kernels
