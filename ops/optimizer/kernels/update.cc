#include "ops/optimizer/kernels/update.h"

#include <algorithm>
#include <cstddef>

#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/one_number.h"
#include "ops/optimizer/kernels/row_rules.h"

namespace lode::kernels {
namespace {

absl::Status InferUpdate(const UpdateCall& call, bool by_row = false) {
  const Operand& param = *call.updated[UpdateCall::kParam].before;
  LODE_RETURN_IF_ERROR(CheckOneNumber("LearningRate", &call.rate));
  if (by_row) LODE_RETURN_IF_ERROR(CheckRank("Param", param, 2));
  const Shape state_shape = by_row ? param.shape.With(1, 1) : param.shape;
  Shape grad_shape = param.shape;
  if (call.rows != nullptr) {
    LODE_RETURN_IF_ERROR(CheckRank("Rows", *call.rows, 1));
    LODE_RETURN_IF_ERROR(CheckRank("Param", param, 2));
    grad_shape[0] = call.rows->rows();
  }
  LODE_RETURN_IF_ERROR(CheckShape("Grad", call.grad, grad_shape));
  for (int i = 0; i < std::ssize(call.updated) && call.updated[i].after != nullptr; ++i) {
    const auto& [slot, before, after] = call.updated[i];
    if (i != UpdateCall::kParam) {
      LODE_RETURN_IF_ERROR(i < UpdateCall::kBeta1Power ? CheckShape(slot, *before, state_shape)
                                                       : CheckOneNumber(slot, before));
    }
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

UpdateCall CallOf(const RowwiseAdagradArgs& op) {
  return {op.grad,
          op.learning_rate,
          op.rows,
          {{{"Param", &op.param, &op.param_out}, {"Moment", &op.moment, &op.moment_out}}},
          {}};
}

UpdateCall CallOf(const FtrlArgs& op) {
  return {op.grad,
          op.learning_rate,
          op.rows,
          {{{"Param", &op.param, &op.param_out},
            {"SquaredAccumulator", &op.squared, &op.squared_out},
            {"LinearAccumulator", &op.linear, &op.linear_out}}},
          {}};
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

absl::Status Infer(const RowwiseAdagradArgs& op) {
  return InferUpdate(CallOf(op), /*by_row=*/true);
}
absl::Status Infer(const FtrlArgs& op) { return InferUpdate(CallOf(op)); }

absl::Status RunCpu(const RowwiseAdagradArgs& op) {
  LODE_ASSIGN_OR_RETURN(const int64_t used, PrepareOutputs(CallOf(op)));
  const int64_t count = op.rows != nullptr ? used : op.grad.rows();
  const int64_t width = op.grad.row_size();
  VisitFloat(op.grad.dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = op.rows != nullptr ? op.rows->as<int64_t>()[i] : i;
      ApplyRowwiseAdagrad<T>(RateIn<T>(op.learning_rate), op.attrs.epsilon,
                             op.grad.as<T>() + i * width, width, op.param_out.as<T>() + row * width,
                             op.moment_out.as<T>()[row]);
    }
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const FtrlArgs& op) {
  LODE_ASSIGN_OR_RETURN(const int64_t count, PrepareOutputs(CallOf(op)));
  const int64_t width = op.rows != nullptr ? op.grad.row_size() : 1;
  VisitFloat(op.grad.dtype, [&]<class T>(T) {
    const FtrlRule<T> rule = {RateIn<T>(op.learning_rate), op.attrs.l1, op.attrs.l2,
                              op.attrs.lr_power};
    for (int64_t i = 0; i < count; ++i) {
      const int64_t at = (op.rows != nullptr ? op.rows->as<int64_t>()[i] : i) * width;
      rule.Apply(op.grad.as<T>() + i * width, width, op.param_out.as<T>() + at,
                 op.squared_out.as<T>() + at, op.linear_out.as<T>() + at);
    }
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const SgdArgs& op) { return UpdateByVectors(CallOf(op)); }
absl::Status RunTuned(const MomentumArgs& op) { return UpdateByVectors(CallOf(op)); }
absl::Status RunTuned(const AdagradArgs& op) { return UpdateByVectors(CallOf(op)); }
absl::Status RunTuned(const AnyAdamArgs& op) { return UpdateByVectors(CallOf(op)); }

}  // namespace lode::kernels
