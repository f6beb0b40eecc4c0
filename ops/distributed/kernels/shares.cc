// The ops that join the ranks' shares of a batch, and take them apart again.
#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>
#include <string_view>
#include <vector>

#include "framework/distributed/communicator.h"
#include "ops/distributed/args.h"
#include "ops/elementwise/kernels/one_number.h"
#include "ops/nn/kernels/dropout.h"

namespace lode::kernels {
namespace {

absl::Status CheckRanks(const Communicator& job, int64_t planned) {
  LODE_REQUIRE(planned == job.rank().count, "the program was distributed over ", planned,
               " ranks, but the job has ", job.rank().count);
  return absl::OkStatus();
}

absl::Status CheckShapesOf(const Operand& x, const Operand& shapes) {
  LODE_REQUIRE(x.rank() > 0, "a share of a batch needs rows, but this is one number");
  return CheckShape("Shapes", shapes, {kUnknown, x.rank()});
}

std::vector<int64_t> RowsOfRanks(const Operand& shapes) {
  std::vector<int64_t> rows(shapes.rows());
  for (size_t rank = 0; rank < rows.size(); ++rank) {
    rows[rank] = shapes.as<int64_t>()[rank * shapes.shape[1]];
  }
  return rows;
}

// Where this rank's `own` rows start among the `all` rows of a whole batch.
absl::StatusOr<int64_t> FirstOwnRow(const Operand& shapes, int64_t own, int64_t all) {
  LODE_ASSIGN_OR_RETURN(const Communicator* job, Communicator::Get());
  LODE_RETURN_IF_ERROR(CheckRanks(*job, shapes.rows()));
  const std::vector<int64_t> rows = RowsOfRanks(shapes);
  const auto mine = rows.begin() + job->rank().index;
  const int64_t total = std::accumulate(rows.begin(), rows.end(), int64_t{0}, AddSizes);
  LODE_REQUIRE(total == all && *mine == own && std::ranges::all_of(rows, Known), "a result has ",
               all, " rows, which cannot be dealt out among ranks whose shares have ", total);
  return std::reduce(rows.begin(), mine);
}

// Each rank's `values`, end to end.
absl::StatusOr<std::vector<int64_t>> GatherIntegers(Communicator& job,
                                                    const std::vector<int64_t>& values) {
  LODE_ASSIGN_OR_RETURN(const std::vector<int64_t> counts, job.AllGather(std::ssize(values)));
  std::vector<int64_t> all(std::reduce(counts.begin(), counts.end()));
  LODE_RETURN_IF_ERROR(job.AllGather(values.data(), all.data(), counts, sizeof(int64_t)));
  return all;
}

}  // namespace

absl::Status Infer(const GatherShapesArgs& op) {
  LODE_REQUIRE(op.attrs.ranks > 0, "ranks is ", op.attrs.ranks, ", but must be positive");
  op.out.dtype = DType::kInt64;
  op.out.shape = {op.attrs.ranks, op.x.rank()};
  return absl::OkStatus();
}

absl::Status RunCpu(const GatherShapesArgs& op) {
  LODE_ASSIGN_OR_RETURN(Communicator * job, Communicator::Get());
  LODE_RETURN_IF_ERROR(CheckRanks(*job, op.attrs.ranks));
  return job->AllGather(op.x.shape.begin(), op.out.data, std::vector<int64_t>(op.attrs.ranks, 1),
                        static_cast<int64_t>(op.out.row_bytes()));
}

absl::Status Infer(const AllGatherArgs& op) {
  LODE_RETURN_IF_ERROR(CheckShapesOf(op.x, op.shapes));
  op.out.lod = LoD::Unknown(op.x.lod.levels());
  // A plan supposes that all the shares are as large as this one.
  op.out.shape = op.x.shape.With(0, MultiplySizes(op.x.rows(), op.shapes.rows()));
  if (op.shapes.data == nullptr) return absl::OkStatus();
  int64_t rows = 0;
  for (int64_t rank = 0; rank < op.shapes.rows(); ++rank) {
    const Shape share(absl::MakeSpan(op.shapes.as<int64_t>() + rank * op.x.rank(), op.x.rank()));
    if (share[0] == 0) continue;  // An empty list says nothing of the other sizes.
    LODE_REQUIRE(share.known() && (rows == 0 || share == op.out.shape.With(0, share[0])),
                 "the ranks' shares cannot be joined, as that of rank ", rank, " has shape ", share,
                 " and an earlier one ", op.out.shape, "; pad all the shares to the same sizes");
    op.out.shape = share;
    rows = AddSizes(rows, share[0]);
  }
  op.out.shape[0] = rows;
  return absl::OkStatus();
}

absl::Status RunCpu(const AllGatherArgs& op) {
  LODE_ASSIGN_OR_RETURN(Communicator * job, Communicator::Get());
  LODE_RETURN_IF_ERROR(FirstOwnRow(op.shapes, op.x.rows(), op.out.rows()).status());
  LODE_REQUIRE(op.x.rows() == 0 || op.x.row_size() == op.out.row_size(),
               "input Shapes is not that of X");
  if (!op.x.lod.empty()) {
    const LoD::Levels lengths = op.x.lod.ToLengths();
    const absl::Span<std::vector<int64_t>> levels = op.out.NewLoD(op.x.lod.levels());
    for (size_t level = 0; level < levels.size(); ++level) {
      LODE_ASSIGN_OR_RETURN(const std::vector<int64_t> all, GatherIntegers(*job, lengths[level]));
      std::partial_sum(all.begin(), all.end(), std::back_inserter(levels[level]));
    }
  }
  return job->AllGather(op.x.data, op.out.data, RowsOfRanks(op.shapes),
                        static_cast<int64_t>(op.out.row_bytes()));
}

absl::Status Infer(const OwnRowsArgs& op) {
  LODE_RETURN_IF_ERROR(CheckShapesOf(op.like, op.shapes));
  LODE_REQUIRE(op.x.rank() > 0, "input X is one number, but must have rows");
  op.out.shape = op.x.shape.With(0, op.like.rows());
  if (!op.x.lod.empty()) op.out.lod = op.like.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const OwnRowsArgs& op) {
  LODE_ASSIGN_OR_RETURN(const int64_t first, FirstOwnRow(op.shapes, op.out.rows(), op.x.rows()));
  std::copy_n(op.x.as<std::byte>() + first * op.x.row_bytes(), op.out.byte_size(),
              op.out.as<std::byte>());
  return absl::OkStatus();
}

absl::Status RunCpu(const OwnRowsBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const int64_t first, FirstOwnRow(op.shapes, op.d_out.rows(), op.x.rows()));
  auto* all = op.d_x->as<std::byte>();
  std::fill_n(all, op.d_x->byte_size(), std::byte{0});
  std::copy_n(op.d_out.as<std::byte>(), op.d_out.byte_size(), all + first * op.x.row_bytes());
  return absl::OkStatus();
}

