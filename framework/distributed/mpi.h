// What Lode needs of MPI. Each implementation has a binary interface of its own, so the calls are
// made in a small plug-in that is built against its mpi.h, and nothing else links to it.
#pragma once

#include "absl/status/statusor.h"
#include "framework/distributed/job.h"
#include "framework/tensor/dtype.h"

namespace lode {

// An error in any call ends the job.
class Mpi {
 public:
  // Where each rank's bytes are in one buffer.
  struct Shares {
    const int* sizes;
    const int* starts;
  };

  // Loads the plug-in for the MPI that the application has loaded, or else for that of the
  // launcher.
  static absl::StatusOr<Mpi*> Load();

  virtual bool initialized() const = 0;
  virtual bool finalized() const = 0;
  virtual void Initialize() = 0;
  virtual void Finalize() = 0;
  virtual bool AllowsOtherThreads() const = 0;  // To make calls, one at a time.

  // Must come before the calls below.
  virtual Rank Join() = 0;
  virtual void SumInPlace(void* values, int count, DType dtype) = 0;  // float32, float64 or int64.
  virtual void BroadcastFromFirst(void* bytes, int size) = 0;
  virtual void AllGather(const void* own, int size, void* to, Shares received) = 0;
  virtual void AllToAll(const void* from, Shares sent, void* to, Shares received) = 0;

 protected:
  ~Mpi() = default;
};

// The plug-in's one function, `Mpi* ()`. Its number changes with the class above.
inline constexpr char kMpiPluginEntry[] = "lode_mpi_plugin_1";

}  // namespace lode
