#include <algorithm>
#include <numeric>

#include "ops/elementwise/kernels/scalar.h"
#include "ops/indexing/args.h"
#include "ops/shape/kernels/broadcast_bytes.h"
#include "ops/shape/kernels/constants.h"

namespace lode::kernels {
namespace {

// Sets `first[i]` to the position of the first element that equals element `i`, and `distinct` to
// those positions by rising value. Returns how many there are. Each NaN is a value of its own.
template <class T>
int64_t FindDistinct(const T* x, int64_t count, int64_t* first, int64_t* distinct) {
  std::iota(distinct, distinct + count, 0);
  std::sort(distinct, distinct + count, [x](int64_t a, int64_t b) {
    return SortsBefore(x[a], x[b]) || (a < b && !SortsBefore(x[b], x[a]));
  });
  int64_t found = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t position = distinct[i];
    if (found == 0 || x[position] != x[distinct[found - 1]]) distinct[found++] = position;
    first[position] = distinct[found - 1];
  }
  return found;
}

void SetIndexVector(Operand* output, const int64_t* values, int64_t count) {
  if (output == nullptr) return;
  output->shape = {count};
  VisitIndex(output->dtype, [&]<class T>(T) { std::copy_n(values, count, output->as<T>()); });
}

}  // namespace

absl::Status Infer(const NonzeroArgs& op) {
  op.out.dtype = DType::kInt64;
  op.out.shape = {op.condition.numel(), op.condition.rank()};
  return absl::OkStatus();
}

absl::Status RunCpu(const NonzeroArgs& op) {
  op.out.shape[0] = ListNonzero(op.condition, op.out.as<int64_t>());
  return absl::OkStatus();
}

absl::Status Infer(const MaskedSelectArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Shape both, BroadcastTogether({&op.x, &op.mask}));
  op.y.shape = {both.numel()};
  return absl::OkStatus();
}

absl::Status RunCpu(const MaskedSelectArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Shape both, BroadcastTogether({&op.x, &op.mask}));
  LODE_ASSIGN_OR_RETURN(const std::byte* x, BroadcastBytes(op.x, both, op.scratch));
  LODE_ASSIGN_OR_RETURN(const std::byte* mask, BroadcastBytes(op.mask, both, op.scratch));
  int64_t found = 0;
  VisitBySize(op.x.dtype, [&]<class T>(T) {
    // Writing every element and keeping only some needs no branch.
    for (int64_t i = 0, count = both.numel(); i < count; ++i) {
      std::memcpy(op.y.as<T>() + found, x + i * sizeof(T), sizeof(T));
      found += mask[i] != std::byte{0};
    }
  });
  op.y.shape = {found};
  return absl::OkStatus();
}

absl::Status RunCpu(const MaskedSelectBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const Shape both, BroadcastTogether({&op.x, &op.mask}));
  LODE_ASSIGN_OR_RETURN(const std::byte* mask, BroadcastBytes(op.mask, both, op.scratch));
  const int64_t count = both.numel();
  const int64_t selected = count - std::count(mask, mask + count, std::byte{0});
  LODE_RETURN_IF_ERROR(CheckShape("Y@GRAD", op.d_y, {selected}));
  return VisitFloat(op.x.dtype, [&]<class T>(T) {
    T* spread = op.scratch.Take<T>(count);
    const T* next = op.d_y.as<T>();
    for (int64_t i = 0; i < count; ++i) spread[i] = mask[i] != std::byte{0} ? *next++ : 0;
    return SumOverBroadcast(spread, both, *op.d_x);
  });
}

absl::Status Infer(const UniqueArgs& op) {
  LODE_REQUIRE(op.attrs.dtype == DType::kInt32 || op.attrs.dtype == DType::kInt64, "dtype is ",
               op.attrs.dtype, ", but must be int32 or int64");
  op.out.shape = {op.x.numel()};
  for (Operand* output : {op.indices, op.index, op.counts}) {
    if (output == nullptr) continue;
    output->dtype = op.attrs.dtype;
    output->shape = op.out.shape;
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const UniqueArgs& op) {
  const int64_t count = op.x.numel();
  int64_t* which = op.scratch.Take<int64_t>(count);
  int64_t* distinct = op.scratch.Take<int64_t>(count);
  int64_t* rank_at = op.scratch.Take<int64_t>(count);
  int64_t* counts = op.scratch.Take<int64_t>(count);
  const int64_t found = VisitNumber(
      op.x.dtype, [&]<class T>(T) { return FindDistinct(op.x.as<T>(), count, which, distinct); });
  if (!op.attrs.is_sorted) std::sort(distinct, distinct + found);
  const size_t size = SizeOf(op.x.dtype);
  for (int64_t i = 0; i < found; ++i) {
    std::memcpy(op.out.as<std::byte>() + i * size, op.x.as<std::byte>() + distinct[i] * size, size);
    rank_at[distinct[i]] = i;
    counts[i] = 0;
  }
  for (int64_t i = 0; i < count; ++i) {
    which[i] = rank_at[which[i]];
    ++counts[which[i]];
  }
  op.out.shape = {found};
  SetIndexVector(op.indices, distinct, found);
  SetIndexVector(op.index, which, count);
  SetIndexVector(op.counts, counts, found);
  return absl::OkStatus();
}

}  // namespace lode::kernels