absl::Status Infer(const SkipDrawsArgs& op) {
  op.out.dtype = DType::kInt64;
  op.out.shape = {1};
  return CheckOneNumber("Seed", &op.seed);
}

absl::Status RunCpu(const SkipDrawsArgs& op) {
  LODE_ASSIGN_OR_RETURN(Communicator * job, Communicator::Get());
  LODE_ASSIGN_OR_RETURN(const std::vector<int64_t> draws, job->AllGather(op.x.numel()));
  const int64_t earlier = std::reduce(draws.begin(), draws.begin() + job->rank().index);
  *op.out.as<uint64_t>() = DropoutSeedAfter(op.seed.IndexAt(0), earlier);
  return absl::OkStatus();
}

absl::Status Infer(const ExpectSameArgs& op) {
  op.ticket.shape = {0};
  return absl::OkStatus();
}

absl::Status RunCpu(const ExpectSameArgs& op) {
  LODE_ASSIGN_OR_RETURN(Communicator * job, Communicator::Get());
  const size_t hash = std::hash<std::string_view>()({op.x.as<char>(), op.x.byte_size()});
  LODE_ASSIGN_OR_RETURN(const std::vector<int64_t> all, job->AllGather(static_cast<int64_t>(hash)));
  LODE_REQUIRE(std::ranges::count(all, all[0]) == std::ssize(all), op.attrs.message);
  return absl::OkStatus();
}

}  // namespace lode::kernels
