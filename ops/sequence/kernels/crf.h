// Viterbi decoding, shared by the CPU and CUDA kernels. The forward pass keeps only scores, which
// vectorises well; the way back works out again the few choices that lie on the best path.
#pragma once

#include "ops/sequence/args.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {

template <class T>
struct Viterbi {
  static Viterbi Of(const CrfDecodingArgs& op, Side side) {
    const int64_t tags = op.emission.shape.back();
    const T* transition = op.transition.as<T>();
    const Sequences sequences = Sequences::Of(op.emission, op.length, side);
    return {.sequences = sequences,
            .tags = tags,
            .emissions = op.emission.as<T>(),
            .starts = transition,
            .ends = transition + tags,
            .transitions = transition + 2 * tags,
            .scores = op.scratch.Take<T>(op.emission.numel()),
            .labels = op.label != nullptr ? op.label->as<int64_t>() : nullptr,
            .path_rows = sequences,
            .path = op.viterbi_path.as<int64_t>()};
  }

  static Viterbi Of(const ViterbiDecodeArgs& op, const Operand& lengths) {
    const int64_t tags = op.input.shape.back();
    const T* transitions = op.transition.as<T>();
    const bool has_ends = op.attrs.include_bos_eos_tag;
    return {.sequences = Sequences::Of(op.input, &lengths),
            .tags = tags,
            .emissions = op.input.as<T>(),
            .starts = has_ends ? transitions + (tags - 1) * tags : nullptr,
            .ends = has_ends ? transitions + (tags - 2) * tags : nullptr,
            .transitions = transitions,
            .scores = op.scratch.Take<T>(op.input.numel()),
            .path_rows = Sequences::Of(op.path, &lengths),
            .path = op.path.as<int64_t>(),
            .best_scores = op.scores.as<T>()};
  }

  struct Choice {
    int64_t tag;
    T score;
  };

  // The first tag with the highest score at `row` plus moves[tag * stride].
  LODE_HOST_DEVICE Choice Best(int64_t row, const T* moves, int64_t stride) const {
    Choice best = {};
    for (int64_t tag = 0; tag < tags; ++tag) {
      const T score = scores[row * tags + tag] + (moves != nullptr ? moves[tag * stride] : 0);
      if (tag == 0 || score > best.score) best = {tag, score};
    }
    return best;
  }

  // Scores the best path to one tag. All of the step before must have been scored.
  LODE_HOST_DEVICE void Score(int64_t s, int64_t step, int64_t tag) const {
    const int64_t row = sequences.Row(s, step);
    const T start = starts != nullptr ? starts[tag] : 0;
    const T before = step == 0 ? start : Best(row - 1, transitions + tag, tags).score;
    scores[row * tags + tag] = before + emissions[row * tags + tag];
  }

  // Writes the results of a sequence that has been scored.
  LODE_HOST_DEVICE void TraceBack(int64_t s) const {
    const int64_t length = sequences.Length(s);
    for (int64_t step = length; step < path_rows.steps; ++step) path[path_rows.Row(s, step)] = 0;
    Choice choice = length > 0 ? Best(sequences.Row(s, length - 1), ends, 1) : Choice{};
    if (best_scores != nullptr) best_scores[s] = choice.score;
    for (int64_t step = length - 1; step >= 0; --step) {
      const int64_t row = path_rows.Row(s, step);
      path[row] = labels != nullptr ? labels[row] == choice.tag : choice.tag;
      if (step > 0) choice = Best(sequences.Row(s, step - 1), transitions + choice.tag, tags);
    }
  }

  Sequences sequences;
  int64_t tags;
  const T* emissions;
  const T* starts;  // These two may be null.
  const T* ends;
  const T* transitions;  // [from, to].
  T* scores;             // Working memory, laid out as the emissions are.
  const int64_t* labels = nullptr;
  Sequences path_rows;
  int64_t* path;
  T* best_scores = nullptr;
};

}  // namespace lode::kernels
