#include "tools/cli/train/team.h"

#include "framework/base/status.h"
#include "framework/distributed/empty_share.h"
#include "framework/op/convert.h"

namespace lode::cli {

absl::StatusOr<Team> Team::Join() {
  LODE_RETURN_IF_ERROR(JoinJob().status());
  Team team;
  LODE_ASSIGN_OR_RETURN(team.job_, Communicator::Get());
  return team;
}

absl::Span<const int64_t> Team::ShareOf(absl::Span<const int64_t> batch) const {
  const auto start = [&](size_t index) { return batch.size() * index / rank().count; };
  return batch.subspan(start(rank().index), start(rank().index + 1) - start(rank().index));
}

absl::StatusOr<TensorMap> Team::OwnFeeds(Examples& examples, absl::Span<const int64_t> batch,
                                         const std::vector<VarDesc>& feeds) const {
  if (!ShareOf(batch).empty()) return examples.Batch(ShareOf(batch), feeds);
  // Another rank's example gives the settings, and the sizes of a row.
  LODE_ASSIGN_OR_RETURN(TensorMap values, examples.Batch(batch.first(1), feeds));
  for (const VarDesc& feed : feeds) {
    if (feed.shape.known()) continue;
    Tensor& value = values[feed.name];
    value = internal::NoSequences(value, value.lod().levels());
  }
  return values;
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
