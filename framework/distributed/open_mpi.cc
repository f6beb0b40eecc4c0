#include "framework/distributed/open_mpi.h"

#include <dlfcn.h>

#include "framework/base/status.h"

namespace lode {

absl::StatusOr<OpenMpi> OpenMpi::Load() {
  const auto unavailable = [] {
    return Error(absl::StatusCode::kUnavailable, "distributed training needs Open MPI (", dlerror(),
                 "); on Debian, install openmpi-bin");
  };
  // Its components, which it loads itself, look for its symbols among the global ones.
  void* library = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) return unavailable();
  OpenMpi mpi = {};
  const auto find = [&]<class T>(T& field, const char* name) {
    field = reinterpret_cast<T>(dlsym(library, name));
    return field != nullptr;
  };
  if (find(mpi.world, "ompi_mpi_comm_world") && find(mpi.sum, "ompi_mpi_op_sum") &&
      find(mpi.byte, "ompi_mpi_byte") && find(mpi.float32, "ompi_mpi_float") &&
      find(mpi.float64, "ompi_mpi_double") && find(mpi.int64, "ompi_mpi_int64_t") &&
      find(mpi.init_thread, "MPI_Init_thread") && find(mpi.finalize, "MPI_Finalize") &&
      find(mpi.comm_rank, "MPI_Comm_rank") && find(mpi.comm_size, "MPI_Comm_size") &&
      find(mpi.allreduce, "MPI_Allreduce") && find(mpi.bcast, "MPI_Bcast") &&
      find(mpi.errors_are_fatal, "ompi_mpi_errors_are_fatal") &&
      find(mpi.initialized, "MPI_Initialized") && find(mpi.query_thread, "MPI_Query_thread") &&
      find(mpi.finalized, "MPI_Finalized") && find(mpi.comm_dup, "MPI_Comm_dup") &&
      find(mpi.comm_set_errhandler, "MPI_Comm_set_errhandler") &&
      find(mpi.allgatherv, "MPI_Allgatherv") && find(mpi.alltoallv, "MPI_Alltoallv")) {
    return mpi;
  }
  return unavailable();
}

}  // namespace lode
