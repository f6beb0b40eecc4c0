#include "ops/transforms/batching/joinable.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "framework/analysis/batch_analysis.h"
#include "framework/base/status.h"
#include "framework/builder/program_builder.h"
#include "framework/graph/import.h"
#include "ops/transforms/batching/hidden_padding.h"
#include "ops/transforms/batching/op_reading.h"
#include "ops/transforms/export/export.h"
#include "ops/transforms/gradients/forward_pass.h"

namespace lode::internal {
namespace {

// What an example draws depends on its place in the batch.
absl::Status CheckDrawsNothing(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    if (node.body != nullptr) LODE_RETURN_IF_ERROR(CheckDrawsNothing(*node.body));
    if (!node.def->traits.random) continue;
    const auto rate = node.attrs.find("dropout_prob");
    const bool drops_nothing = rate == node.attrs.end()
                                   ? node.Is("sequence_attention")
                                   : rate->second.floats == std::vector<double>{0};
    LODE_REQUIRE(drops_nothing || IntegerOfAttr({.attrs = node.attrs}, "is_test", 0) != 0,
                 "its op ", node.def->type, " draws random numbers");
  }
  return absl::OkStatus();
}

// With only what leads to the fetches, in the ops that have batch rules.
absl::StatusOr<Program> WithoutAliases(Program program, const std::vector<std::string>& feeds,
                                       const std::vector<std::string>& fetches) {
  for (const std::string& name : feeds) {
    if (std::ranges::count(program.feeds, name) == 0) program.feeds.push_back(name);
    // Old files declare a number of rows for sequences too.
    VarDesc& feed = program.blocks[0].vars[name];
    if (feed.lod_level > 0 && feed.shape.rank() > 0 && !feed.exact) feed.shape[0] = kUnknown;
  }
  LODE_ASSIGN_OR_RETURN(Program needed, ForInference(program, program.feeds, fetches));
  ProgramBuilder builder(std::move(needed));
  LODE_RETURN_IF_ERROR(ExpandAliases(builder));
  Program expanded = builder.program();
  expanded.feeds = feeds;
  return expanded;
}

void PadIfHarmless(const Program& expanded, const BatchAnalysis& analysis, Joinable& joinable) {
  const std::map<std::string, int> padded = PaddedFeeds(expanded);
  if (padded.empty()) return;
  absl::StatusOr<HiddenPadding> hidden = HidePadding(expanded, analysis);
  if (!hidden.ok()) {
    joinable.why_lengths_must_match = std::string(hidden.status().message());
    return;
  }
  for (Joinable::Feed& feed : joinable.feeds) {
    if (padded.contains(feed.var.name)) feed.steps_axis = padded.at(feed.var.name);
  }
  for (size_t i = 0; i < joinable.fetches.size(); ++i)
    joinable.fetches[i].steps_axes = hidden->axes_of_fetch[i];
  joinable.least_steps = hidden->least_steps;
  joinable.has_padding_feed = hidden->has_padding_feed;
  if (!hidden->has_padding_feed) return;
  hidden->program.feeds = joinable.program.feeds;
  hidden->program.feeds.emplace_back(kPaddingFeed);
  joinable.program = std::move(hidden->program);
}

}  // namespace

absl::StatusOr<Joinable> Joinable::Of(const Program& program, std::vector<std::string> fetches) {
  if (fetches.empty()) fetches = program.fetches;
  LODE_ASSIGN_OR_RETURN(const std::unique_ptr<Graph> graph,
                        ImportProgram(program, fetches, /*fold=*/false));
  LODE_RETURN_IF_ERROR(CheckDrawsNothing(*graph));
  LODE_REQUIRE(graph->scope_writes().empty(), "each run changes its variable '",
               graph->scope_writes()[0].first, "'");
  std::vector<std::string> feeds;
  for (const Value* feed : graph->feeds()) {
    if (!feed->readers.empty() || feed->exports > 0) feeds.push_back(feed->name);
  }
  LODE_ASSIGN_OR_RETURN(const Program expanded, WithoutAliases(program, feeds, fetches));
  LODE_ASSIGN_OR_RETURN(const BatchAnalysis analysis, BatchAnalysis::Of(expanded));

  Joinable joinable = {.program = program, .accepted = {feeds.begin(), feeds.end()}};
  joinable.program.fetches = fetches;
  joinable.accepted.insert(program.feeds.begin(), program.feeds.end());
  bool has_examples = false;
  for (const std::string& name : feeds) {
    const Feed& feed = joinable.feeds.emplace_back(
        Feed{*expanded.FindVar(name), analysis.FactsOf(name).layout.axis});
    LODE_REQUIRE(feed.var.lod_level == 0 || feed.axis == 0, "input '", name,
                 "' has sequences, but a fixed number of rows; declare its first size as -1");
    has_examples |= feed.axis != kNoAxis;
  }
  LODE_REQUIRE(has_examples, "no input has room for a batch; declare a first size of -1");
  for (const std::string& name : fetches) {
    const BatchFacts facts = analysis.FactsOf(name);
    LODE_REQUIRE(facts.mixed_by == nullptr, "examples may affect each other in ",
                 NameOfOp(*facts.mixed_by));
    LODE_REQUIRE(facts.layout.counts == 0, "output '", name, "' counts the examples");
    const int lod_level = expanded.FindVar(name)->lod_level;
    LODE_REQUIRE(lod_level == 0 || facts.layout.axis <= 0, "output '", name,
                 "' has sequences along another axis than its examples");
    joinable.fetches.push_back({name, facts.layout.axis, lod_level});
  }
  LODE_ASSIGN_OR_RETURN(joinable.shares, FindShares(expanded, analysis));
  PadIfHarmless(expanded, analysis, joinable);
  return joinable;
}

}  // namespace lode::internal
