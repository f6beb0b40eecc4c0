// Public API: the processes that `mpirun` has started to train one program together.
#pragma once

#include "absl/status/statusor.h"

namespace lode {

// One process of a job. It keeps the rows of a sharded table for which `row % count == index`.
struct Rank {
  int index = 0;
  int count = 1;

  friend bool operator==(const Rank&, const Rank&) = default;
};

// Loads MPI, on the first call, and meets the other ranks. Without `mpirun` the job has one.
// MPI may already have been initialised, and is then left for the application to finalise.
// A rank that later exits with a status other than 0 ends the whole job.
absl::StatusOr<Rank> JoinJob();

}  // namespace lode
