#include "ops/optimizer/kernels/update.h"

#include <algorithm>
#include <cstddef>

#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/one_number.h"

namespace lode::kernels {
namespace {

absl::Status InferUpdate(const UpdateCall& call) {
  const Operand& param = *call.updated[UpdateCall::kParam].before;
  LODE_RETURN_IF_ERROR(CheckOneNumber("LearningRate", &call.rate));
  Shape grad_shape = param.shape;
  if (call.rows != nullptr) {
    LODE_RETURN_IF_ERROR(CheckRank("Rows", *call.rows, 1));
    LODE_RETURN_IF_ERROR(CheckRank("Param", param, 2));
    grad_shape[0] = call.rows->rows();
  }
  LODE_RETURN_IF_ERROR(CheckShape("Grad", call.grad, grad_shape));
  for (int i = 0; i < std::ssize(call.updated) && call.updated[i].after != nullptr; ++i) {
    const auto& [slot, before, after] = call.updated[i];
    LODE_RETURN_IF_ERROR(i < UpdateCall::kBeta1Power ? CheckShape(slot, *before, param.shape)
                                                     : CheckOneNumber(slot, before));
    after->ShapeLike(*before);
  }
  return absl::OkStatus();
}

// Returns how many of the gradient's rows, as Updater has them, are used. Nothing is written before
// they are known to be good.
absl::StatusOr<int64_t> PrepareOutputs(const UpdateCall& call) {
  const Operand& param = *call.updated[UpdateCall::kParam].before;
  int64_t count = call.rows != nullptr ? call.rows->rows() : call.grad.numel();
  while (call.rows != nullptr && count > 0 && call.rows->as<int64_t>()[count - 1] == kNoRow)
    --count;
  for (int64_t i = 0; call.rows != nullptr && i < count; ++i) {
    const int64_t row = call.rows->as<int64_t>()[i];
    if (row < 0 || row >= param.rows()) return RowOutsideParameter(row, i, param.rows());
  }
  for (const auto& [slot, before, after] : call.updated) {
    if (after == nullptr || after->data == before->data) continue;
    std::copy_n(before->as<std::byte>(), before->byte_size(), after->as<std::byte>());
  }
  return count;
}

absl::Status UpdatePlainly(const UpdateCall& call) {
  LODE_ASSIGN_OR_RETURN(const int64_t count, PrepareOutputs(call));
  VisitFloat(call.grad.dtype, [&]<class T>(T) {
    const Updater<T> updater(call);
    const simd::UpdateArrays<T>& arrays = updater.arrays;
    const simd::UpdateRule<T> rule = updater.BeginStep();
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = arrays.rows != nullptr ? arrays.rows[i] : i;
      for (int64_t column = 0; column < arrays.width; ++column) {
        updater.Apply(rule, arrays.gradient[i * arrays.width + column],
                      row * arrays.width + column);
      }
    }
  });
  return absl::OkStatus();
}

absl::Status UpdateByVectors(const UpdateCall& call) {
  constexpr int64_t kCostOfElement = 8;
  LODE_ASSIGN_OR_RETURN(const int64_t count, PrepareOutputs(call));
  const Updater<float> updater(call);
  const simd::UpdateRule<float> rule = updater.BeginStep();
  ParallelRanges(count, kCostOfElement * updater.arrays.width, [&](int64_t begin, int64_t end) {
    simd::Update(rule, updater.arrays, begin, end);
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(const SgdArgs& op) { return InferUpdate(CallOf(op)); }
absl::Status Infer(const MomentumArgs& op) { return InferUpdate(CallOf(op)); }
absl::Status Infer(const AdagradArgs& op) { return InferUpdate(CallOf(op)); }

absl::Status Infer(const AnyAdamArgs& op) {
  LODE_REQUIRE(op.rows == nullptr || op.attrs.lazy_mode,
               "it has Rows, but without lazy_mode every row changes; give it the whole gradient");
  return InferUpdate(CallOf(op));
}

absl::Status RunCpu(const SgdArgs& op) { return UpdatePlainly(CallOf(op)); }
absl::Status RunCpu(const MomentumArgs& op) { return UpdatePlainly(CallOf(op)); }
absl::Status RunCpu(const AdagradArgs& op) { return UpdatePlainly(CallOf(op)); }
absl::Status RunCpu(const AnyAdamArgs& op) { return UpdatePlainly(CallOf(op)); }

absl::Status RunTuned(const SgdArgs& op) { return UpdateByVectors(CallOf(op)); }
absl::Status RunTuned(const MomentumArgs& op) { return UpdateByVectors(CallOf(op)); }
absl::Status RunTuned(const AdagradArgs& op) { return UpdateByVectors(CallOf(op)); }
absl::Status RunTuned(const AnyAdamArgs& op) { return UpdateByVectors(CallOf(op)); }

}  // namespace lode::kernels
