#include "ops/distributed/kernels/route_ids.h"

#include <algorithm>

#include "framework/table/key_hash.h"
#include "ops/distributed/args.h"
#include "ops/nn/kernels/embedding.h"

namespace lode::kernels {

absl::Status Infer(const RouteIdsArgs& op) {
  LODE_REQUIRE(op.attrs.ranks > 0, "ranks is ", op.attrs.ranks, ", but must be a count");
  LODE_REQUIRE(op.positions.size() == op.ids.size() && op.attrs.padding_idx.size() == op.ids.size(),
               "each of its ", op.ids.size(), " inputs needs one Positions and one padding_idx");
  op.distinct.shape = {0};
  for (size_t i = 0; i < op.ids.size(); ++i) {
    op.distinct.shape[0] = AddSizes(op.distinct.rows(), op.ids[i]->numel());
    op.positions[i]->ShapeLike(*op.ids[i]);
  }
  op.counts.shape = {op.attrs.ranks};
  return absl::OkStatus();
}

absl::Status RunCpu(const RouteIdsArgs& op) {
  struct Use {
    int64_t owner;
    int64_t row;
    int64_t* position;
  };
  const int64_t ranks = op.attrs.ranks;
  Use* const uses = op.scratch.Take<Use>(op.distinct.rows());
  Use* end = uses;
  for (size_t i = 0; i < op.ids.size(); ++i) {
    const Operand& ids = *op.ids[i];
    for (int64_t k = 0, count = ids.numel(); k < count; ++k) {
      const int64_t id = ids.as<int64_t>()[k];
      int64_t* position = op.positions[i]->as<int64_t>() + k;
      *position = kPaddingPosition;
      if (IsPaddingId(id, op.attrs.padding_idx[i])) continue;
      if (op.attrs.keyed) {
        *end++ = {internal::OwnerOfKey(id, ranks), id, position};
        continue;
      }
      if (id < 0 || id >= op.attrs.table_rows) {
        return IdOutsideTable(id, k / IdsPerRow(ids), op.attrs.table_rows);
      }
      *end++ = {id % ranks, id / ranks, position};
    }
  }
  const auto key = [](const Use& use) { return std::pair(use.owner, use.row); };
  std::ranges::sort(uses, end, {}, key);
  std::fill_n(op.counts.as<int64_t>(), ranks, 0);
  int64_t found = 0;
  for (const Use* use = uses; use != end; ++use) {
    if (use == uses || key(*use) != key(use[-1])) {
      op.distinct.as<int64_t>()[found++] = use->row;
      ++op.counts.as<int64_t>()[use->owner];
    }
    *use->position = found - 1;
  }
  op.distinct.shape[0] = found;
  return absl::OkStatus();
}

}  // namespace lode::kernels
