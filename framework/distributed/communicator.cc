#include "framework/distributed/communicator.h"

#include <climits>
#include <numeric>

#include "framework/base/status.h"

namespace lode {
namespace {

absl::StatusOr<int> MessageCount(int64_t count) {
  LODE_REQUIRE(count <= INT_MAX, "a message of ", count, " items is more than MPI's ", INT_MAX,
               "; use a smaller batch or more ranks");
  return static_cast<int>(count);
}

// Where each rank's bytes are in one buffer.
struct Shares {
  static absl::StatusOr<Shares> Of(absl::Span<const int64_t> rows, int64_t row_bytes) {
    LODE_RETURN_IF_ERROR(MessageCount(std::reduce(rows.begin(), rows.end()) * row_bytes).status());
    Shares shares;
    for (int start = 0; const int64_t count : rows) {
      shares.starts.push_back(start);
      start += shares.sizes.emplace_back(count * row_bytes);
    }
    return shares;
  }

  Mpi::Shares view() const { return {sizes.data(), starts.data()}; }

  std::vector<int> sizes;
  std::vector<int> starts;
};

}  // namespace

absl::Status Communicator::AllReduce(void* values, int64_t count, DType dtype) {
  LODE_ASSIGN_OR_RETURN(const int items, MessageCount(count));
  AwaitBuckets();
  if (rank_.count > 1) bytes_sent_ += count * static_cast<int64_t>(SizeOf(dtype));
  mpi_.SumInPlace(values, items, dtype);
  return absl::OkStatus();
}

absl::Status Communicator::Broadcast(void* bytes, int64_t size) {
  LODE_ASSIGN_OR_RETURN(const int items, MessageCount(size));
  AwaitBuckets();
  if (rank_.count > 1 && rank_.index == 0) bytes_sent_ += size;
  mpi_.BroadcastFromFirst(bytes, items);
  return absl::OkStatus();
}

absl::Status Communicator::AllToAll(const void* from, absl::Span<const int64_t> sent, void* to,
                                    absl::Span<const int64_t> received, int64_t row_bytes) {
  LODE_ASSIGN_OR_RETURN(const Shares out, Shares::Of(sent, row_bytes));
  LODE_ASSIGN_OR_RETURN(const Shares in, Shares::Of(received, row_bytes));
  AwaitBuckets();
  bytes_sent_ += std::reduce(out.sizes.begin(), out.sizes.end()) - out.sizes[rank_.index];
  mpi_.AllToAll(from, out.view(), to, in.view());
  return absl::OkStatus();
}

absl::Status Communicator::AllGather(const void* own, void* to, absl::Span<const int64_t> rows,
                                     int64_t row_bytes) {
  LODE_ASSIGN_OR_RETURN(const Shares in, Shares::Of(rows, row_bytes));
  AwaitBuckets();
  if (rank_.count > 1) bytes_sent_ += in.sizes[rank_.index];
  mpi_.AllGather(own, in.sizes[rank_.index], to, in.view());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int64_t>> Communicator::AllGather(int64_t number) {
  std::vector<int64_t> numbers(rank_.count);
  LODE_RETURN_IF_ERROR(
      AllGather(&number, numbers.data(), std::vector<int64_t>(rank_.count, 1), sizeof(number)));
  return numbers;
}

absl::StatusOr<std::vector<std::string>> Communicator::AllGather(const std::string& text) {
  LODE_ASSIGN_OR_RETURN(const std::vector<int64_t> sizes, AllGather(std::ssize(text)));
  LODE_ASSIGN_OR_RETURN(const Shares in, Shares::Of(sizes, 1));
  std::string joined(in.starts.back() + in.sizes.back(), '\0');
  LODE_RETURN_IF_ERROR(AllGather(text.data(), joined.data(), sizes, 1));
  std::vector<std::string> texts(rank_.count);
  for (int r = 0; r < rank_.count; ++r) texts[r] = joined.substr(in.starts[r], in.sizes[r]);
  return texts;
}

absl::Status Communicator::Agree(const absl::Status& own) {
  const std::string text = own.ok() ? "" : Cat(static_cast<char>(own.code()), own.message());
  LODE_ASSIGN_OR_RETURN(const std::vector<std::string> errors, AllGather(text));
  for (int r = 0; r < rank_.count; ++r) {
    if (errors[r].empty()) continue;
    return Error(static_cast<absl::StatusCode>(errors[r][0]), "rank ", r, ": ",
                 errors[r].substr(1));
  }
  return absl::OkStatus();
}

std::vector<std::byte>& Communicator::Bucket(int index) {
  Pending& bucket = buckets_[index];
  if (bucket.summed.valid()) std::exchange(bucket.summed, {}).wait();
  return bucket.bytes;
}

absl::Status Communicator::StartAllReduce(int bucket, DType dtype) {
  std::vector<std::byte>& bytes = Bucket(bucket);
  LODE_ASSIGN_OR_RETURN(const int items, MessageCount(bytes.size() / SizeOf(dtype)));
  if (rank_.count == 1) return absl::OkStatus();
  if (!may_use_thread_) return AllReduce(bytes.data(), items, dtype);
  bytes_sent_ += std::ssize(bytes);
  const auto sum = [this, &bytes, items, dtype](std::shared_future<void> earlier) {
    if (earlier.valid())
      std::exchange(earlier, {}).wait();  // Or each sum would keep all before it.
    mpi_.SumInPlace(bytes.data(), items, dtype);
  };
  buckets_[bucket].summed = last_bucket_ = std::async(std::launch::async, sum, last_bucket_);
  return absl::OkStatus();
}

void Communicator::AwaitBuckets() const {
  if (last_bucket_.valid()) last_bucket_.wait();
}

}  // namespace lode
