#include "ops/sequence/args.h"
#include "ops/sequence/kernels/crf_paths.h"
#include "ops/sequence/kernels/plain_or_tuned.h"

namespace lode::kernels {

absl::Status RunCpu(const LinearChainCrfBackwardArgs& op) {
  const Sequences sequences = Sequences::Of(op.emission, op.length);
  LODE_RETURN_IF_ERROR(CheckTags(op.label, sequences, op.emission.shape.back(), LabelOutsideTags));
  TagPaths paths(op.emission, op.transition, op.label, op.scratch);
  const TagPaths::Gradients sums = {TakeZeros<double>(op.emission.numel(), op.scratch),
                                    TakeZeros<double>(op.transition.numel(), op.scratch)};
  VisitFloat(op.emission.dtype, [&]<class T>(T) {
    for (int64_t s = 0; s < sequences.count; ++s) {
      paths.AddGradients(sequences.Row(s, 0), sequences.Length(s), op.d_log_likelihood.as<T>()[s],
                         sums);
    }
    const auto give = [](const double* values, Operand* gradient) {
      if (gradient != nullptr) std::copy_n(values, gradient->numel(), gradient->as<T>());
    };
    give(sums.emission, op.d_emission);
    give(sums.transition, op.d_transition);
  });
  return absl::OkStatus();
}

// The best score is the sum of those along the best path.
absl::Status RunCpu(const ViterbiDecodeBackwardArgs& op) {
  const Sequences sequences = Sequences::Of(op.input, &op.length);
  const Sequences path = Sequences::Of(op.path, &op.length);
  const int64_t tags = op.input.shape.back();
  LODE_RETURN_IF_ERROR(CheckTags(op.path, path, tags, PathOutsideTags));
  VisitFloat(op.input.dtype, [&]<class T>(T) {
    T* d_input = ClearedGradient<T>(op.input, op.d_input, op.scratch);
    T* d_transition = ClearedGradient<T>(op.transition, op.d_transition, op.scratch);
    for (int64_t s = 0; s < sequences.count; ++s) {
      const T gradient = op.d_scores.as<T>()[s];
      const int64_t length = sequences.Length(s);
      int64_t from = tags - 1;  // The row of the starts, if there is one.
      for (int64_t step = 0; step < length; ++step) {
        const int64_t tag = op.path.IndexAt(path.Row(s, step));
        d_input[sequences.Row(s, step) * tags + tag] = gradient;
        if (step > 0 || op.attrs.include_bos_eos_tag) d_transition[from * tags + tag] += gradient;
        from = tag;
      }
      if (length > 0 && op.attrs.include_bos_eos_tag) {
        d_transition[(tags - 2) * tags + from] += gradient;
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
