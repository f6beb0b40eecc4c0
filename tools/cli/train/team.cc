#include "tools/cli/train/team.h"

#include "framework/base/status.h"
#include "framework/op/convert.h"

namespace lode::cli {

absl::StatusOr<Team> Team::Join() {
  LODE_RETURN_IF_ERROR(JoinJob().status());
  Team team;
  LODE_ASSIGN_OR_RETURN(team.job_, Communicator::Get());
  return team;
}

std::pair<int64_t, int64_t> Team::ShareOf(int64_t examples) const {
  return {examples * rank().index / rank().count, examples * (rank().index + 1) / rank().count};
}

Team::Wishes Team::OfAny(Wishes own) const {
  if (alone()) return own;
  int64_t counts[] = {own.stop, own.save};
  if (!job_->AllReduce(counts, std::ssize(counts), DType::kInt64).ok()) return {};
  return {.stop = counts[0] > 0, .save = counts[1] > 0};
}

absl::Status Team::Agree(const absl::Status& own) const { return alone() ? own : job_->Agree(own); }

absl::StatusOr<std::vector<double>> Team::Means(const std::vector<Tensor>& own) const {
  const size_t count = own.size();
  std::vector<double> sums(2 * count);  // And then how many elements each is of.
  for (size_t i = 0; i < count; ++i) {
    Operand values;
    values.View(own[i]);
    for (int64_t k = 0; k < own[i].numel(); ++k) sums[i] += ElementAs<double>(values, k);
    sums[count + i] = static_cast<double>(own[i].numel());
  }
  if (!alone())
    LODE_RETURN_IF_ERROR(job_->AllReduce(sums.data(), std::ssize(sums), DType::kFloat64));
  for (size_t i = 0; i < count; ++i) sums[i] /= sums[count + i];
  sums.resize(count);
  return sums;
}

}  // namespace lode::cli
