// The few names of Open MPI that Lode uses, found at run time so that nothing links to it.
#pragma once

#include "absl/status/statusor.h"

namespace lode {

// In Open MPI's ABI a handle is the address of an exported object. Errors end the job.
struct OpenMpi {
  using Handle = void*;
  static constexpr int kThreadSerialized = 2;

  static absl::StatusOr<OpenMpi> Load();
  static void* InPlace() {
    return reinterpret_cast<void*>(1);
  }  // NOLINT(performance-no-int-to-ptr)

  Handle world, sum, byte, float32, float64, int64, errors_are_fatal;

  int (*init_thread)(int*, char***, int, int*);
  int (*initialized)(int*);
  int (*query_thread)(int*);
  int (*finalize)();
  int (*finalized)(int*);
  int (*comm_dup)(Handle, Handle*);
  int (*comm_set_errhandler)(Handle, Handle);
  int (*comm_rank)(Handle, int*);
  int (*comm_size)(Handle, int*);
  int (*allreduce)(const void*, void*, int, Handle, Handle, Handle);
  int (*bcast)(void*, int, Handle, int, Handle);
  int (*allgatherv)(const void*, int, Handle, void*, const int*, const int*, Handle, Handle);
  int (*alltoallv)(const void*, const int*, const int*, Handle, void*, const int*, const int*,
                   Handle, Handle);
};

}  // namespace lode
