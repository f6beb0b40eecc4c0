#include <algorithm>
#include <cmath>
#include <type_traits>

#include "ops/elementwise/kernels/cast.h"
#include "ops/elementwise/kernels/scalar.h"
#include "ops/indexing/args.h"

namespace lode::kernels {
namespace {

// Paddle finds a bin in the precision of the elements, which decides the side of an edge.
template <class T>
absl::Status CountIntoBins(const HistogramAttrs& attrs, absl::Span<const T> x, int64_t* counts) {
  const bool exact = !attrs.exact_range.empty();
  T low = static_cast<T>(exact ? attrs.exact_range[0] : static_cast<double>(attrs.min));
  T high = static_cast<T>(exact ? attrs.exact_range[1] : static_cast<double>(attrs.max));
  if (low == high && !x.empty()) {
    low = high = x[0];
    for (const T value : x) {
      low = Minimum(low, value);
      high = Maximum(high, value);
    }
  }
  if (low == high) {
    low -= 1;
    high += 1;
  }
  LODE_REQUIRE(std::isfinite(high - low) && low <= high, "the range is from ", low, " to ", high,
               ", but must be finite and rise; give min and max");
  for (const T value : x) {
    if (!(value >= low && value <= high)) continue;
    const T bin = (value - low) * static_cast<T>(attrs.bins) / (high - low);
    ++counts[bin < static_cast<T>(attrs.bins - 1) ? static_cast<int64_t>(bin) : attrs.bins - 1];
  }
  return absl::OkStatus();
}

template <class T>
void SearchRows(const SearchsortedArgs& op, int64_t* out) {
  const T* sorted = ConvertedTo(kDTypeOf<T>, op.sorted_sequence, op.scratch).template as<T>();
  const T* values = ConvertedTo(kDTypeOf<T>, op.values, op.scratch).template as<T>();
  const int64_t length = op.sorted_sequence.shape.back();
  const int64_t count = op.values.numel();
  const int64_t per_row = op.sorted_sequence.rank() == 1 ? count : op.values.shape.back();
  for (int64_t i = 0; i < count; ++i) {
    const T* row = sorted + i / per_row * length;
    const auto goes_before = [&](T element) {
      return op.attrs.right ? !SortsBefore(values[i], element) : SortsBefore(element, values[i]);
    };
    out[i] = std::partition_point(row, row + length, goes_before) - row;
  }
}

template <class T>
T PoolSegment(SegmentPoolType type, const T* first, int64_t rows, int64_t stride) {
  using Total = std::conditional_t<Real<T>, double, int64_t>;
  Total total = first[0];
  for (int64_t row = 1; row < rows; ++row) {
    const Total x = first[row * stride];
    total = type == SegmentPoolType::kMin   ? Minimum(total, x)
            : type == SegmentPoolType::kMax ? Maximum(total, x)
                                            : Plus(total, x);
  }
  return static_cast<T>(type == SegmentPoolType::kMean ? total / static_cast<Total>(rows) : total);
}

}  // namespace

absl::Status Infer(const HistogramArgs& op) {
  LODE_REQUIRE(op.attrs.bins > 0, "bins is ", op.attrs.bins, ", but must be positive");
  LODE_REQUIRE(op.attrs.exact_range.empty() || op.attrs.exact_range.size() == 2, "exact_range has ",
               op.attrs.exact_range.size(), " entries, but needs 2 or none");
  op.out.dtype = DType::kInt64;
  op.out.shape = {op.attrs.bins};
  return absl::OkStatus();
}

absl::Status RunCpu(const HistogramArgs& op) {
  std::fill_n(op.out.as<int64_t>(), op.attrs.bins, 0);
  const Operand x =
      ConvertedTo(IsFloating(op.x.dtype) ? op.x.dtype : DType::kFloat64, op.x, op.scratch);
  return VisitFloat(x.dtype, [&]<class T>(T) {
    return CountIntoBins(op.attrs, absl::MakeConstSpan(x.as<T>(), x.numel()), op.out.as<int64_t>());
  });
}

absl::Status Infer(const BincountArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, 1));
  LODE_REQUIRE(op.attrs.minlength >= 0, "minlength is ", op.attrs.minlength,
               ", but must not be negative");
  op.out.dtype = DType::kInt64;
  if (op.weights != nullptr) {
    LODE_RETURN_IF_ERROR(CheckShape("Weights", *op.weights, op.x.shape));
    op.out.dtype = op.weights->dtype == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64;
  }
  op.out.shape = {kUnknown};
  if (op.x.data == nullptr && op.x.numel() != 0) return absl::OkStatus();
  op.out.shape = {op.attrs.minlength};
  for (int64_t i = 0; i < op.x.rows(); ++i) {
    const int64_t bin = op.x.IndexAt(i);
    LODE_REQUIRE(bin >= 0, "element ", i, " of X is ", bin, ", but none may be negative");
    op.out.shape[0] = std::max(op.out.shape[0], AddSizes(bin, 1));
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const BincountArgs& op) {
  const double* weights = op.weights != nullptr
                              ? ConvertedTo(DType::kFloat64, *op.weights, op.scratch).as<double>()
                              : nullptr;
  return ComputeAs(DType::kFloat64, op.out, op.scratch, [&](Operand& wide) {
    auto* sums = wide.as<double>();
    std::fill_n(sums, wide.numel(), 0);
    for (int64_t i = 0; i < op.x.rows(); ++i)
      sums[op.x.IndexAt(i)] += op.weights != nullptr ? weights[i] : 1;
    return absl::OkStatus();
  });
}

