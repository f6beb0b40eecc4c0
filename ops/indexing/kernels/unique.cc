#include <algorithm>
#include <cstring>
#include <numeric>

#include "ops/elementwise/kernels/scalar.h"
#include "ops/indexing/args.h"

namespace lode::kernels {
namespace {

// What is compared: the slices along an axis, or with none the elements.
template <class Args>
AxisSplit SlicesOf(const Args& op) {
  if (op.attrs.axis.empty()) return {{op.x.numel()}, 0};
  return {op.x.shape, WrapAxis(op.attrs.axis[0], op.x.rank())};
}

// Compares two slices element by element. NaN is the largest number.
template <class T>
struct SliceOrder {
  // Negative, 0 or positive, as `a` goes before, with or after `b`. Slices that hold a NaN are
  // never `equal`, so each is a value of its own.
  int Compare(int64_t a, int64_t b, bool& equal) const {
    equal = true;
    for (int64_t outer = 0; outer < split.outer; ++outer) {
      const T* first = x + (outer * split.size + a) * split.inner;
      const T* second = x + (outer * split.size + b) * split.inner;
      for (int64_t i = 0; i < split.inner; ++i) {
        if (first[i] == second[i]) continue;
        equal = false;
        if (SortsBefore(first[i], second[i])) return -1;
        if (SortsBefore(second[i], first[i])) return 1;
      }
    }
    return 0;
  }

  const T* x;
  AxisSplit split;
};

// The slices, sorted into groups of equal ones.
struct SliceGroups {
  // If `anywhere` the groups come by rising value. Otherwise they are the runs of neighbours.
  SliceGroups(const Operand& x, const AxisSplit& slices, bool anywhere, Scratch& scratch)
      : split(slices),
        firsts(scratch.Take<int64_t>(split.size)),
        first_of(scratch.Take<int64_t>(split.size)) {
    std::iota(firsts, firsts + split.size, 0);
    VisitNumber(x.dtype, [&]<class T>(T) {
      const SliceOrder<T> order = {x.as<T>(), split};
      bool equal = false;
      if (anywhere) {
        std::sort(firsts, firsts + split.size, [&](int64_t a, int64_t b) {
          const int comparison = order.Compare(a, b, equal);
          return comparison != 0 ? comparison < 0 : a < b;
        });
      }
      for (int64_t i = 0; i < split.size; ++i) {
        const int64_t slice = firsts[i];
        if (count > 0) order.Compare(slice, firsts[count - 1], equal);
        if (count == 0 || !equal) firsts[count++] = slice;
        first_of[slice] = firsts[count - 1];
      }
    });
  }

  AxisSplit split;
  int64_t count = 0;
  int64_t* firsts;    // Of each group, its first slice.
  int64_t* first_of;  // Of each slice, the first of its group.
};

void SetIndexVector(Operand* output, const int64_t* values, int64_t count) {
  if (output == nullptr) return;
  output->shape = {count};
  VisitIndex(output->dtype, [&]<class T>(T) { std::copy_n(values, count, output->as<T>()); });
}

template <class Args>
absl::Status InferGroups(const Args& op, std::initializer_list<Operand*> index_outputs) {
  const std::vector<int64_t>& axis = op.attrs.axis;
  LODE_REQUIRE(axis.size() <= 1, "axis has ", axis.size(), " entries, but needs one or none");
  if (!axis.empty()) LODE_RETURN_IF_ERROR(CheckAxis(axis[0], op.x.rank()).status());
  op.out.shape = axis.empty() || op.x.rank() == 0 ? Shape{op.x.numel()} : op.x.shape;
  for (Operand* output : index_outputs) {
    if (output == nullptr) continue;
    LODE_REQUIRE(op.attrs.dtype == DType::kInt32 || op.attrs.dtype == DType::kInt64, "dtype is ",
                 op.attrs.dtype, ", but must be int32 or int64");
    output->dtype = op.attrs.dtype;
    output->shape = {SlicesOf(op).size};
  }
  return absl::OkStatus();
}

// Writes Out, Index and Counts.
template <class Args>
void WriteGroups(const Args& op, const SliceGroups& groups) {
  const AxisSplit& split = groups.split;
  const size_t run = split.inner * SizeOf(op.x.dtype);
  for (int64_t i = 0; run > 0 && i < split.outer * groups.count; ++i) {
    const int64_t from = i / groups.count * split.size + groups.firsts[i % groups.count];
    std::memcpy(op.out.template as<std::byte>() + i * run,
                op.x.template as<std::byte>() + from * run, run);
  }
  op.out.shape[op.attrs.axis.empty() ? 0 : WrapAxis(op.attrs.axis[0], op.x.rank())] = groups.count;

  auto* group_at = op.scratch.template Take<int64_t>(split.size);
  auto* sizes = op.scratch.template Take<int64_t>(groups.count);
  for (int64_t group = 0; group < groups.count; ++group) {
    group_at[groups.firsts[group]] = group;
    sizes[group] = 0;
  }
  for (int64_t i = 0; i < split.size; ++i) {
    group_at[i] = group_at[groups.first_of[i]];
    ++sizes[group_at[i]];
  }
  SetIndexVector(op.index, group_at, split.size);
  SetIndexVector(op.counts, sizes, groups.count);
}

}  // namespace

absl::Status Infer(const UniqueArgs& op) {
  return InferGroups(op, {op.indices, op.index, op.counts});
}

absl::Status RunCpu(const UniqueArgs& op) {
  const SliceGroups groups(op.x, SlicesOf(op), /*anywhere=*/true, op.scratch);
  if (!op.attrs.is_sorted) std::sort(groups.firsts, groups.firsts + groups.count);
  WriteGroups(op, groups);
  SetIndexVector(op.indices, groups.firsts, groups.count);
  return absl::OkStatus();
}

absl::Status Infer(const UniqueConsecutiveArgs& op) {
  return InferGroups(op, {op.index, op.counts});
}

absl::Status RunCpu(const UniqueConsecutiveArgs& op) {
  WriteGroups(op, SliceGroups(op.x, SlicesOf(op), /*anywhere=*/false, op.scratch));
  return absl::OkStatus();
}

}  // namespace lode::kernels
