#include "tools/cli/train/batches.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "framework/base/status.h"
#include "framework/data/text_ids.h"
#include "framework/distributed/empty_share.h"
#include "tools/cli/input.h"
#include "tools/cli/train/examples.h"
#include "tools/cli/train/joiner.h"
#include "tools/cli/train/signals.h"

namespace lode::cli {
namespace {

class RequestBatches : public Batches {
 public:
  RequestBatches(Examples examples, const std::vector<VarDesc>& feeds, const data::Batching& how,
                 Team team)
      : examples_(std::move(examples)), feeds_(feeds), how_(how), team_(team) {}

  std::optional<int64_t> size() const override { return examples_.size(); }

  void Seek(int64_t epoch, int64_t taken) override {
    order_ = data::ShuffledOrder(examples_.size(), how_.seed, epoch);
    if (!how_.shuffle) std::iota(order_.begin(), order_.end(), 0);
    next_ = taken;
  }

  absl::StatusOr<Batch> Next() override {
    last_ = absl::MakeConstSpan(order_).subspan(next_, how_.size);
    next_ += last_.size();
    Batch batch = {.examples = std::ssize(last_), .ends_epoch = next_ == order_.size()};
    const auto [begin, end] = team_.ShareOf(batch.examples);
    // With no example of its own, a rank learns the settings and the sizes of a row from another's.
    const auto own = begin < end ? last_.subspan(begin, end - begin) : last_.first(1);
    LODE_ASSIGN_OR_RETURN(batch.feeds, examples_.Batch(own, feeds_));
    for (const VarDesc& feed : feeds_) {
      if (begin < end || feed.shape.known()) continue;
      Tensor& value = batch.feeds[feed.name];
      value = internal::NoSequences(value, value.lod().levels());
    }
    return batch;
  }

  std::string Where(int64_t begin, int64_t end) const override {
    return examples_.Where(last_.subspan(begin, end - begin));
  }

  absl::StatusOr<TensorMap> Example(const Batch& /*batch*/, int64_t index) override {
    return examples_.Batch({last_[index]}, feeds_);
  }

 private:
  Examples examples_;
  const std::vector<VarDesc>& feeds_;
  data::Batching how_;
  Team team_;
  std::vector<int64_t> order_;
  size_t next_ = 0;
  absl::Span<const int64_t> last_;
};

class RowBatches : public Batches {
 public:
  explicit RowBatches(std::shared_ptr<const data::Dataset> dataset)
      : dataset_(std::move(dataset)) {}

  std::optional<int64_t> size() const override { return dataset_->size(); }
  std::string fingerprint() const override { return size() ? "" : dataset_->Fingerprint(); }

  void Seek(int64_t epoch, int64_t taken) override {
    pass_.emplace(dataset_, epoch, taken);
    from_start_ = taken == 0;
  }

  absl::StatusOr<Batch> Next() override {
    std::optional<data::Batch> next = pass_->Next(StopSignalled);
    LODE_REQUIRE(next || !from_start_, dataset_->Where({}), " has no examples");
    if (!next) return Batch();
    LODE_RETURN_IF_ERROR(next->feeds.status());
    rows_ = std::move(next->rows);
    return Batch{*std::move(next->feeds), std::ssize(rows_), next->is_last};
  }

  std::string Where(int64_t begin, int64_t end) const override {
    return dataset_->Where(absl::MakeConstSpan(rows_).subspan(begin, end - begin));
  }

  absl::StatusOr<TensorMap> Example(const Batch& batch, int64_t index) override {
    TensorMap feeds;
    for (const auto& [name, value] : batch.feeds) {
      LODE_ASSIGN_OR_RETURN(feeds[name], ExampleOf(value, index));
    }
    return feeds;
  }

 private:
  std::shared_ptr<const data::Dataset> dataset_;
  std::optional<data::Pass> pass_;
  bool from_start_ = true;
  std::vector<data::RowPlace> rows_;
};

}  // namespace

std::string Batches::HashOfFirstExample(const Batch& batch) {
  const auto has_example = [](const auto& feed) { return feed.second.numel() > 0; };
  if (std::ranges::none_of(batch.feeds, has_example)) return "";
  const absl::StatusOr<TensorMap> example = Example(batch, 0);
  if (!example.ok()) return "";
  uint64_t hash = 0;
  for (const auto& [name, value] : *example) {
    hash += HashId(name + std::string(static_cast<const char*>(value.data()), value.byte_size()));
  }
  return Cat(hash);
}

absl::StatusOr<std::unique_ptr<Batches>> Batches::Open(const std::vector<std::string>& paths,
                                                       const Flags& flags, const Program& program,
                                                       const Plan& plan, Team team,
                                                       bool for_training) {
  const TrainFlags& train = flags.train;
  const bool is_one_pass = for_training && (train.epochs ? *train.epochs <= 1 : !train.steps);
  const data::Batching how = {.size = train.batch,
                              .shuffle = for_training && !train.no_shuffle,
                              .seed = train.seed,
                              .shuffle_buffer = train.shuffle_buffer,
                              .share = team.rank().index,
                              .shares = team.rank().count,
                              .pin_memory = plan.uses_gpu(),
                              .rereads_pipes = !is_one_pass};
  LODE_ASSIGN_OR_RETURN(const Input input, OpenInput(paths, flags, program, plan.feeds(), how));
  if (input.dataset == nullptr) {
    LODE_ASSIGN_OR_RETURN(
        Examples examples,
        Examples::Open(paths[0], program, flags.max_request_size, input.pipe.get()));
    return std::make_unique<RequestBatches>(std::move(examples), plan.feeds(), how, team);
  }
  LODE_REQUIRE(input.dataset->size() != 0, input.dataset->Where({}), " has no examples");
  auto batches = std::make_unique<RowBatches>(input.dataset);
  if (!for_training) {  // So that a wrong header shows now, and not after an epoch.
    batches->Seek(0, 0);
    LODE_RETURN_IF_ERROR(team.Agree(batches->Next().status()));
  }
  return batches;
}

}  // namespace lode::cli