absl::Status Infer(const SearchsortedArgs& op) {
  const Shape& sorted = op.sorted_sequence.shape;
  const Shape& values = op.values.shape;
  const int last = sorted.rank() - 1;
  LODE_REQUIRE(last == 0 || (last > 0 && values.rank() == sorted.rank() &&
                             Compatible(sorted.Slice(0, last), values.Slice(0, last))),
               "SortedSequence has shape ", sorted,
               ", but must be a vector, or match Values of shape ", values,
               " on all axes but the last");
  op.out.ShapeLike(op.values);
  op.out.dtype = op.attrs.out_int32 ? DType::kInt32 : DType::kInt64;
  return absl::OkStatus();
}

absl::Status RunCpu(const SearchsortedArgs& op) {
  const auto either_is = [&](DType dtype) {
    return op.sorted_sequence.dtype == dtype || op.values.dtype == dtype;
  };
  return ComputeAs(DType::kInt64, op.out, op.scratch, [&](Operand& out) {
    const auto search = [&]<class T>(T) { SearchRows<T>(op, out.as<int64_t>()); };
    if (op.sorted_sequence.dtype == op.values.dtype) {
      VisitNumber(op.values.dtype, search);
    } else {
      const bool real = either_is(DType::kFloat32) || either_is(DType::kFloat64);
      VisitNumber(real ? DType::kFloat64 : DType::kInt64, search);
    }
    return absl::OkStatus();
  });
}

absl::Status Infer(const SegmentPoolArgs& op) {
  const Operand& ids = op.segment_ids;
  LODE_REQUIRE(op.x.rank() > 0 && ids.rank() > 0 && Compatible(ids.numel(), op.x.rows()),
               "SegmentIds has shape ", ids.shape, ", but needs an id for each row of X, of shape ",
               op.x.shape);
  op.out.shape = op.x.shape.With(0, kUnknown);
  if (ids.data == nullptr && ids.numel() != 0) return absl::OkStatus();
  int64_t last = -1;
  for (int64_t i = 0; i < ids.numel(); ++i) {
    LODE_REQUIRE(ids.IndexAt(i) >= std::max<int64_t>(last, 0), "id ", i, " is ", ids.IndexAt(i),
                 ", but the ids must not be negative or decrease");
    last = ids.IndexAt(i);
  }
  op.out.shape[0] = last < 0 ? 0 : AddSizes(last, 1);
  return absl::OkStatus();
}

absl::Status RunCpu(const SegmentPoolArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const int64_t width = op.x.row_size();
  VisitNumber(op.x.dtype, [&]<class T>(T) {
    std::fill_n(op.out.as<T>(), op.out.numel(), 0);
    for (int64_t begin = 0, end = 0; begin < op.x.rows(); begin = end) {
      const int64_t id = op.segment_ids.IndexAt(begin);
      while (end < op.x.rows() && op.segment_ids.IndexAt(end) == id) ++end;
      for (int64_t i = 0; i < width; ++i) {
        op.out.as<T>()[id * width + i] =
            PoolSegment(op.attrs.pooltype, op.x.as<T>() + begin * width + i, end - begin, width);
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
