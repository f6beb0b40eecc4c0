#include <algorithm>
#include <cmath>

#include "ops/math/lines.h"
#include "ops/math/softmax.h"
#include "ops/nn/args.h"

namespace lode::kernels {
namespace {

// What both cross entropies are given.
struct Classification {
  const Operand& scores;
  const Operand& label;
  int64_t axis;
  bool soft_label;
  int64_t ignore_index;
};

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

// As in Paddle, a probability of 0 costs much but not infinitely much.
double BoundedLog(double probability) { return Maximum(std::log(probability), -1e20); }

// The scores are logits or probabilities. `probabilities` may be null.
template <class T>
absl::Status CrossEntropy(const Classification& task, bool logits, Operand& loss,
                          Operand* probabilities) {
  const AxisSplit split = LinesOf(task.scores, task.axis);
  for (int64_t line = 0; line < loss.numel(); ++line) {
    const int64_t start = LineStart(split, line);
    const T* scores = task.scores.as<T>() + start;
    const SoftmaxOf softmax(scores, logits ? split.size : 0, split.inner);
    const auto log_of = [&](int64_t at) {
      return logits ? softmax.Log(scores[at]) : BoundedLog(scores[at]);
    };
    double total = 0;
    for (int64_t at = 0; at < split.size * split.inner; at += split.inner) {
      if (probabilities != nullptr) {
        probabilities->as<T>()[start + at] = logits ? softmax(scores[at]) : scores[at];
      }
      const T weight = task.soft_label ? task.label.as<T>()[start + at] : 0;
      if (weight != 0) total -= weight * log_of(at);
    }
    if (!task.soft_label && task.label.IndexAt(line) != task.ignore_index) {
      const int64_t label = task.label.IndexAt(line);
      LODE_REQUIRE(label >= 0 && label < split.size, "label ", label, " at position ", line,
                   " is outside the ", split.size, " classes, and is not ignore_index, ",
                   task.ignore_index);
      total = -log_of(label * split.inner);
    }
    loss.as<T>()[line] = total;
  }
  return absl::OkStatus();
}

Classification TaskOf(const CrossEntropyArgs& op) {
  return {op.x, op.label, -1, op.attrs.soft_label, op.attrs.ignore_index};
}

Classification TaskOf(const SoftmaxWithCrossEntropyArgs& op) {
  return {op.logits, op.label, op.attrs.axis, op.attrs.soft_label, op.attrs.ignore_index};
}

}  // namespace

absl::Status Infer(const CrossEntropyArgs& op) { return InferCrossEntropy(TaskOf(op), op.y); }

absl::Status RunCpu(const CrossEntropyArgs& op) {
  return VisitFloat(op.x.dtype, [&]<class T>(T) {
    return CrossEntropy<T>(TaskOf(op), /*logits=*/false, op.y, nullptr);
  });
}

absl::Status Infer(const SoftmaxWithCrossEntropyArgs& op) {
  if (op.softmax != nullptr) op.softmax->ShapeLike(op.logits);
  return InferCrossEntropy(TaskOf(op), op.loss);
}

absl::Status RunCpu(const SoftmaxWithCrossEntropyArgs& op) {
  return VisitFloat(op.logits.dtype, [&]<class T>(T) {
    return CrossEntropy<T>(TaskOf(op), op.attrs.use_softmax, op.loss, op.softmax);
  });
}

absl::Status Infer(const SigmoidCrossEntropyWithLogitsArgs& op) {
  op.out.ShapeLike(op.x);
  return CheckShape("Label", op.label, op.x.shape);
}

absl::Status RunCpu(const SigmoidCrossEntropyWithLogitsArgs& op) {
  const int64_t count = op.x.numel();
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const T* x = op.x.as<T>();
    const T* label = op.label.as<T>();
    const auto ignored = static_cast<T>(op.attrs.ignore_index);
    const int64_t divisor =
        op.attrs.normalize ? count - std::count(label, label + count, ignored) : 1;
    for (int64_t i = 0; i < count; ++i) {
      op.out.as<T>()[i] =
          label[i] == ignored ? 0 : (LogOnePlusExp<double>(x[i]) - 1.0 * x[i] * label[i]) / divisor;
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const LogLossArgs& op) {
  op.loss.ShapeLike(op.predicted);
  return CheckShape("Labels", op.labels, op.predicted.shape);
}

absl::Status RunCpu(const LogLossArgs& op) {
  VisitFloat(op.predicted.dtype, [&]<class T>(T) {
    for (int64_t i = 0, count = op.loss.numel(); i < count; ++i) {
      const T p = op.predicted.as<T>()[i];
      const T label = op.labels.as<T>()[i];
      op.loss.as<T>()[i] = -label * std::log(p + op.attrs.epsilon) -
                           (1 - label) * std::log(1 - p + op.attrs.epsilon);
    }
  });
  return absl::OkStatus();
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
  const int64_t width = op.x.row_size();
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const auto dot = [&](const T* a, const T* b) {
      double sum = 0;
      for (int64_t i = 0; i < width; ++i) sum += static_cast<double>(a[i]) * b[i];
      return sum;
    };
    const auto row_of = [&](const Operand& matrix, int64_t row) {
      return matrix.as<T>() + (matrix.rows() == 1 ? 0 : row * width);
    };
    const auto norm = [&](const T* row) { return std::sqrt(dot(row, row)); };
    for (int64_t row = 0; row < op.x.rows(); ++row) {
      const T* x = row_of(op.x, row);
      const T* y = row_of(op.y, row);
      op.out.as<T>()[row] = dot(x, y) / (norm(x) * norm(y));
      if (op.x_norm != nullptr) op.x_norm->as<T>()[row] = norm(x);
    }
    for (int64_t row = 0; op.y_norm != nullptr && row < op.y.rows(); ++row) {
      op.y_norm->as<T>()[row] = norm(row_of(op.y, row));
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
