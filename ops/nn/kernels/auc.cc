// With `slide_steps`, each state is a histogram for each kept batch, then their sum, and last the
// number of batches so far. Without, it starts with the one histogram.
#include <algorithm>
#include <cstdint>

#include "framework/op/convert.h"
#include "ops/nn/args.h"

namespace lode::kernels {
namespace {

double AreaUnderRoc(const int64_t* positives, const int64_t* negatives, int64_t bins) {
  double area = 0;
  double above = 0;
  double all_negatives = 0;
  for (int64_t bin = bins - 1; bin >= 0; --bin) {
    const auto tied = static_cast<double>(positives[bin]);
    area += static_cast<double>(negatives[bin]) * (above + tied / 2);
    above += tied;
    all_negatives += static_cast<double>(negatives[bin]);
  }
  return above > 0 && all_negatives > 0 ? area / above / all_negatives : 0;
}

// Takes the oldest batch out of the sum, and gives its histogram, emptied for the new one. The
// counts are unsigned so that a damaged state cannot overflow them.
uint64_t* ReplaceOldestBatch(uint64_t* state, int64_t bins, int64_t batches) {
  uint64_t* sum = state + batches * bins;
  uint64_t* oldest = state + sum[bins]++ % batches * bins;
  for (int64_t bin = 0; bin < bins; ++bin) sum[bin] -= oldest[bin];
  std::fill_n(oldest, bins, 0);
  return oldest;
}

}  // namespace

absl::Status Infer(const AucArgs& op) {
  const int64_t thresholds = op.attrs.num_thresholds;
  const int64_t batches = op.attrs.slide_steps;
  LODE_REQUIRE(thresholds > 0 && thresholds <= INT32_MAX && batches >= 0 && batches <= INT32_MAX,
               "num_thresholds is ", thresholds, " and slide_steps ", batches,
               ", but they must count from 1 and from 0");
  LODE_RETURN_IF_ERROR(CheckRank("Predict", op.predict, 2));
  LODE_REQUIRE(op.predict.shape[1] != 0 && op.predict.shape[1] <= 2, "Predict has shape ",
               op.predict.shape, ", but must have a column for the positive class, or for both");
  const int64_t rows = op.predict.rows();
  LODE_RETURN_IF_ERROR(
      CheckShape("Label", op.label, op.label.rank() == 1 ? Shape{rows} : Shape{rows, 1}));
  const int64_t needed = (batches + 1) * (thresholds + 1) + (batches > 0);
  for (const Operand* state : {&op.stat_pos, &op.stat_neg}) {
    LODE_REQUIRE(!state->shape.known() || state->numel() >= needed, "a state has shape ",
                 state->shape, ", but needs room for ", needed, " counts");
  }
  LODE_REQUIRE(op.ins_tag_weight == nullptr || !op.ins_tag_weight->shape.known() ||
                   op.ins_tag_weight->numel() > 0,
               "InsTagWeight is empty, but must start with the batch's weight");
  op.area.dtype = DType::kFloat64;
  op.area.shape = {};
  op.stat_pos_out.dtype = op.stat_neg_out.dtype = DType::kInt64;
  op.stat_pos_out.shape = op.stat_pos.shape;
  op.stat_neg_out.shape = op.stat_neg.shape;
  return absl::OkStatus();
}

absl::Status RunCpu(const AucArgs& op) {
  const int64_t bins = op.attrs.num_thresholds + 1;
  const int64_t batches = op.attrs.slide_steps;
  std::copy_n(op.stat_pos.as<int64_t>(), op.stat_pos.numel(), op.stat_pos_out.as<int64_t>());
  std::copy_n(op.stat_neg.as<int64_t>(), op.stat_neg.numel(), op.stat_neg_out.as<int64_t>());
  if (op.ins_tag_weight == nullptr || ElementAs<double>(*op.ins_tag_weight, 0) != 0) {
    uint64_t* states[] = {op.stat_neg_out.as<uint64_t>(), op.stat_pos_out.as<uint64_t>()};
    uint64_t* newest[2] = {};
    for (int i = 0; i < 2 && batches > 0; ++i)
      newest[i] = ReplaceOldestBatch(states[i], bins, batches);
    const int64_t width = op.predict.shape[1];
    for (int64_t row = 0; row < op.predict.rows(); ++row) {
      const auto score = ElementAs<double>(op.predict, row * width + width - 1);
      LODE_REQUIRE(score >= 0 && score <= 1, "Predict is ", score, " at row ", row,
                   ", but must be a probability, from 0 to 1");
      const int64_t label = op.label.IndexAt(row);
      if (label < 0) continue;
      // In the scores' own precision, which decides the bin at its very edge.
      const double scaled = op.predict.dtype == DType::kFloat32
                                ? static_cast<float>(score) * static_cast<float>(bins - 1)
                                : score * static_cast<double>(bins - 1);
      const int64_t bin = std::min(static_cast<int64_t>(scaled), bins - 1);
      ++states[label > 0][batches * bins + bin];
      if (batches > 0) ++newest[label > 0][bin];
    }
  }
  *op.area.as<double>() = AreaUnderRoc(op.stat_pos_out.as<int64_t>() + batches * bins,
                                       op.stat_neg_out.as<int64_t>() + batches * bins, bins);
  return absl::OkStatus();
}

}  // namespace lode::kernels
