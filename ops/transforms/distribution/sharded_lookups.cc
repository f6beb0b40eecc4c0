#include "ops/transforms/distribution/sharded_lookups.h"

#include "framework/builder/block_writer.h"
#include "ops/distributed/gradients.h"
#include "ops/distributed/kernels/route_ids.h"
#include "ops/ops.h"

namespace lode::internal {

ServedRows AppendShardedLookups(ProgramBuilder& builder, const std::vector<OpDesc>& lookups,
                                int64_t table_rows, Rank rank) {
  const DeviceGuard on_host(builder, "cpu");
  std::vector<Var> ids;
  std::vector<int64_t> padding_ids;
  for (const OpDesc& lookup : lookups) {
    const Var given = builder.Find(lookup.inputs.at("Ids")[0]);
    ids.push_back(given.dtype() == DType::kInt64 ? given : ops::Cast(given, DType::kInt64));
    const auto padding = lookup.attrs.find("padding_idx");
    const bool padded = padding != lookup.attrs.end() && padding->second.ints.size() == 1;
    padding_ids.push_back(padded ? padding->second.ints[0] : -1);
  }
  const auto routed = ops::RouteIds(ids, table_rows, rank.count, padding_ids, std::ssize(ids));
  const Var asked_counts = ops::AllToAll(routed.counts);
  ServedRows served;
  served.ids = ops::AllToAll(routed.distinct, {.sent = routed.counts, .received = asked_counts});
  served.rows = ops::LookupTable(builder.Find(lookups[0].inputs.at("W")[0]), served.ids);
  const Var fetched = ops::AllToAll(served.rows, {.sent = asked_counts, .received = routed.counts});
  for (size_t i = 0; i < lookups.size(); ++i) {
    OpDesc local = lookups[i];
    local.inputs = {{"W", {fetched.name()}}, {"Ids", {routed.positions[i].name()}}};
    local.attrs["padding_idx"] = kernels::kPaddingPosition;
    local.attrs["is_sparse"] = false;
    BlockWriter(builder).Append(std::move(local));
  }
  return served;
}

}  // namespace lode::internal
