#include "ops/sequence/kernels/steps.h"

#include <algorithm>
#include <array>
#include <functional>

#include "ops/sequence/args.h"
#include "ops/sequence/kernels/row_writer.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {
namespace {

// Visits the rows of `x` in the order of order_by_steps.
absl::Status ForEachInSteps(const Operand& x, const Operand& rank_table,
                            absl::FunctionRef<void(int64_t step, Entries::Rows)> visit) {
  LODE_ASSIGN_OR_RETURN(const RankTable table, RankTable::Read(rank_table));
  LODE_RETURN_IF_ERROR(table.CheckFits(x.lod));
  const Entries entries = {x.lod, table.level() + 1};
  for (int64_t step = 0; step < table.steps(); ++step)
    table.ForEachAt(step, x.lod, [&](int64_t entry) { visit(step, entries.RowsOf(entry)); });
  return absl::OkStatus();
}

}  // namespace

int64_t Entries::FirstRow(int64_t index) const {
  for (int inner = level; inner < lod.levels(); ++inner) index = lod[inner][index];
  return index;
}

void Entries::AppendOffsets(int64_t index, absl::Span<std::vector<int64_t>> offsets) const {
  int64_t begin = index;
  int64_t end = index + 1;
  for (int inner = level; inner < lod.levels(); ++inner) {
    const absl::Span<const int64_t> from = lod[inner];
    std::vector<int64_t>& to = offsets[inner - level];
    for (int64_t i = begin; i < end; ++i) to.push_back(AddSizes(to.back(), from[i + 1] - from[i]));
    begin = from[begin];
    end = from[end];
  }
}

absl::StatusOr<RankTable> RankTable::Read(const Operand& table) {
  LODE_RETURN_IF_ERROR(CheckShape("RankTable", table, {kUnknown, 2}));
  RankTable read;
  read.rows_ = table.as<int64_t>();
  read.level_ = table.lod.levels();
  read.ranks_.assign(table.rows(), -1);
  for (int64_t rank = 0; rank < read.size(); ++rank) {
    const int64_t index = read.index(rank);
    LODE_REQUIRE(index >= 0 && index < read.size() && std::exchange(read.ranks_[index], rank) < 0 &&
                     read.length(rank) >= 0 &&
                     (rank == 0 || read.length(rank) <= read.length(rank - 1)),
                 "row ", rank, " of RankTable is not what lod_rank_table gives");
  }
  return read;
}

absl::Status RankTable::CheckFits(const LoD& x) const {
  bool fits = level_ < x.levels() && std::ssize(x[level_]) == size() + 1;
  for (int64_t i = 0; fits && i < size(); ++i)
    fits = x[level_][i + 1] - x[level_][i] == length(rank(i));
  LODE_REQUIRE(fits, "input X has LoD ", x,
               ", but all that a loop steps through must have the same lengths");
  return absl::OkStatus();
}

void RankTable::ForEachAt(int64_t step, const LoD& x,
                          absl::FunctionRef<void(int64_t)> visit) const {
  for (int64_t rank = 0; rank < size() && length(rank) > step; ++rank)
    visit(x[level_][index(rank)] + step);
}

absl::Status Infer(const LodRankTableArgs& op) {
  const int64_t level = op.attrs.level;
  LODE_REQUIRE(level >= 0 && level < op.x.lod.levels(), "level is ", level, ", but X has ",
               op.x.lod.levels(), " LoD levels");
  op.out.dtype = DType::kInt64;
  op.out.lod = op.x.lod;
  while (op.out.lod.levels() > level + 1) op.out.lod = op.out.lod.WithoutInnermost();
  op.out.shape = {op.out.lod.sequences(), 2};
  op.out.lod = op.out.lod.WithoutInnermost();
  return absl::OkStatus();
}

