// Turns sequence_pool, with the lookup before it and the concat after it, into pool_features.
#include <string>

#include "absl/strings/str_split.h"
#include "ops/nn/args.h"
#include "ops/passes.h"
#include "ops/sequence/args.h"
#include "ops/sequence/rewrites/graph_edits.h"

namespace lode::kernels {
namespace {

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
    graph.Fuse({lookup, &pool}, "pool_features",
               {{"Rows", {lookup->input("W")}}, {"Ids", {lookup->input("Ids")}}}, attrs);
  } else {
    graph.Fuse({&pool}, "pool_features", {{"Rows", {pool.input("X")}}}, attrs);
  }
}

bool CanPoolBeside(const std::vector<Node*>& run, const Node& next) {
  return next.Is("pool_features") && (run.empty() || run[0]->attrs == next.attrs) &&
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

void FusePooling(Graph& graph) {
  graph.ForEach("sequence_pool", [&](Node& pool) { LowerPool(graph, pool); });
  JoinSideBySide(graph, CanPoolBeside, JoinedPoolAttrs);
}

}  // namespace lode::kernels
