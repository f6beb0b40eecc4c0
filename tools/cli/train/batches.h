// The batches that `lode train` takes from its input, of whichever kind that is.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/plan.h"
#include "tools/cli/commands.h"
#include "tools/cli/train/team.h"

namespace lode::cli {

struct Batch {
  TensorMap feeds;       // Of this rank's share.
  int64_t examples = 0;  // Of all the ranks. None if the epoch has no more.
  bool ends_epoch = false;
};

class Batches {
 public:
  // `program` and `plan` must outlive the result.
  static absl::StatusOr<std::unique_ptr<Batches>> Open(const std::vector<std::string>& paths,
                                                       const Flags& flags, const Program& program,
                                                       const Plan& plan, Team team,
                                                       bool for_training);
  Batches() = default;
  virtual ~Batches() = default;
  Batches(const Batches&) = delete;
  Batches& operator=(const Batches&) = delete;

  // The examples of an epoch, unless only reading them to the end tells.
  virtual std::optional<int64_t> size() const = 0;
  // In that case, what their order depends on beside the seed.
  virtual std::string fingerprint() const { return ""; }

  // Goes to an epoch, counted from 0, and passes over the examples that were `taken` of it.
  virtual void Seek(int64_t epoch, int64_t taken) = 0;
  // Fails as Cancelled if a signal comes while it waits for a pipe.
  virtual absl::StatusOr<Batch> Next() = 0;

  // These describe the last batch's examples, which count from 0.
  // Such as "train.jsonl, lines 3, 8, 12".
  virtual std::string Where(int64_t begin, int64_t end) const = 0;
  // Beyond the first, only in a process that has the whole batch.
  virtual absl::StatusOr<TensorMap> Example(const Batch& batch, int64_t index) = 0;
  // A hash of the values of the first in this rank's share. Empty if there is none.
  std::string HashOfFirstExample(const Batch& batch);
};

}  // namespace lode::cli
