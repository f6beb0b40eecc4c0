// The processes that share each batch: one, or with --distributed the ranks of a job.
#pragma once

#include <vector>

#include <utility>
#include "framework/distributed/communicator.h"
#include "framework/tensor/tensor.h"

namespace lode::cli {

class Team {
 public:
  static absl::StatusOr<Team> Join();

  Rank rank() const { return job_ != nullptr ? job_->rank() : Rank(); }
  bool alone() const { return rank().count == 1; }
  bool leads() const { return rank().index == 0; }

  // Where this rank's examples begin and end in a batch. Shares differ by at most one example, and
  // may be empty.
  std::pair<int64_t, int64_t> ShareOf(int64_t examples) const;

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
