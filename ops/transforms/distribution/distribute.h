// Public API: one program as each rank of a job runs it. See docs/distributed.md.
#pragma once

#include "absl/status/statusor.h"
#include "framework/distributed/job.h"
#include "framework/program/program.h"

namespace lode {

// What `rank` runs on its share of a batch, so that the job does what `program` would with all of
// it. The batch is the ranks' shares end to end. Sparse tables are sharded.
absl::StatusOr<Program> Distribute(const Program& program, Rank rank);

// The startup program for that. It fills only the rank's rows of a sharded variable, with the
// values that `startup` would give them, and takes the other variables from rank 0.
absl::StatusOr<Program> DistributeStartup(Program startup, const Program& program, Rank rank);

}  // namespace lode