absl::Status RunCpu(const LodRankTableArgs& op) {
  using Row = std::array<int64_t, 2>;
  const absl::Span<const int64_t> offsets = op.x.lod[static_cast<int>(op.attrs.level)];
  Row* rows = op.out.as<Row>();
  for (int64_t i = 0; i < op.out.rows(); ++i) rows[i] = {i, offsets[i + 1] - offsets[i]};
  std::stable_sort(rows, rows + op.out.rows(),
                   [](const Row& a, const Row& b) { return a[1] > b[1]; });
  return absl::OkStatus();
}

absl::Status Infer(const SequenceGatherArgs& op) {
  LODE_REQUIRE(op.x.rank() > 0, "input X is 0-d, but must have rows");
  const LoD& lod = op.x.lod;
  op.out.shape = op.x.shape.With(0, op.index.numel());
  const bool given = op.index.data != nullptr || op.index.numel() == 0;
  if (!given || !lod.known() || !Known(op.x.rows()))
    return lod.empty() ? absl::OkStatus() : LeaveRowsUnknown(op.out, lod.levels());
  const int64_t count = lod.empty() ? op.x.rows() : std::ssize(lod[0]) - 1;
  LODE_REQUIRE(!op.attrs.permutes || count == op.index.numel(), "input X has ", count,
               lod.empty() ? " rows" : " sequences", ", but needs one for each of the ",
               op.index.numel(), " sequences that are stepped through");
  const auto offsets =
      lod.empty() ? absl::Span<std::vector<int64_t>>() : op.out.NewLoD(lod.levels());
  for (int64_t i = 0; i < op.index.numel(); ++i) {
    const int64_t index = op.index.IndexAt(i);
    LODE_REQUIRE(index >= 0 && index < count, "it takes ", lod.empty() ? "row " : "sequence ",
                 index, ", but X has ", count);
    if (lod.empty()) continue;
    Entries{lod}.AppendOffsets(index, offsets);
    LODE_RETURN_IF_ERROR(CheckSequenceCount(std::ssize(offsets.back()), "gathered sequences"));
    op.out.shape[0] = offsets.back().back();
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceGatherArgs& op) {
  RowWriter out(op.out);
  for (int64_t i = 0; i < op.index.numel(); ++i) {
    const auto [first, count] = Entries{op.x.lod}.RowsOf(op.index.IndexAt(i));
    out.Append(op.x, first, count);
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceGatherBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  const int64_t width = op.x.row_size();
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    std::fill_n(op.d_x->as<T>(), op.d_x->numel(), 0);
    const T* next = op.d_out.as<T>();
    for (int64_t i = 0; i < op.index.numel(); ++i) {
      const auto [first, count] = Entries{op.x.lod}.RowsOf(op.index.IndexAt(i));
      T* sums = op.d_x->as<T>() + first * width;
      std::transform(sums, sums + count * width, next, sums, std::plus());
      next += count * width;
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const OrderByStepsArgs& op) {
  op.out.shape = op.x.shape;
  op.sizes.dtype = DType::kInt64;
  op.sizes.shape = {kUnknown};
  if (!op.x.lod.known() || (op.rank_table.data == nullptr && op.rank_table.numel() != 0))
    return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const RankTable table, RankTable::Read(op.rank_table));
  op.sizes.shape = {table.steps()};
  return table.CheckFits(op.x.lod);
}

absl::Status RunCpu(const OrderByStepsArgs& op) {
  RowWriter out(op.out);
  auto* sizes = op.sizes.as<int64_t>();
  std::fill_n(sizes, op.sizes.numel(), 0);
  return ForEachInSteps(op.x, op.rank_table, [&](int64_t step, Entries::Rows rows) {
    out.Append(op.x, rows.first, rows.count);
    sizes[step] += rows.count;
  });
}

absl::Status RunCpu(const OrderByStepsBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  const size_t row_bytes = op.x.row_bytes();
  const auto* next = op.d_out.as<std::byte>();
  return ForEachInSteps(op.x, op.rank_table, [&](int64_t /*step*/, Entries::Rows rows) {
    std::copy_n(next, rows.count * row_bytes, op.d_x->as<std::byte>() + rows.first * row_bytes);
    next += rows.count * row_bytes;
  });
}

}  // namespace lode::kernels
