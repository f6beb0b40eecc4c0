#include "framework/distributed/job.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <memory>

#include "absl/strings/numbers.h"
#include "framework/base/status.h"
#include "framework/distributed/communicator.h"
#include "framework/distributed/mpi.h"

namespace lode {
namespace {

std::atomic<Communicator*> joined_job = nullptr;

// Leaving waits for the other ranks, which may be waiting for this one in the middle of a step. So
// a rank that fails just exits, and mpirun ends the rest. A forked child is no rank at all.
void FinalizeAtExit(Mpi& loaded) {
  static const pid_t rank_process = getpid();
  static Mpi& mpi = loaded;
  on_exit(
      [](int status, void*) {
        if (status != 0 || getpid() != rank_process || mpi.finalized()) return;
        if (const Communicator* job = joined_job) job->AwaitBuckets();
        mpi.Finalize();
      },
      nullptr);
}

// An MPI takes each process that a launcher which it does not know has started for a job of its
// own.
absl::Status CheckNotAloneByMistake(Rank rank) {
  if (rank.count > 1 || std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr) return absl::OkStatus();
  for (const char* name :
       {"PMI_SIZE", "MV2_COMM_WORLD_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_NUM_TASKS"}) {
    const char* text = std::getenv(name);
    int started = 0;
    LODE_REQUIRE(
        text == nullptr || !absl::SimpleAtoi(text, &started) || started <= 1, name,
        " says that this is one of ", started,
        " processes, but MPI finds no others; start them with the mpirun of Open MPI or of "
        "MPICH, or with srun --mpi=pmix");
  }
  return absl::OkStatus();
}

absl::StatusOr<Rank> StartMpi() {
  LODE_ASSIGN_OR_RETURN(Mpi * mpi, Mpi::Load());
  LODE_REQUIRE(!mpi->finalized(),
               "MPI has been finalized in this process; join the job before that");
  // An application that has started MPI itself also ends it.
  if (!mpi->initialized()) {
    mpi->Initialize();
    FinalizeAtExit(*mpi);
  }
  auto job = std::make_unique<Communicator>(*mpi);
  LODE_RETURN_IF_ERROR(CheckNotAloneByMistake(job->rank()));
  joined_job = job.release();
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
