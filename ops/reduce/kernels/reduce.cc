#include "ops/reduce/kernels/reduce.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <cstddef>

#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/broadcast.h"
#include "ops/elementwise/kernels/cast.h"
#include "ops/elementwise/kernels/scale_clip.h"
#include "ops/reduce/kernels/lines.h"
#include "ops/simd/arrays/elementwise.h"
#include "ops/simd/arrays/reduce.h"

namespace lode::kernels {
namespace {

std::bitset<Shape::kMaxRank> ReducedAxes(int rank, absl::Span<const int64_t> axes, bool all) {
  std::bitset<Shape::kMaxRank> reduced;
  if (all || axes.empty()) return reduced.set();
  for (const int64_t axis : axes) reduced[WrapAxis(axis, rank)] = true;
  return reduced;
}

absl::Status InferReduction(const Operand& x, absl::Span<const int64_t> axes, bool all, bool keep,
                            Operand& out) {
  if (all) axes = {};
  for (const int64_t axis : axes) LODE_RETURN_IF_ERROR(CheckAxis(axis, x.rank()).status());
  const auto reduced = ReducedAxes(x.rank(), axes, all);
  LODE_REQUIRE(axes.empty() || reduced.count() == axes.size(), "the axes ", Shape(axes),
               " name one axis twice");
  out.shape = {};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!reduced[axis] || keep) out.shape.Append(reduced[axis] ? 1 : x.shape[axis]);
  }
  if (!reduced[0]) out.lod = x.lod;
  return absl::OkStatus();
}

// Sets each element of `out` to result(index).
template <class T, class Function>
void FillResults(const ReduceLayout& layout, Operand& out, Function result) {
  ParallelRanges(layout.kept.count, 4 * layout.reduced.count, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) out.as<T>()[i] = static_cast<T>(result(i));
  });
}

// `x` has the dtype of `out`.
void ReduceElements(ReduceKind kind, const ReduceLayout& layout, const void* x, Operand& out) {
  VisitNumberOrBool(out.dtype, [&]<class T>(T) {
    using Total = Accumulator<T>;
    FillResults<T>(layout, out, [&](int64_t i) -> Total {
      const Total total =
          Fold(layout, static_cast<const T*>(x), i, Alone{}, JoinIdentity<Total>(kind),
               [&](Total a, Total b) { return Join(kind, a, b); });
      return kind == ReduceKind::kReduceMean ? total / layout.reduced.count : total;
    });
  });
}

std::optional<simd::Reduction> VectorReduction(ReduceKind kind) {
  if (kind == ReduceKind::kReduceSum || kind == ReduceKind::kReduceMean) {
    return simd::Reduction::kSum;
  }
  if (IsMaximum(kind)) return simd::Reduction::kMaximum;
  if (IsMinimum(kind)) return simd::Reduction::kMinimum;
  return std::nullopt;
}

// Takes one run of neighbouring axes at a time, innermost first.
void ReduceFloats(ReduceKind kind, const ReduceLayout& layout, const float* x, Operand& result,
                  Scratch& scratch) {
  const StridedAxes& reduced = layout.reduced;
  const std::optional<simd::Reduction> reduction = VectorReduction(kind);
  int64_t count = layout.kept.count * reduced.count;
  if (!reduction || reduced.rank == 0 || count == 0) return ReduceElements(kind, layout, x, result);
  float* out = nullptr;
  int64_t shrunk = 1;
  for (int run = 0; run < reduced.rank; x = out, shrunk *= reduced.sizes[run++]) {
    const int64_t size = reduced.sizes[run];
    const int64_t inner = reduced.strides[run] / shrunk;
    count /= size;
    out = run + 1 < reduced.rank ? scratch.Take<float>(count) : result.as<float>();
    ParallelRanges(count, size, [&](int64_t i, int64_t end) {
      if (inner == 1) return simd::ReduceRows(*reduction, x + i * size, out + i, end - i, size);
      while (i < end) {
        const int64_t columns = std::min(end - i, inner - i % inner);
        simd::ReduceColumns(*reduction, x + i / inner * size * inner + i % inner, out + i, size,
                            columns, inner);
        i += columns;
      }
    });
  }
  if (kind == ReduceKind::kReduceMean) {
    const auto divisor = static_cast<float>(reduced.count);
    simd::Combine(simd::Arithmetic::kDivide, {out}, {&divisor, /*scalar=*/true}, out, count);
  }
}

template <template <class> class Functor, class Args>
absl::Status ReduceWith(const Args& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const Functor<T> functor(op);
    ForEachLine(functor.layout.kept.count, functor.layout.reduced.count, functor);
  });
  return absl::OkStatus();
}

// Returns whether there was nothing to sum.
bool CopyIfNotBroadcast(const UnbroadcastArgs& op) {
  if (op.x.numel() != op.out.numel()) return false;
  if (op.x.data != op.out.data)
    std::copy_n(op.x.as<std::byte>(), op.x.byte_size(), op.out.as<std::byte>());
  return true;
}

}  // namespace

void StridedAxes::Add(int64_t size, int64_t stride) {
  if (size == 1) return;
  count *= size;
  if (rank > 0 && stride == sizes[rank - 1] * strides[rank - 1]) {
    sizes[rank - 1] *= size;
  } else {
    sizes[rank] = size;
    strides[rank++] = stride;
  }
}

