#include "framework/distributed/job.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "framework/base/status.h"
#include "framework/distributed/communicator.h"
#include "framework/distributed/open_mpi.h"

namespace lode {
namespace {

std::atomic<Communicator*> joined_job = nullptr;

// Leaving waits for the other ranks, which may be waiting for this one in the middle of a step. So
// a rank that fails just exits, and mpirun ends the rest. A forked child is no rank at all.
void LeaveAtExit() {
  static const pid_t rank_process = getpid();
  on_exit(
      [](int status, void*) {
        if (status == 0 && getpid() == rank_process) joined_job.load()->Leave();
      },
      nullptr);
}

absl::StatusOr<Rank> StartMpi() {
  static const auto& mpi = *new absl::StatusOr<OpenMpi>(OpenMpi::Load());
  LODE_RETURN_IF_ERROR(mpi.status());
  int provided = 0;
  mpi->init_thread(nullptr, nullptr, OpenMpi::kThreadSerialized, &provided);
  LODE_REQUIRE(provided >= OpenMpi::kThreadSerialized,
               "this Open MPI was built without threads; install one that has them");
  joined_job = new Communicator(*mpi);
  LeaveAtExit();
  return joined_job.load()->rank();
}

}  // namespace

absl::StatusOr<Rank> JoinJob() {
  static const auto& rank = *new absl::StatusOr<Rank>(StartMpi());
  return rank;
}

absl::StatusOr<Communicator*> Communicator::Get() {
  if (Communicator* job = joined_job.load()) return job;
  return Error(absl::StatusCode::kFailedPrecondition,
               "this process is not part of a job; call JoinJob first");
}

}  // namespace lode
