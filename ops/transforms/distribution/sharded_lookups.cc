#include "ops/transforms/distribution/sharded_lookups.h"

#include "framework/builder/block_writer.h"
#include "ops/distributed/gradients.h"
#include "ops/distributed/kernels/route_ids.h"
#include "ops/ops.h"
#include "ops/tables/gradients.h"

namespace lode::internal {

ServedRows AppendShardedLookups(ProgramBuilder& builder, const std::vector<OpDesc>& lookups,
                                int64_t table_rows, Rank rank) {
  const DeviceGuard on_host(builder, "cpu");
  const bool keyed = lookups[0].type == "keyed_lookup";
  ServedRows served;
  std::vector<Var> ids;
  std::vector<int64_t> padding_ids;
  for (const OpDesc& lookup : lookups) {
    const Var given = builder.Find(lookup.inputs.at("Ids")[0]);
    served.own_ids.push_back(given.name());
    ids.push_back(given.dtype() == DType::kInt64 ? given : ops::Cast(given, DType::kInt64));
    const auto padding = lookup.attrs.find("padding_idx");
    const bool padded = padding != lookup.attrs.end() && padding->second.ints.size() == 1;
    padding_ids.push_back(padded ? padding->second.ints[0] : -1);
  }
  const auto routed =
      ops::RouteIds(ids, table_rows, rank.count, padding_ids, std::ssize(ids), {.keyed = keyed});
  const Var asked_counts = ops::AllToAll(routed.counts);
  served.positions = routed.positions;
  served.distinct = routed.distinct;
  served.counts = routed.counts;
  served.asked_counts = asked_counts;
  served.ids = ops::AllToAll(routed.distinct, {.sent = routed.counts, .received = asked_counts});
  const Var table = builder.Find(lookups[0].inputs.at("W")[0]);
  if (keyed) {
    AttrMap attrs = lookups[0].attrs;
    attrs.erase("padding_idx");
    const auto rows =
        builder.AppendOp("keyed_lookup", {{"W", {table}}, {"Ids", {served.ids}}}, attrs);
    if (rows.empty()) return served;
    served.rows = rows[0][0];
    served.row_numbers = rows[1][0];
  } else {
    served.rows = ops::LookupTable(table, served.ids);
  }
  const Var fetched = ops::AllToAll(served.rows, {.sent = asked_counts, .received = routed.counts});
  for (size_t i = 0; i < lookups.size(); ++i) {
    OpDesc local = lookups[i];
    if (keyed) {
      local.type = "lookup_table_v2";
      local.attrs = {{kDeviceAttr, "cpu"}};
    }
    local.inputs = {{"W", {fetched.name()}}, {"Ids", {routed.positions[i].name()}}};
    local.attrs["padding_idx"] = kernels::kPaddingPosition;
    local.attrs["is_sparse"] = false;
    BlockWriter(builder).Append(std::move(local));
  }
  return served;
}

Var AppendServedScores(ProgramBuilder& builder, const ServedRows& served,
                       std::multimap<std::string, std::string>& scores) {
  const DeviceGuard on_host(builder, "cpu");
  std::vector<Var> positions;
  std::vector<Var> own;
  for (size_t i = 0; i < served.own_ids.size(); ++i) {
    const auto found = scores.extract(served.own_ids[i]);
    if (found.empty()) continue;  // The loss does not depend on this lookup.
    positions.push_back(served.positions[i]);
    own.push_back(builder.Find(found.mapped()));
  }
  return ops::AllToAll(ops::KeyedRouteScores(served.distinct, positions, own),
                       {.sent = served.counts, .received = served.asked_counts});
}

}  // namespace lode::internal
