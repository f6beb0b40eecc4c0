// The loss of linear_chain_crf and its gradients: sums over all the paths through the tags.
#pragma once

#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {

// The form of these two is that of cuda::DescribeFault.
absl::Status LabelOutsideTags(int64_t label, int64_t row, int64_t tags);
absl::Status PathOutsideTags(int64_t tag, int64_t row, int64_t tags);

// Checks the lengths, and that each step's value in `ids` is a tag.
absl::Status CheckTags(const Operand& ids, const Sequences& sequences, int64_t tags,
                       absl::Status (*describe)(int64_t, int64_t, int64_t));

// Works in double. A step costs one exponential and one logarithm for each tag, not for each pair
// of them, except where the scores are so far apart that this would underflow.
class TagPaths {
 public:
  // Laid out as the inputs are.
  struct Gradients {
    double* emission;
    double* transition;
  };

  // The labels must have been checked.
  TagPaths(const Operand& emission, const Operand& transition, const Operand& label,
           Scratch& scratch);

  // The negative log-likelihood of the sequence in rows [first, first + steps).
  double Loss(int64_t first, int64_t steps);
  // Adds `weight` times its gradients.
  void AddGradients(int64_t first, int64_t steps, double weight, const Gradients& sums);

 private:
  // The paths into one tag weigh `total` times exp(`shift`).
  struct Arrival {
    double total;
    double shift;
  };

  // The index into Transition of a move. The tag `tags_` stands for the end.
  int64_t Move(int64_t from, int64_t to) const {
    return to == tags_ ? tags_ + from : (from + 2) * tags_ + to;
  }
  int64_t LabelledMove(int64_t row, bool is_last) const {
    return Move(label_.IndexAt(row), is_last ? tags_ : label_.IndexAt(row + 1));
  }

  // Moves on from a row whose scores are known.
  void Leave(int64_t row);
  // Also puts in `shares_` the part of `total` that comes from each tag.
  Arrival Arrive(int64_t to);
  double LogOfArrival(int64_t to);

  int64_t tags_;
  const Operand& label_;
  const double* emission_;
  const double* transition_;
  double* shifts_;   // For each tag and the end: the best move to it.
  double* factors_;  // [to, from]: exp(move - shift).
  double* scores_;   // [rows, tags]: the log of the sum of exponentials over the paths to there.

  const double* leaving_ = nullptr;  // A row of `scores_`,
  double best_ = 0;                  // its largest,
  double* odds_;                     // and exp(score - best).
  double* shares_;
  double* visits_;  // Two rows, for AddGradients.
};

}  // namespace lode::kernels