Shape ReducedShape(const Shape& shape, absl::Span<const int64_t> axes, bool all) {
  const auto is_reduced = ReducedAxes(shape.rank(), axes, all);
  Shape result = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (is_reduced[axis]) result[axis] = 1;
  }
  return result;
}

ReduceLayout::ReduceLayout(const Shape& shape, absl::Span<const int64_t> axes, bool all)
    : ReduceLayout(Onto(ReducedShape(shape, axes, all), shape)) {}

ReduceLayout ReduceLayout::Onto(const Shape& result, const Shape& shape) {
  ReduceLayout layout;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; stride *= shape[axis--]) {
    (result[axis] == 1 ? layout.reduced : layout.kept).Add(shape[axis], stride);
  }
  return layout;
}

void SumElements(const ReduceLayout& layout, const void* x, Operand& out) {
  ReduceElements(ReduceKind::kReduceSum, layout, x, out);
}

void SumFloats(const ReduceLayout& layout, const float* x, Operand& out, Scratch& scratch) {
  ReduceFloats(ReduceKind::kReduceSum, layout, x, out, scratch);
}

absl::Status Infer(const ReduceArgs& op) {
  const auto& [kind, dim, keep_dim, reduce_all, out_dtype] = op.attrs;
  LODE_RETURN_IF_ERROR(InferReduction(op.x, dim, reduce_all, keep_dim, op.out));
  DType& dtype = op.out.dtype;
  if (kind == ReduceKind::kReduceAll || kind == ReduceKind::kReduceAny) {
    dtype = DType::kBool;
  } else if (kind == ReduceKind::kReduceSum) {
    dtype = out_dtype.value_or(IsFloating(dtype) ? dtype : DType::kInt64);
    LODE_REQUIRE(SizeOf(dtype) >= 4, "out_dtype is ", dtype,
                 ", but must be float32, float64, int32 or int64");
  } else if (kind != ReduceKind::kReduceProd) {
    const bool gives_nan = kind == ReduceKind::kReduceMean && IsFloating(dtype);
    LODE_REQUIRE(gives_nan || op.x.numel() != 0 || op.out.numel() == 0, "X has shape ", op.x.shape,
                 ", but this reduction needs at least one element for each result");
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const ReduceArgs& op) {
  const void* x = op.x.data;
  if (op.x.dtype != op.out.dtype) {
    void* converted = op.scratch.Take<std::byte>(op.x.numel() * SizeOf(op.out.dtype));
    CastElements(op.x, op.out.dtype, converted);
    x = converted;
  }
  ReduceElements(op.attrs.kind, {op.x.shape, op.attrs.dim, op.attrs.reduce_all}, x, op.out);
  return absl::OkStatus();
}

absl::Status RunTuned(const ReduceArgs& op) {
  if (op.out.dtype != DType::kFloat32) return RunCpu(op);
  ReduceFloats(op.attrs.kind, {op.x.shape, op.attrs.dim, op.attrs.reduce_all}, op.x.as<float>(),
               op.out, op.scratch);
  return absl::OkStatus();
}

absl::Status Infer(const MeanArgs& op) {
  op.out.shape = {};
  return absl::OkStatus();
}

absl::Status RunCpu(const MeanArgs& op) {
  ReduceElements(ReduceKind::kReduceMean, {op.x.shape, {}, /*all=*/true}, op.x.data, op.out);
  return absl::OkStatus();
}

absl::Status RunTuned(const MeanArgs& op) {
  ReduceFloats(ReduceKind::kReduceMean, {op.x.shape, {}, /*all=*/true}, op.x.as<float>(), op.out,
               op.scratch);
  return absl::OkStatus();
}

absl::Status Infer(const PNormArgs& op) {
  return InferReduction(op.x, {op.attrs.axis}, op.attrs.asvector, op.attrs.keepdim, op.out);
}

absl::Status RunCpu(const PNormArgs& op) { return ReduceWith<NormOf>(op); }

absl::Status Infer(const LogsumexpArgs& op) {
  return InferReduction(op.x, op.attrs.axis, op.attrs.reduce_all, op.attrs.keepdim, op.out);
}

absl::Status RunCpu(const LogsumexpArgs& op) { return ReduceWith<LogsumexpOf>(op); }

absl::Status Infer(const UnbroadcastArgs& op) {
  Shape stretched;
  LODE_RETURN_IF_ERROR(InferBroadcast(op.x.shape, op.like.shape, op.attrs.axis, stretched));
  LODE_REQUIRE(Compatible(stretched, op.x.shape), "Like has shape ", op.like.shape,
               ", but must broadcast to that of X, ", op.x.shape);
  op.out.ShapeLike(op.like);
  return absl::OkStatus();
}

ReduceLayout LayoutOf(const UnbroadcastArgs& op) {
  return ReduceLayout::Onto(AlignedTo(op.x.rank(), op.like.shape, op.attrs.axis), op.x.shape);
}

absl::Status RunCpu(const UnbroadcastArgs& op) {
  if (!CopyIfNotBroadcast(op)) SumElements(LayoutOf(op), op.x.data, op.out);
  return absl::OkStatus();
}

absl::Status RunTuned(const UnbroadcastArgs& op) {
  if (!CopyIfNotBroadcast(op)) SumFloats(LayoutOf(op), op.x.as<float>(), op.out, op.scratch);
  return absl::OkStatus();
}

}  // namespace lode::kernels
