#include <algorithm>

#include "framework/device/memory_use.h"
#include "framework/distributed/communicator.h"
#include "ops/distributed/args.h"

namespace lode::kernels {
namespace {

std::byte* CopyBytes(const Operand& from, std::byte* to) {
  return std::copy_n(from.as<std::byte>(), from.byte_size(), to);
}

size_t TotalBytes(InputList operands) {
  size_t total = 0;
  for (const Operand* operand : operands) total += operand->byte_size();
  return total;
}

absl::StatusOr<int64_t> TotalRows(const char* slot, const Operand& counts) {
  int64_t total = 0;
  for (int64_t i = 0; i < counts.numel(); ++i) {
    LODE_REQUIRE(counts.IndexAt(i) >= 0, "input ", slot, " holds ", counts.IndexAt(i),
                 ", but must hold counts");
    total = AddSizes(total, counts.IndexAt(i));
  }
  return total;
}

}  // namespace

absl::Status Infer(const AllReduceArgs& op) {
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const AllReduceArgs& op) {
  LODE_ASSIGN_OR_RETURN(Communicator * job, Communicator::Get());
  CopyBytes(op.x, op.out.as<std::byte>());
  return job->AllReduce(op.out.data, op.out.numel(), op.out.dtype);
}

absl::Status Infer(const BroadcastArgs& op) {
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const BroadcastArgs& op) {
  LODE_ASSIGN_OR_RETURN(Communicator * job, Communicator::Get());
  CopyBytes(op.x, op.out.as<std::byte>());
  return job->Broadcast(op.out.data, static_cast<int64_t>(op.out.byte_size()));
}

absl::Status Infer(const StartAllReduceArgs& op) {
  op.ticket.shape = {0};
  return absl::OkStatus();
}

absl::Status RunCpu(const StartAllReduceArgs& op) {
  LODE_ASSIGN_OR_RETURN(Communicator * job, Communicator::Get());
  std::vector<std::byte>& bucket = job->Bucket(static_cast<int>(op.attrs.bucket));
  const size_t bytes = TotalBytes(op.x);
  if (bytes > bucket.capacity()) LODE_RETURN_IF_ERROR(internal::CheckBudget(bytes));
  bucket.resize(bytes);
  std::byte* next = bucket.data();
  for (const Operand* x : op.x) next = CopyBytes(*x, next);
  return job->StartAllReduce(static_cast<int>(op.attrs.bucket), op.x[0]->dtype);
}

absl::Status Infer(const FinishAllReduceArgs& op) {
  LODE_REQUIRE(op.out.size() == op.x.size(), "it has ", op.out.size(), " outputs for ", op.x.size(),
               " inputs, but needs one for each");
  for (size_t i = 0; i < op.x.size(); ++i) op.out[i]->ShapeLike(*op.x[i]);
  return absl::OkStatus();
}

absl::Status RunCpu(const FinishAllReduceArgs& op) {
  LODE_ASSIGN_OR_RETURN(Communicator * job, Communicator::Get());
  const std::vector<std::byte>& bucket = job->Bucket(static_cast<int>(op.attrs.bucket));
  LODE_REQUIRE(bucket.size() == TotalBytes(op.x), "bucket ", op.attrs.bucket, " holds ",
               bucket.size(), " bytes, but the outputs take ", TotalBytes(op.x));
  const std::byte* next = bucket.data();
  for (Operand* out : op.out) {
    std::copy_n(next, out->byte_size(), out->as<std::byte>());
    next += out->byte_size();
  }
  return absl::OkStatus();
}

absl::Status Infer(const AllToAllArgs& op) {
  LODE_REQUIRE(op.x.rank() > 0, "input X is one number, but must have rows");
  LODE_REQUIRE((op.sent == nullptr) == (op.received == nullptr),
               "it needs both Sent and Received, or neither");
  op.out.shape = op.x.shape;  // A plan supposes that as many rows come as go.
  if (op.sent == nullptr || op.sent->data == nullptr || op.received->data == nullptr) {
    return absl::OkStatus();
  }
  LODE_ASSIGN_OR_RETURN(const int64_t sent, TotalRows("Sent", *op.sent));
  LODE_RETURN_IF_ERROR(CheckShape("X", op.x, op.x.shape.With(0, sent)));
  LODE_ASSIGN_OR_RETURN(op.out.shape[0], TotalRows("Received", *op.received));
  return absl::OkStatus();
}

absl::Status RunCpu(const AllToAllArgs& op) {
  LODE_ASSIGN_OR_RETURN(Communicator * job, Communicator::Get());
  const int ranks = job->rank().count;
  const int64_t planned = op.sent != nullptr ? op.sent->numel() : op.x.rows();
  LODE_REQUIRE(planned == ranks && (op.sent == nullptr || op.received->numel() == ranks),
               "the program was distributed over ", planned, " ranks, but the job has ", ranks);
  const std::vector<int64_t> ones(op.sent == nullptr ? ranks : 0, 1);
  const auto counts = [&](const Operand* given) {
    return absl::MakeSpan(given != nullptr ? given->as<int64_t>() : ones.data(), ranks);
  };
  // MPI would end the process.
  const int own = job->rank().index;
  LODE_REQUIRE(counts(op.sent)[own] == counts(op.received)[own], "rank ", own, " sends itself ",
               counts(op.sent)[own], " rows, but expects ", counts(op.received)[own]);
  return job->AllToAll(op.x.data, counts(op.sent), op.out.data, counts(op.received),
                       static_cast<int64_t>(op.x.row_bytes()));
}

}  // namespace lode::kernels
