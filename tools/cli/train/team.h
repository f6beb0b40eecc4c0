// The processes that share each batch: one, or with --distributed the ranks of a job.
#pragma once

#include <vector>

#include "framework/distributed/communicator.h"
#include "tools/cli/train/examples.h"

namespace lode::cli {

class Team {
 public:
  static absl::StatusOr<Team> Join();

  Rank rank() const { return job_ != nullptr ? job_->rank() : Rank(); }
  bool alone() const { return rank().count == 1; }
  bool leads() const { return rank().index == 0; }

  // Shares differ by at most one example, and may be empty.
  absl::Span<const int64_t> ShareOf(absl::Span<const int64_t> batch) const;
  absl::StatusOr<TensorMap> OwnFeeds(Examples& examples, absl::Span<const int64_t> batch,
                                     const std::vector<VarDesc>& feeds) const;

  // Every rank calls these, and gets the same answer.
  struct Wishes {
    bool stop = false;
    bool save = false;
  };
  Wishes OfAny(Wishes own) const;
  absl::Status Agree(const absl::Status& own) const;
  // Of the elements of each tensor, over the ranks.
  absl::StatusOr<std::vector<double>> Means(const std::vector<Tensor>& own) const;

 private:
  Communicator* job_ = nullptr;
};

}  // namespace lode::cli
