#include <utility>

#include "framework/analysis/sharding.h"
#include "framework/base/status.h"
#include "ops/transforms/distribution/distribute.h"

namespace lode {
namespace {

void KeepShare(std::vector<double>& values, const Shape& shape, Rank rank) {
  if (values.empty() || std::ssize(values) != shape.numel()) return;
  std::vector<double> kept;
  for (int64_t row = rank.index; row < shape[0]; row += rank.count) {
    kept.insert(kept.end(), values.begin() + row * shape[1], values.begin() + (row + 1) * shape[1]);
  }
  values = std::move(kept);
}

absl::Status FillOnlyShare(OpDesc& fill, VarDesc& var, Rank rank) {
  LODE_REQUIRE(var.shape.rank() == 2 && ByteSize(var.dtype, var.shape).ok(), "the table '",
               var.name, "' is ", var,
               " in the startup program, but must be a matrix that fits in memory");
  const Shape whole = std::exchange(var.shape, internal::ShareOf(rank).Of(var.shape));
  if (fill.type == "keyed_table") {
    fill.attrs["rank"] = rank.index;
    fill.attrs["ranks"] = rank.count;
  } else if (fill.type.ends_with("_random")) {
    fill.attrs.insert({{"distribution", fill.type}, {"rank", rank.index}, {"ranks", rank.count}});
    fill.type = "random_rows";
  } else if (fill.type == "assign_value") {
    for (auto& [name, attr] : fill.attrs) {
      if (name.ends_with("values")) KeepShare(attr.floats, whole, rank);
    }
  } else {
    LODE_REQUIRE(fill.type == "fill_constant", "the table '", var.name, "' is filled by ",
                 fill.type,
                 ", which cannot fill a share of it; use a constant, random or given values");
  }
  fill.attrs["shape"].ints.assign(var.shape.begin(), var.shape.end());
  return absl::OkStatus();
}

// The ranks may have been seeded differently, and a key must start alike whichever of them has it.
void ShareSeed(OpDesc& table, Block& block) {
  const std::string seed = table.outputs["Out"][0] + "@seed";
  block.vars[seed] = {.name = seed, .dtype = DType::kInt64, .shape = {1}};
  block.ops.push_back({"fill_constant",
                       {},
                       {{"Out", {seed}}},
                       {{"shape", std::vector<int64_t>{1}},
                        {"dtype", DType::kInt64},
                        {"str_value", Cat(table.attrs["seed"])},
                        {kDeviceAttr, "cpu"}}});
  block.ops.push_back({"broadcast", {{"X", {seed}}}, {{"Out", {seed}}}, {{kDeviceAttr, "cpu"}}});
  table.inputs["SharedSeed"] = {seed};
}

}  // namespace

absl::StatusOr<Program> DistributeStartup(Program startup, const Program& program, Rank rank) {
  LODE_RETURN_IF_ERROR(internal::CheckRank(rank));
  const std::set<std::string> sharded = internal::ShardedVariables(program);
  Block& block = startup.blocks[0];
  for (OpDesc& op : std::exchange(block.ops, {})) {
    const auto out = op.outputs.find("Out");
    const bool fills =
        out != op.outputs.end() && out->second.size() == 1 && block.vars.contains(out->second[0]);
    const std::string name = fills ? out->second[0] : "";
    const bool is_shard = sharded.contains(name);
    if (is_shard) LODE_RETURN_IF_ERROR(FillOnlyShare(op, block.vars[name], rank));
    const bool is_keyed = fills && op.type == "keyed_table";
    if (is_keyed) ShareSeed(op, block);
    block.ops.push_back(std::move(op));
    if (!fills || is_shard || is_keyed) continue;
    block.ops.push_back({"broadcast", {{"X", {name}}}, {{"Out", {name}}}, {{kDeviceAttr, "cpu"}}});
  }
  return startup;
}

}  // namespace lode
