// The MPI plug-in. It is built once for each implementation that is installed.
#include <mpi.h>

#include "framework/distributed/mpi.h"

namespace lode {
namespace {

class MpiPlugin final : public Mpi {
 public:
  bool initialized() const override { return Ask(MPI_Initialized) != 0; }
  bool finalized() const override { return Ask(MPI_Finalized) != 0; }
  bool AllowsOtherThreads() const override {
    return Ask(MPI_Query_thread) >= MPI_THREAD_SERIALIZED;
  }

  void Initialize() override {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  }
  void Finalize() override { MPI_Finalize(); }

  // A communicator of its own keeps Lode's messages apart from the application's. Nothing here
  // reads what a call returns, so errors must end the job whatever the application has asked for.
  Rank Join() override {
    MPI_Comm_dup(MPI_COMM_WORLD, &world_);
    MPI_Comm_set_errhandler(world_, MPI_ERRORS_ARE_FATAL);
    Rank rank;
    MPI_Comm_rank(world_, &rank.index);
    MPI_Comm_size(world_, &rank.count);
    return rank;
  }

  void SumInPlace(void* values, int count, DType dtype) override {
    MPI_Allreduce(MPI_IN_PLACE, values, count,
                  dtype == DType::kFloat32   ? MPI_FLOAT
                  : dtype == DType::kFloat64 ? MPI_DOUBLE
                                             : MPI_INT64_T,
                  MPI_SUM, world_);
  }

  void BroadcastFromFirst(void* bytes, int size) override {
    MPI_Bcast(bytes, size, MPI_BYTE, /*root=*/0, world_);
  }

  void AllGather(const void* own, int size, void* to, Shares received) override {
    MPI_Allgatherv(own, size, MPI_BYTE, to, received.sizes, received.starts, MPI_BYTE, world_);
  }

  void AllToAll(const void* from, Shares sent, void* to, Shares received) override {
    MPI_Alltoallv(from, sent.sizes, sent.starts, MPI_BYTE, to, received.sizes, received.starts,
                  MPI_BYTE, world_);
  }

 private:
  static int Ask(int (*question)(int*)) {
    int answer = 0;
    question(&answer);
    return answer;
  }

  MPI_Comm world_ = MPI_COMM_NULL;
};

}  // namespace
}  // namespace lode

extern "C" [[gnu::visibility("default")]] lode::Mpi* lode_mpi_plugin_1() {
  static lode::MpiPlugin plugin;
  return &plugin;
}
