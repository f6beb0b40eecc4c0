// What the ranks of a job do together. All of them must make the same calls in the same order, and
// so only one thread of each at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "framework/distributed/job.h"
#include "framework/distributed/mpi.h"
#include "framework/tensor/dtype.h"

namespace lode {

class Communicator {
 public:
  // Fails unless JoinJob has succeeded.
  static absl::StatusOr<Communicator*> Get();

  explicit Communicator(Mpi& mpi)
      : mpi_(mpi), may_use_thread_(mpi.AllowsOtherThreads()), rank_(mpi.Join()) {}

  Rank rank() const { return rank_; }
  // What this rank has handed over for others, once for each call.
  int64_t bytes_sent() const { return bytes_sent_; }

  // Replaces float32, float64 or int64 values by their sums over the ranks.
  absl::Status AllReduce(void* values, int64_t count, DType dtype);
  // Replaces the bytes by those of rank 0.
  absl::Status Broadcast(void* bytes, int64_t size);
  // Sends `sent[r]` rows of `from` to each rank r in turn, and puts `received[r]` from each in
  // `to`.
  absl::Status AllToAll(const void* from, absl::Span<const int64_t> sent, void* to,
                        absl::Span<const int64_t> received, int64_t row_bytes);
  // Puts every rank's rows in `to`, end to end. Rank r has `rows[r]` of them.
  absl::Status AllGather(const void* own, void* to, absl::Span<const int64_t> rows,
                         int64_t row_bytes);
  // Every rank's number, or text.
  absl::StatusOr<std::vector<int64_t>> AllGather(int64_t number);
  absl::StatusOr<std::vector<std::string>> AllGather(const std::string& text);
  // The error of the first rank that has one.
  absl::Status Agree(const absl::Status& own);

  // A bucket is summed on another thread, since MPI may make no progress by itself. Bucket waits
  // until the last sum in it is there.
  std::vector<std::byte>& Bucket(int index);
  absl::Status StartAllReduce(int bucket, DType dtype);

  void AwaitBuckets() const;

 private:
  struct Pending {
    std::vector<std::byte> bytes;
    std::shared_future<void> summed;
  };

  Mpi& mpi_;
  bool may_use_thread_;  // If not, all calls of MPI stay on the caller's thread.
  Rank rank_;
  int64_t bytes_sent_ = 0;
  std::map<int, Pending> buckets_;
  std::shared_future<void> last_bucket_;
};

}  // namespace lode
