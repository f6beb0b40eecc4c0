#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "ops/control/args.h"
#include "ops/control/kernels/array.h"
#include "ops/sequence/kernels/sequences.h"
#include "ops/sequence/kernels/steps.h"

namespace lode::kernels {
namespace {

using Steps = std::vector<Tensor>;

absl::Status CheckBeamSteps(const Steps& ids, const Steps& scores) {
  LODE_REQUIRE(ids.size() == scores.size(), "there are ", ids.size(), " steps of ids, but ",
               scores.size(), " of scores");
  for (size_t t = 0; t < ids.size(); ++t) {
    const LoD& lod = ids[t].lod();
    LODE_REQUIRE(
        lod.levels() == 2 && ids[t].dtype() == DType::kInt64 && ids[t].numel() == lod[1].back() &&
            scores[t].dtype() == scores[0].dtype() && scores[t].numel() == ids[t].numel() &&
            (t == 0 ||
             (lod[0].size() == ids[0].lod()[0].size() && lod.sequences() == ids[t - 1].numel())),
        "step ", t, " has the ids ", ids[t], " and the scores ", scores[t],
        ", but must have what beam_search makes of the step before, with two LoD levels");
  }
  return absl::OkStatus();
}

template <class T>
absl::Status Backtrace(const BeamSearchDecodeArgs& op, const Steps& ids, const Steps& scores,
                       Control& control) {
  std::vector<int64_t> words;
  std::vector<T> word_scores;
  LoD::Levels offsets = {{0}, {0}};
  for (int64_t source = 0; source + 1 < std::ssize(ids[0].lod()[0]); ++source) {
    // A source has no rows once it has dropped out of the search.
    int64_t last = std::ssize(ids) - 1;
    while (last > 0 && Entries{ids[last].lod()}.RowsOf(source).count == 0) --last;
    const auto [first, count] = Entries{ids[last].lod()}.RowsOf(source);
    std::vector<int64_t> ends(count);
    std::iota(ends.begin(), ends.end(), first);
    const absl::Span<const T> totals = scores[last].values<T>();
    std::stable_sort(ends.begin(), ends.end(), [&](int64_t a, int64_t b) {
      return totals[a] > totals[b] || (!std::isnan(totals[a]) && std::isnan(totals[b]));
    });
    for (int64_t row : ends) {
      const int64_t start = std::ssize(words);
      for (int64_t t = last; t >= 0; --t) {
        const int64_t id = ids[t].values<int64_t>()[row];
        // A sentence that has ended repeats the end while others go on.
        if (t == last || id != op.attrs.end_id) {
          words.push_back(id);
          word_scores.push_back(scores[t].values<T>()[row]);
        }
        row = SequenceHolding(row, ids[t].lod()[1].data(), ids[t].lod().sequences());
      }
      std::reverse(words.begin() + start, words.end());
      std::reverse(word_scores.begin() + start, word_scores.end());
      offsets[1].push_back(std::ssize(words));
    }
    offsets[0].push_back(offsets[0].back() + count);
  }
  LODE_ASSIGN_OR_RETURN(const LoD lod, LoD::FromOffsets(std::move(offsets)));
  const auto give = [&]<class U>(Operand& out, const std::vector<U>& values) {
    LODE_ASSIGN_OR_RETURN(Tensor tensor, Tensor::FromValues<U>({std::ssize(values)}, values));
    LODE_RETURN_IF_ERROR(tensor.SetLoD(lod));
    control.Give(out, tensor);
    return absl::OkStatus();
  };
  LODE_RETURN_IF_ERROR(give(op.sentence_ids, words));
  return give(op.sentence_scores, word_scores);
}

}  // namespace

absl::Status Infer(const BeamSearchDecodeArgs& op) {
  op.sentence_ids.dtype = DType::kInt64;
  op.sentence_ids.shape = {kUnknown};
  op.sentence_ids.lod = LoD::Unknown(2);
  op.sentence_scores.ShapeLike(op.sentence_ids);
  return absl::OkStatus();
}

absl::Status RunControl(const BeamSearchDecodeArgs& op, Control& control) {
  LODE_ASSIGN_OR_RETURN(const Steps ids, ReadElements(op.ids, control));
  LODE_ASSIGN_OR_RETURN(const Steps scores, ReadElements(op.scores, control));
  LODE_RETURN_IF_ERROR(CheckBeamSteps(ids, scores));
  return VisitFloat(scores[0].dtype(),
                    [&]<class T>(T) { return Backtrace<T>(op, ids, scores, control); });
}

}  // namespace lode::kernels
