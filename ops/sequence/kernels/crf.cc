#include "ops/sequence/kernels/crf.h"

#include <algorithm>

#include "framework/base/parallel.h"
#include "ops/sequence/kernels/crf_paths.h"
#include "ops/simd/arrays/sequence.h"

namespace lode::kernels {
namespace {

// Returns the number of sequences.
absl::StatusOr<int64_t> CheckCrfInputs(const Operand& emission, const Operand& transition,
                                       const Operand* label, const Operand* length) {
  LODE_ASSIGN_OR_RETURN(const int64_t count,
                        CountSequences("Emission", emission, "Length", length));
  LODE_RETURN_IF_ERROR(CheckRank("Emission", emission, length != nullptr ? 3 : 2));
  const int64_t tags = emission.shape.back();
  LODE_REQUIRE(tags != 0, "input Emission has shape ", emission.shape, ", but needs a tag");
  LODE_RETURN_IF_ERROR(CheckShape("Transition", transition, {AddSizes(tags, 2), tags}));
  if (label == nullptr) return count;
  LODE_RETURN_IF_ERROR(
      CheckOneValueEach("Label", *label, RowsWithPadding(emission, length), "step"));
  return count;
}

template <class T>
absl::Status DecodePlainly(const Viterbi<T>& viterbi) {
  LODE_RETURN_IF_ERROR(viterbi.sequences.CheckLengths());
  for (int64_t s = 0; s < viterbi.sequences.count; ++s) {
    for (int64_t step = 0; step < viterbi.sequences.Length(s); ++step) {
      for (int64_t tag = 0; tag < viterbi.tags; ++tag) viterbi.Score(s, step, tag);
    }
    viterbi.TraceBack(s);
  }
  return absl::OkStatus();
}

absl::Status DecodeWithVectors(const Viterbi<float>& viterbi, int64_t emissions) {
  const Sequences& sequences = viterbi.sequences;
  LODE_RETURN_IF_ERROR(sequences.CheckLengths());
  const int64_t cost = emissions / std::max<int64_t>(sequences.count, 1) * viterbi.tags;
  ParallelRanges(sequences.count, cost, [&](int64_t begin, int64_t end) {
    for (int64_t s = begin; s < end; ++s) {
      const int64_t first = sequences.Row(s, 0) * viterbi.tags;
      simd::ScoreBestPaths({viterbi.tags, viterbi.starts, viterbi.transitions},
                           viterbi.emissions + first, sequences.Length(s), viterbi.scores + first);
      viterbi.TraceBack(s);
    }
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(const CrfDecodingArgs& op) {
  LODE_RETURN_IF_ERROR(CheckCrfInputs(op.emission, op.transition, op.label, op.length).status());
  op.viterbi_path.dtype = DType::kInt64;
  op.viterbi_path.shape = {op.emission.rows(), op.length != nullptr ? op.emission.shape[1] : 1};
  op.viterbi_path.lod = op.emission.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const CrfDecodingArgs& op) {
  return VisitFloat(op.emission.dtype,
                    [&]<class T>(T) { return DecodePlainly(Viterbi<T>::Of(op, Side::kHost)); });
}

absl::Status RunTuned(const CrfDecodingArgs& op) {
  return DecodeWithVectors(Viterbi<float>::Of(op, Side::kHost), op.emission.numel());
}

absl::Status Infer(const ViterbiDecodeArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("Input", op.input, 3));
  LODE_RETURN_IF_ERROR(CheckOneValueEach("Length", op.length, op.input.rows()));
  const int64_t tags = op.input.shape[2];
  const int least = op.attrs.include_bos_eos_tag ? 2 : 1;
  LODE_REQUIRE(!Known(tags) || tags >= least, "input Input has ", tags, " tags, but needs ", least);
  LODE_RETURN_IF_ERROR(CheckShape("Transition", op.transition, {tags, tags}));
  int64_t longest = kUnknown;
  if (op.length.data != nullptr && op.input.shape.known()) {
    const Sequences sequences = Sequences::Of(op.input, &op.length);
    LODE_RETURN_IF_ERROR(sequences.CheckLengths());
    longest = 0;
    for (int64_t s = 0; s < sequences.count; ++s) longest = std::max(longest, sequences.Length(s));
  }
  op.scores.shape = {op.input.rows()};
  op.path.dtype = DType::kInt64;
  op.path.shape = {op.input.rows(), longest};
  return absl::OkStatus();
}

absl::Status RunCpu(const ViterbiDecodeArgs& op) {
  return VisitFloat(op.input.dtype,
                    [&]<class T>(T) { return DecodePlainly(Viterbi<T>::Of(op, op.length)); });
}

absl::Status RunTuned(const ViterbiDecodeArgs& op) {
  return DecodeWithVectors(Viterbi<float>::Of(op, op.length), op.input.numel());
}

absl::Status Infer(const LinearChainCrfArgs& op) {
  LODE_ASSIGN_OR_RETURN(const int64_t count,
                        CheckCrfInputs(op.emission, op.transition, &op.label, op.length));
  op.log_likelihood.shape = {count, 1};
  return absl::OkStatus();
}

absl::Status RunCpu(const LinearChainCrfArgs& op) {
  const Sequences sequences = Sequences::Of(op.emission, op.length);
  LODE_RETURN_IF_ERROR(CheckTags(op.label, sequences, op.emission.shape.back(), LabelOutsideTags));
  TagPaths paths(op.emission, op.transition, op.label, op.scratch);
  VisitFloat(op.emission.dtype, [&]<class T>(T) {
    for (int64_t s = 0; s < sequences.count; ++s) {
      op.log_likelihood.as<T>()[s] =
          static_cast<T>(paths.Loss(sequences.Row(s, 0), sequences.Length(s)));
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
