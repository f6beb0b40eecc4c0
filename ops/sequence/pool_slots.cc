// The optimised path of sequence_pool, which takes in the lookup before it and the concat after it.
#include <string>

#include "absl/strings/str_split.h"
#include "ops/nn/args.h"
#include "ops/nn/embedding.h"
#include "ops/sequence/graph_edits.h"
#include "ops/sequence/pool.h"
#include "ops/simd/sequence.h"

namespace lode::kernels {
namespace {

// Also starts loading their rows, as a large table is not in the cache.
absl::Status CheckSlotIds(const PoolSlotsArgs& op, size_t index, const PooledSlot& slot) {
  const int64_t count = op.ids[index]->numel();
  for (int64_t i = 0; i < count; ++i) {
    if (slot.ids[i] >= 0 && slot.ids[i] < slot.table_rows) {
      __builtin_prefetch(slot.rows + slot.ids[i] * slot.width);
    } else if (!IsPaddingId(slot.ids[i], op.attrs.padding_idx)) {
      absl::Status error = IdOutsideTable(slot.ids[i], i / slot.ids_per_row, slot.table_rows);
      if (op.ids.size() == 1) return error;
      const std::vector<std::string> names = absl::StrSplit(op.attrs.id_names, '\n');
      return InContext(error, names[index]);
    }
  }
  return absl::OkStatus();
}

// As errors should name it: by the feed behind any change of shape.
std::string NameOfIds(const Value* ids) {
  const Value& origin = BehindViews(*ids);
  return Cat(origin.source == Value::Source::kFeed ? "feed '" : "variable '", origin.name, "'");
}

// The lookup that serves only `pool`, or null.
Node* LookupBefore(const Node& pool) {
  Node* lookup = pool.input("X")->producer;
  if (lookup == nullptr || !lookup->Is("lookup_table_v2") || Graph::SoleReader(*lookup) != &pool) {
    return nullptr;
  }
  // These two read one row, so a GPU would pass over bad ids in the others.
  const SequencePoolType type = pool.attrs_as<SequencePoolAttrs>().pooltype;
  if (type == SequencePoolType::kFirst || type == SequencePoolType::kLast) return nullptr;
  return lookup->input("Ids")->Is(DType::kInt64) ? lookup : nullptr;
}

void LowerPool(Graph& graph, Node& pool) {
  if (!pool.output()->Is(DType::kFloat32)) return;
  AttrMap attrs = {{"pool", Attribute::Opaque(pool.attrs_as<SequencePoolAttrs>())}};
  if (Node* lookup = LookupBefore(pool)) {
    attrs["padding_idx"] = lookup->attrs_as<LookupTableAttrs>().padding_idx;
    graph.Fuse({lookup, &pool}, "pool_slots",
               {{"Rows", {lookup->input("W")}}, {"Ids", {lookup->input("Ids")}}}, attrs);
  } else {
    graph.Fuse({&pool}, "pool_slots", {{"Rows", {pool.input("X")}}}, attrs);
  }
}

bool CanPoolBeside(const std::vector<Node*>& run, const Node& next) {
  return next.Is("pool_slots") && (run.empty() || run[0]->attrs == next.attrs) &&
         next.inputs[0].size() == 1;
}

AttrMap JoinedPoolAttrs(const std::vector<Node*>& run) {
  std::string names;
  for (const Node* pool : run) {
    if (const Value* ids = pool->input("Ids")) names += NameOfIds(ids) + '\n';
  }
  AttrMap attrs = run[0]->attrs;
  attrs["id_names"] = names;
  return attrs;
}

}  // namespace

absl::Status Infer(const PoolSlotsArgs& op) {
  const InputList batches = op.ids.empty() ? op.rows : op.ids;
  const LoD& lod = batches[0]->lod;
  int64_t columns = 0;
  for (size_t i = 0; i < batches.size(); ++i) {
    LODE_RETURN_IF_ERROR(CheckRagged("X", *batches[i]));
    if (!op.ids.empty()) LODE_RETURN_IF_ERROR(CheckRank("W", *op.rows[i], 2));
    LODE_REQUIRE(Compatible(batches[i]->lod.sequences(), lod.sequences()), "input ", i, " has ",
                 batches[i]->lod.sequences(), " sequences and input 0 has ", lod.sequences(),
                 ", but they are pooled side by side, so they need as many");
    columns = AddSizes(columns, op.rows[i]->shape.back());
  }
  op.out.shape = batches[0]->shape;
  if (!op.ids.empty()) op.out.shape.Append(columns);
  op.out.shape[op.out.rank() - 1] = columns;
  op.out.shape[0] = lod.sequences();
  op.out.lod = lod.WithoutInnermost();
  return absl::OkStatus();
}

absl::Status RunCpu(const PoolSlotsArgs& op) {
  simd::RowPooling pooling = {.kind = TunedPoolKind(op.attrs.pool.pooltype),
                              .empty_value = op.attrs.pool.pad_value,
                              .sequences = op.out.rows(),
                              .zero_id = op.attrs.padding_idx,
                              .out = op.out.as<float>(),
                              .out_stride = op.out.row_size()};
  for (size_t i = 0; i < op.ids.size(); ++i) {
    LODE_RETURN_IF_ERROR(CheckSlotIds(op, i, PooledSlot::Of(op, i, Side::kHost)));
  }
  if (op.out.numel() == 0) return absl::OkStatus();
  for (size_t i = 0; i < op.rows.size(); ++i) {
    const PooledSlot slot = PooledSlot::Of(op, i, Side::kHost);
    pooling.offsets = slot.offsets;
    pooling.rows = slot.rows;
    pooling.width = slot.width;
    pooling.id_stride = slot.ids_per_row;
    for (int64_t column = 0; column < slot.ids_per_row; ++column, pooling.out += slot.width) {
      pooling.ids = slot.ids != nullptr ? slot.ids + column : nullptr;
      simd::PoolRows(pooling);
    }
  }
  return absl::OkStatus();
}

void FusePooling(Graph& graph) {
  graph.ForEach("sequence_pool", [&](Node& pool) { LowerPool(graph, pool); });
  JoinSideBySide(graph, CanPoolBeside, JoinedPoolAttrs);
}

}  // namespace lode::kernels
