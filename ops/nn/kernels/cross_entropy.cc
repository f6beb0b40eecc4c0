#include "ops/nn/kernels/cross_entropy.h"

#include "ops/simd/arrays/elementwise.h"

namespace lode::kernels {
namespace {

absl::Status InferCrossEntropy(const Classification& task, Operand& loss) {
  const Shape& shape = task.scores.shape;
  LODE_REQUIRE(shape.rank() > 0, "the scores are 0-d, but need an axis of classes");
  LODE_ASSIGN_OR_RETURN(const int axis, CheckAxis(task.axis, shape.rank()));
  loss.shape = shape.With(axis, 1);
  if (axis > 0) loss.lod = task.scores.lod;
  if (task.soft_label) {
    LODE_REQUIRE(task.label.dtype == task.scores.dtype, "Label is ", task.label.dtype,
                 ", but soft labels must be ", task.scores.dtype, ", as the scores are");
    return CheckShape("Label", task.label, shape);
  }
  LODE_REQUIRE(!IsFloating(task.label.dtype), "Label is ", task.label.dtype,
               ", but must be int32 or int64 unless soft_label is set");
  if (task.label.rank() == shape.rank() - 1) {
    loss.shape = shape.Slice(0, axis).Append(shape.dims().subspan(axis + 1));
  }
  return CheckShape("Label", task.label, loss.shape);
}

template <class T>
absl::Status CheckLabels(const ClassLines<T>& lines) {
  for (int64_t line = 0; !lines.soft && line < lines.count(); ++line) {
    if (lines.IsMislabelled(line))
      return LabelOutsideClasses(lines.Label(line), line, lines.split.size);
  }
  return absl::OkStatus();
}

template <template <class> class Functor, class... Operands>
absl::Status ForEachClassLine(const Classification& task, Operands&&... operands) {
  return VisitFloat(task.scores.dtype, [&]<class T>(T) {
    const Functor<T> functor(task, operands...);
    LODE_RETURN_IF_ERROR(CheckLabels(functor.lines));
    ForEachLine(functor.lines.count(), functor.lines.split.size, functor);
    return absl::OkStatus();
  });
}

// The usual case, which the tuned kernels take.
bool IsRowsOfLogits(const ClassLines<float>& lines) {
  return lines.logits && !lines.soft && lines.split.inner == 1 && lines.split.size > 0;
}

}  // namespace

absl::Status Infer(const CrossEntropyArgs& op) {
  return InferCrossEntropy(Classification::OfProbabilities(op), op.y);
}

absl::Status RunCpu(const CrossEntropyArgs& op) {
  return ForEachClassLine<CrossEntropyOf>(Classification::OfProbabilities(op), op.y, nullptr);
}

absl::Status RunCpu(const CrossEntropyBackwardArgs& op) {
  return ForEachClassLine<CrossEntropyChain>(
      Classification::OfProbabilities(op),
      CrossEntropyGradients{op.d_y, nullptr, op.d_x, op.d_label});
}

absl::Status Infer(const SoftmaxWithCrossEntropyArgs& op) {
  if (op.softmax != nullptr) op.softmax->ShapeLike(op.logits);
  return InferCrossEntropy(Classification::OfLogits(op), op.loss);
}

absl::Status RunCpu(const SoftmaxWithCrossEntropyArgs& op) {
  return ForEachClassLine<CrossEntropyOf>(Classification::OfLogits(op), op.loss, op.softmax);
}

absl::Status RunTuned(const SoftmaxWithCrossEntropyArgs& op) {
  const ClassLines<float> lines(Classification::OfLogits(op));
  if (!IsRowsOfLogits(lines)) return RunCpu(op);
  LODE_RETURN_IF_ERROR(CheckLabels(lines));
  const int64_t classes = lines.split.size;
  if (op.softmax != nullptr)
    simd::Softmax(lines.scores, op.softmax->as<float>(), lines.count(), classes);
  ForEachLine(lines.count(), classes, [&](int64_t row, Alone) {
    const int64_t target = lines.Target(row);
    const float* x = lines.scores + row * classes;
    op.loss.as<float>()[row] = target < 0 ? 0 : -SoftmaxOfRow(x, classes).Log(lines.scores[target]);
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const SoftmaxWithCrossEntropyBackwardArgs& op) {
  return ForEachClassLine<CrossEntropyChain>(
      Classification::OfLogits(op),
      CrossEntropyGradients{op.d_loss, op.d_softmax, op.d_logits, op.d_label});
}

absl::Status RunTuned(const SoftmaxWithCrossEntropyBackwardArgs& op) {
  const ClassLines<float> lines(Classification::OfLogits(op));
  if (!IsRowsOfLogits(lines) || op.d_softmax != nullptr || op.d_logits == nullptr)
    return RunCpu(op);
  LODE_RETURN_IF_ERROR(CheckLabels(lines));
  const int64_t classes = lines.split.size;
  auto* all = op.d_logits->as<float>();
  ForEachLine(lines.count(), classes, [&](int64_t row, Alone) {
    const int64_t target = lines.Target(row);
    float* d_x = all + row * classes;
    if (target < 0) {
      std::fill_n(d_x, classes, 0.0F);
      return;
    }
    simd::Softmax(lines.scores + row * classes, d_x, 1, classes);
    all[target] -= 1;
    simd::CombineRows(simd::Arithmetic::kMultiply, {d_x},
                      {op.d_loss.as<float>() + row, /*scalar=*/true}, d_x, 1, classes);
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
