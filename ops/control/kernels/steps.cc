#include "ops/sequence/kernels/steps.h"

#include <algorithm>
#include <vector>

#include "ops/control/args.h"
#include "ops/control/kernels/array.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {
namespace {

// Makes one tensor of entries of others, which are on the host.
class EntryJoiner {
 public:
  // The entries' own sequences follow `outer` levels.
  EntryJoiner(const Tensor& like, LoD::Levels outer, int inner_levels)
      : like_(like), offsets_(std::move(outer)), inner_levels_(inner_levels) {
    offsets_.resize(offsets_.size() + inner_levels, {0});
  }

  void Append(const Tensor& from, int64_t entry) {
    const Entries entries = {from.lod(), from.lod().levels() - inner_levels_};
    entries.AppendOffsets(entry, absl::MakeSpan(offsets_).last(inner_levels_));
    const auto [first, count] = entries.RowsOf(entry);
    pieces_.emplace_back(static_cast<const std::byte*>(from.data()) + first * row_bytes_,
                         count * row_bytes_);
    rows_ += count;
  }

  absl::StatusOr<Tensor> Finish() && {
    LODE_ASSIGN_OR_RETURN(Tensor joined, Empty(like_.shape().With(0, rows_), like_.dtype()));
    auto* next = static_cast<std::byte*>(joined.mutable_data());
    for (const absl::Span<const std::byte> piece : pieces_)
      next = std::copy(piece.begin(), piece.end(), next);
    LODE_ASSIGN_OR_RETURN(LoD lod, LoD::FromOffsets(std::move(offsets_)));
    LODE_RETURN_IF_ERROR(joined.SetLoD(std::move(lod)));
    return joined;
  }

 private:
  const Tensor& like_;
  const size_t row_bytes_ = like_.shape().Product(1, like_.shape().rank()) * SizeOf(like_.dtype());
  LoD::Levels offsets_;
  int inner_levels_;
  std::vector<absl::Span<const std::byte>> pieces_;
  int64_t rows_ = 0;
};

absl::Status CheckSteps(const std::vector<Tensor>& steps, const RankTable& table) {
  const int64_t longest = table.size() > 0 ? table.length(0) : 0;
  LODE_REQUIRE(std::ssize(steps) >= longest, "the array has ", steps.size(),
               " elements, but the longest sequence has ", longest, " steps");
  const Tensor& first = steps[0];
  LODE_REQUIRE(first.shape().rank() > 0, "the steps are 0-d, but must have rows");
  int64_t active = table.size();
  for (int64_t t = 0; t < longest; ++t) {
    while (table.length(active - 1) <= t) --active;
    const Tensor& step = steps[t];
    LODE_REQUIRE(step.dtype() == first.dtype() && step.lod().levels() == first.lod().levels() &&
                     Compatible(step.shape(), first.shape().With(0, kUnknown)),
                 "step ", t, " gave ", step, ", but must be like the first, ", first);
    const int64_t count = step.lod().empty() ? step.shape()[0] : std::ssize(step.lod()[0]) - 1;
    LODE_REQUIRE(count == active, "step ", t, " gave ", step,
                 ", but must have a row or a sequence for each of the ", active,
                 " sequences that reach it");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(const LodTensorToArrayArgs& op) {
  const int inner_levels = op.x.lod.levels() - op.rank_table.lod.levels() - 1;
  LODE_REQUIRE(inner_levels >= 0, "input X has fewer LoD levels than the rank table");
  op.out.shape = op.x.shape;
  return LeaveRowsUnknown(op.out, inner_levels);
}

absl::Status RunControl(const LodTensorToArrayArgs& op, Control& control) {
  LODE_ASSIGN_OR_RETURN(const RankTable table, RankTable::Read(op.rank_table));
  LODE_ASSIGN_OR_RETURN(Tensor x, HoldElement(op.x, control));
  LODE_RETURN_IF_ERROR(table.CheckFits(x.lod()));
  if (x.place().is_gpu()) {
    LODE_ASSIGN_OR_RETURN(x, x.To(CPUPlace()));
  }
  Array array;
  for (int64_t step = 0; step < table.steps(); ++step) {
    EntryJoiner joiner(x, {}, x.lod().levels() - table.level() - 1);
    table.ForEachAt(step, x.lod(), [&](int64_t entry) { joiner.Append(x, entry); });
    LODE_ASSIGN_OR_RETURN(Tensor element, std::move(joiner).Finish());
    LODE_ASSIGN_OR_RETURN(array, array.With(step, std::move(element)));
  }
  GiveHandle(std::move(array), op.x.dtype, op.out, control);
  return absl::OkStatus();
}

absl::Status Infer(const ArrayToLodTensorArgs& op) {
  LODE_REQUIRE(op.x.rank() > 0, "the steps are 0-d, but must have rows");
  op.out.shape = op.x.shape;
  return LeaveRowsUnknown(op.out, op.rank_table.lod.levels() + 1 + op.x.lod.levels());
}

absl::Status RunControl(const ArrayToLodTensorArgs& op, Control& control) {
  LODE_ASSIGN_OR_RETURN(const RankTable table, RankTable::Read(op.rank_table));
  LODE_ASSIGN_OR_RETURN(const std::vector<Tensor> steps, ReadElements(op.x, control));
  LODE_RETURN_IF_ERROR(CheckSteps(steps, table));
  LoD::Levels outer = op.rank_table.lod.ToOffsets();
  std::vector<int64_t>& offsets = outer.emplace_back(1, 0);
  for (int64_t i = 0; i < table.size(); ++i)
    offsets.push_back(offsets.back() + table.length(table.rank(i)));
  EntryJoiner joiner(steps[0], std::move(outer), steps[0].lod().levels());
  for (int64_t i = 0; i < table.size(); ++i) {
    for (int64_t t = 0; t < table.length(table.rank(i)); ++t)
      joiner.Append(steps[t], table.rank(i));
  }
  LODE_ASSIGN_OR_RETURN(const Tensor joined, std::move(joiner).Finish());
  control.Give(op.out, joined);
  return absl::OkStatus();
}

}  // namespace lode::kernels
