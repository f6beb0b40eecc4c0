// Both cross entropies and their gradients, a line of classes at a time, for the CPU and CUDA
// kernels.
#pragma once

#include <cmath>

#include "ops/elementwise/kernels/optional.h"
#include "ops/nn/args.h"
#include "ops/reduce/kernels/lines.h"
#include "ops/reduce/kernels/softmax.h"

namespace lode::kernels {

enum class Scores { kLogits, kProbabilities, kLogProbabilities };

// What they are given.
struct Classification {
  template <class Args>
  static Classification OfProbabilities(const Args& op) {
    return {op.x, op.label, -1, op.attrs.soft_label, op.attrs.ignore_index, Scores::kProbabilities};
  }
  template <class Args>
  static Classification OfLogits(const Args& op) {
    const SoftmaxWithCrossEntropyAttrs& attrs = op.attrs;
    const Scores kind = attrs.log_probabilities ? Scores::kLogProbabilities
                        : attrs.use_softmax     ? Scores::kLogits
                                                : Scores::kProbabilities;
    return {op.logits, op.label, attrs.axis, attrs.soft_label, attrs.ignore_index, kind};
  }

  const Operand& scores;
  const Operand& label;
  int64_t axis;
  bool soft_label;
  int64_t ignore_index;
  Scores kind;
};

// Its form is that of cuda::DescribeFault.
inline absl::Status LabelOutsideClasses(int64_t label, int64_t position, int64_t classes) {
  return Invalid("label ", label, " at position ", position, " is outside the ", classes,
                 " classes, and is not ignore_index");
}

template <class T>
struct ClassLines {
  explicit ClassLines(const Classification& task)
      : split(LinesOf(task.scores, task.axis)),
        scores(task.scores.as<T>()),
        labels(task.label.data),
        soft(task.soft_label),
        label_dtype(task.label.dtype),
        logits(task.kind == Scores::kLogits),
        logarithms(task.kind != Scores::kProbabilities),
        ignore_index(task.ignore_index) {}

  int64_t count() const { return split.outer * split.inner; }

  // These three are for hard labels.
  LODE_HOST_DEVICE int64_t Label(int64_t line) const {
    if (label_dtype == DType::kInt64) return static_cast<const int64_t*>(labels)[line];
    if (label_dtype == DType::kInt32) return static_cast<const int32_t*>(labels)[line];
    if (label_dtype == DType::kInt16) return static_cast<const int16_t*>(labels)[line];
    if (label_dtype == DType::kUInt8) return static_cast<const uint8_t*>(labels)[line];
    return static_cast<const int8_t*>(labels)[line];
  }
  // The offset of the labelled class, or -1 if the label is ignored or is no class.
  LODE_HOST_DEVICE int64_t Target(int64_t line) const {
    const int64_t label = Label(line);
    const bool counts = label != ignore_index && label >= 0 && label < split.size;
    return counts ? LineStart(split, line) + label * split.inner : -1;
  }
  LODE_HOST_DEVICE bool IsMislabelled(int64_t line) const {
    return Target(line) < 0 && Label(line) != ignore_index;
  }

  // Gives functions of an offset on one line.
  template <class Total>
  struct Line {
    LODE_HOST_DEVICE Total Probability(int64_t at) const {
      return all.logarithms ? softmax(all.scores[at]) : all.scores[at];
    }
    // As in Paddle, a probability of 0 costs much but not infinitely much.
    LODE_HOST_DEVICE Total Cost(int64_t at) const {
      const Total score = all.scores[at];
      return -(all.logarithms ? softmax.Log(score) : Maximum<Total>(std::log(score), -1e20));
    }
    LODE_HOST_DEVICE Total Weight(int64_t at) const {
      return all.soft ? static_cast<const T*>(all.labels)[at] : at == target;
    }

    const ClassLines& all;
    SoftmaxNormalizer<Total> softmax;
    int64_t target;
  };

  template <class Members, class Total = typename Members::Total>
  LODE_HOST_DEVICE Line<Total> At(int64_t line, const Members& team) const {
    return {*this, logits ? SoftmaxOf(scores, split, line, team) : SoftmaxNormalizer<Total>(),
            soft ? -1 : Target(line)};
  }

  AxisSplit split;
  const T* scores;
  const void* labels;
  bool soft;
  DType label_dtype;
  bool logits;
  bool logarithms;  // Of probabilities, which as logits are not yet normalised.
  int64_t ignore_index;
};

template <class T>
struct CrossEntropyOf {
  CrossEntropyOf(const Classification& task, Operand& loss_out, Operand* probabilities_out)
      : lines(task), loss(loss_out.as<T>()), probabilities(ElementsOrNull<T>(probabilities_out)) {}

  template <class Members>
  LODE_HOST_DEVICE void operator()(int64_t index, const Members& team) const {
    const auto line = lines.At(index, team);
    const auto total = SumOnLine(lines.split, index, team, [&](int64_t at) {
      if (probabilities != nullptr) probabilities[at] = line.Probability(at);
      return line.Weight(at) == 0 ? 0 : line.Weight(at) * line.Cost(at);
    });
    if (team.member == 0) loss[index] = total;
  }

  ClassLines<T> lines;
  T* loss;
  T* probabilities;
};

// All but the first may be null.
struct CrossEntropyGradients {
  const Operand& loss;
  const Operand* probabilities;
  Operand* scores;
  Operand* label;
};

template <class T>
struct CrossEntropyChain {
  CrossEntropyChain(const Classification& task, const CrossEntropyGradients& d)
      : lines(task),
        d_loss(d.loss.as<T>()),
        d_probabilities(ElementsOrNull<T>(d.probabilities)),
        d_scores(ElementsOrNull<T>(d.scores)),
        d_label(ElementsOrNull<T>(d.label)) {}

  template <class Members, class Total = typename Members::Total>
  LODE_HOST_DEVICE void operator()(int64_t index, const Members& team) const {
    const auto line = lines.At(index, team);
    const Total gradient = d_loss[index];
    // The gradient of the logarithm of a probability.
    const auto d_log = [&](int64_t at) {
      const Total direct =
          d_probabilities != nullptr ? d_probabilities[at] * line.Probability(at) : 0;
      return direct - Chain(gradient, line.Weight(at));
    };
    const Total sum = lines.logits ? SumOnLine(lines.split, index, team, d_log) : 0;
    ForEachOnLine(lines.split, index, team, [&](int64_t at) {
      if (d_label != nullptr) d_label[at] = gradient * line.Cost(at);
      if (d_scores == nullptr) return;
      const Total probability = line.Probability(at);
      if (lines.logarithms) {
        d_scores[at] = d_log(at) - probability * sum;
      } else if (probability != 0) {
        d_scores[at] = d_log(at) / probability;
      } else {  // Where the cost has stopped growing.
        d_scores[at] = d_probabilities != nullptr ? d_probabilities[at] : 0;
      }
    });
  }

  ClassLines<T> lines;
  const T* d_loss;
  const T* d_probabilities;
  T* d_scores;
  T* d_label;
};

}  // namespace lode::kernels
