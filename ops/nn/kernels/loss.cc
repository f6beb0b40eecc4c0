#include "ops/nn/kernels/loss.h"

#include <algorithm>

namespace lode::kernels {
namespace {

template <class Functor>
absl::Status MapLosses(const Operand& x, const Operand& label, Operand& out, Functor functor) {
  VisitFloat(x.dtype, [&]<class T>(T) {
    MapPairs({x.shape, label.shape}, x.as<T>(), label.as<T>(), out.as<T>(),
             [=](T prediction, T truth) { return functor.Loss(prediction, truth); });
  });
  return absl::OkStatus();
}

SigmoidLoss SigmoidLossOf(const SigmoidCrossEntropyWithLogitsAttrs& attrs, const Operand& label,
                          Scratch& scratch) {
  if (!attrs.normalize) return {attrs.ignore_index, nullptr};
  auto* counted = scratch.Take<int64_t>(1);
  *counted = label.numel() - VisitFloat(label.dtype, [&]<class T>(T) {
               return std::count(label.as<T>(), label.as<T>() + label.numel(),
                                 static_cast<T>(attrs.ignore_index));
             });
  return {attrs.ignore_index, counted};
}

}  // namespace

absl::Status Infer(const SigmoidCrossEntropyWithLogitsArgs& op) {
  op.out.ShapeLike(op.x);
  return CheckShape("Label", op.label, op.x.shape);
}

absl::Status RunCpu(const SigmoidCrossEntropyWithLogitsArgs& op) {
  return MapLosses(op.x, op.label, op.out, SigmoidLossOf(op.attrs, op.label, op.scratch));
}

absl::Status RunCpu(const SigmoidCrossEntropyWithLogitsBackwardArgs& op) {
  return ChainPairs(GradientsOf(op), SigmoidLossOf(op.attrs, op.label, op.scratch));
}

absl::Status Infer(const LogLossArgs& op) {
  op.loss.ShapeLike(op.predicted);
  return CheckShape("Labels", op.labels, op.predicted.shape);
}

absl::Status RunCpu(const LogLossArgs& op) {
  return MapLosses(op.predicted, op.labels, op.loss, PaddedLogLoss{op.attrs.epsilon});
}

absl::Status RunCpu(const LogLossBackwardArgs& op) {
  return ChainPairs(GradientsOf(op), PaddedLogLoss{op.attrs.epsilon});
}

absl::Status Infer(const BceLossArgs& op) {
  op.out.ShapeLike(op.x);
  return CheckShape("Label", op.label, op.x.shape);
}

absl::Status RunCpu(const BceLossArgs& op) {
  return MapLosses(op.x, op.label, op.out, BoundedLogLoss{});
}

absl::Status RunCpu(const BceLossBackwardArgs& op) {
  return ChainPairs(GradientsOf(op), BoundedLogLoss{});
}

absl::Status Infer(const CosSimArgs& op) {
  LODE_REQUIRE(op.x.rank() >= 2, "X has shape ", op.x.shape, ", but needs a rank of at least 2");
  const bool one_row = op.y.rank() > 0 && op.y.rows() == 1;
  LODE_RETURN_IF_ERROR(CheckShape("Y", op.y, one_row ? op.x.shape.With(0, 1) : op.x.shape));
  op.out.shape = {op.x.rows(), 1};
  op.out.lod = op.x.lod;
  if (op.x_norm != nullptr) op.x_norm->shape = op.out.shape;
  if (op.y_norm != nullptr) op.y_norm->shape = {op.y.rows(), 1};
  return absl::OkStatus();
}

absl::Status RunCpu(const CosSimArgs& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const CosineOf<T> cosine(op);
    ForEachLine(cosine.rows(), cosine.width, cosine);
  });
  return absl::OkStatus();
}

absl::Status Infer(const AccuracyArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("Indices", op.indices, 2));
  const int64_t rows = op.indices.rows();
  LODE_RETURN_IF_ERROR(
      CheckShape("Label", op.label, op.label.rank() == 1 ? Shape{rows} : Shape{rows, 1}));
  op.accuracy.shape = {};
  for (Operand* count : {op.correct, op.total}) {
    if (count == nullptr) continue;
    count->shape = {};
    count->dtype = DType::kInt32;
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const AccuracyArgs& op) {
  const int64_t rows = op.indices.rows();
  const int64_t k = op.indices.shape[1];
  int64_t correct = 0;
  for (int64_t row = 0; row < rows; ++row) {
    bool found = false;
    for (int64_t i = 0; i < k; ++i)
      found |= op.indices.IndexAt(row * k + i) == op.label.IndexAt(row);
    correct += found;
  }
  VisitFloat(op.accuracy.dtype, [&]<class T>(T) {
    *op.accuracy.as<T>() = rows == 0 ? 0 : static_cast<T>(correct) / rows;
  });
  if (op.correct != nullptr) *op.correct->as<int32_t>() = correct;
  if (op.total != nullptr) *op.total->as<int32_t>() = rows;
  return absl::OkStatus();
}

}  // namespace lode::kernels
