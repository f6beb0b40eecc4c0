#include "ops/math/reduce.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <cstddef>

#include "framework/base/parallel.h"
#include "ops/math/pointwise.h"
#include "ops/simd/elementwise.h"
#include "ops/simd/reduce.h"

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

// Joins the elements that make up result `index` into `total`.
template <class T, class Total, class Function>
Total Fold(const ReduceLayout& layout, const T* x, int64_t index, Total total, Function join) {
  const StridedAxes& reduced = layout.reduced;
  const int64_t start = layout.kept.Offset(index);
  for (int64_t first = 0; first < reduced.count; first += reduced.sizes[0]) {
    const T* run = x + start + reduced.Offset(first);
    for (int64_t i = 0; i < reduced.sizes[0]; ++i) total = join(total, run[i * reduced.strides[0]]);
  }
  return total;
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
      const Total total = Fold(layout, static_cast<const T*>(x), i, JoinIdentity<Total>(kind),
                               [&](Total a, Total b) { return Join(kind, a, b); });
      return kind == ReduceKind::kReduceMean ? total / layout.reduced.count : total;
    });
  });
}

std::optional<simd::Reduction> VectorReduction(ReduceKind kind) {
  if (kind == ReduceKind::kReduceSum || kind == ReduceKind::kReduceMean) {
    return simd::Reduction::kSum;
  }
  if (kind == ReduceKind::kReduceMax) return simd::Reduction::kMaximum;
  if (kind == ReduceKind::kReduceMin) return simd::Reduction::kMinimum;
  return std::nullopt;
}

template <class T>
double NormOf(const ReduceLayout& layout, const T* x, int64_t index, double order) {
  const auto fold = [&](double start, auto join) {
    return Fold(layout, x, index, start,
                [&](double total, double value) { return join(total, std::abs(value)); });
  };
  if (order == 0) return fold(0, [](double count, double size) { return count + (size != 0); });
  if (order == INFINITY) return fold(0, Maximum<double>);
  if (order == -INFINITY) return fold(INFINITY, Minimum<double>);
  return std::pow(fold(0, [&](double sum, double size) { return sum + Power(size, order); }),
                  1 / order);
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

ReduceLayout::ReduceLayout(const Shape& shape, absl::Span<const int64_t> axes, bool all) {
  const auto is_reduced = ReducedAxes(shape.rank(), axes, all);
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; stride *= shape[axis--]) {
    (is_reduced[axis] ? reduced : kept).Add(shape[axis], stride);
  }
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
  const ReduceLayout layout(op.x.shape, op.attrs.dim, op.attrs.reduce_all);
  const std::optional<simd::Reduction> reduction = VectorReduction(op.attrs.kind);
  if (!reduction || op.out.dtype != DType::kFloat32 || layout.reduced.rank != 1 ||
      op.x.numel() == 0) {
    return RunCpu(op);
  }
  const float* x = op.x.as<float>();
  float* out = op.out.as<float>();
  const int64_t size = layout.reduced.count;
  const int64_t inner = layout.reduced.strides[0];
  ParallelRanges(layout.kept.count, size, [&](int64_t i, int64_t end) {
    if (inner == 1) return simd::ReduceRows(*reduction, x + i * size, out + i, end - i, size);
    while (i < end) {
      const int64_t columns = std::min(end - i, inner - i % inner);
      simd::ReduceColumns(*reduction, x + layout.kept.Offset(i), out + i, size, columns, inner);
      i += columns;
    }
  });
  if (op.attrs.kind == ReduceKind::kReduceMean) {
    const auto divisor = static_cast<float>(size);
    simd::Combine(simd::Arithmetic::kDivide, {out}, {&divisor, /*scalar=*/true}, out,
                  layout.kept.count);
  }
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

absl::Status Infer(const PNormArgs& op) {
  return InferReduction(op.x, {op.attrs.axis}, op.attrs.asvector, op.attrs.keepdim, op.out);
}

absl::Status RunCpu(const PNormArgs& op) {
  const ReduceLayout layout(op.x.shape, {op.attrs.axis}, op.attrs.asvector);
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    FillResults<T>(layout, op.out,
                   [&](int64_t i) { return NormOf(layout, op.x.as<T>(), i, op.attrs.porder); });
  });
  return absl::OkStatus();
}

absl::Status Infer(const LogsumexpArgs& op) {
  return InferReduction(op.x, op.attrs.axis, op.attrs.reduce_all, op.attrs.keepdim, op.out);
}

absl::Status RunCpu(const LogsumexpArgs& op) {
  const ReduceLayout layout(op.x.shape, op.attrs.axis, op.attrs.reduce_all);
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    FillResults<T>(layout, op.out, [&](int64_t i) {
      const double most = Fold(layout, op.x.as<T>(), i, -HUGE_VAL, Maximum<double>);
      const auto add = [&](double sum, double x) { return sum + std::exp(x - most); };
      return std::isinf(most) ? most : most + std::log(Fold(layout, op.x.as<T>(), i, 0.0, add));
    });
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
