#include <algorithm>
#include <cstring>

#include "ops/indexing/args.h"
#include "ops/shape/kernels/broadcast_bytes.h"
#include "ops/shape/kernels/constants.h"

namespace lode::kernels {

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

}  // namespace lode::kernels
