// The forward pass is rewritten and then differentiated again, so the backward pass communicates
// wherever the forward pass does. Each rank starts with an equal part of the loss's gradient, and
// so the ranks' gradients of a parameter add up to that of one process.
#include "ops/transforms/distribution/distribute.h"

#include <algorithm>
#include <set>

#include "framework/analysis/batch_analysis.h"
#include "framework/analysis/roles.h"
#include "framework/analysis/sharding.h"
#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "framework/graph/import.h"
#include "framework/op/registry.h"
#include "ops/autodiff/backward.h"
#include "ops/distributed/gradients.h"
#include "ops/layers/control_flow.h"
#include "ops/ops.h"
#include "ops/transforms/distribution/buckets.h"
#include "ops/transforms/distribution/global_batch.h"
#include "ops/transforms/distribution/sharded_lookups.h"
#include "ops/transforms/gradients/forward_pass.h"

namespace lode::internal {
namespace {

// The entry block of a training program.
struct Phases {
  std::vector<OpDesc> forward;
  std::optional<OpDesc> seed;
  std::map<std::string, std::string> gradients;  // By parameter.
  std::vector<OpDesc> updates;
};

// Leaves in `program` only the sub-blocks of the ops that it returns.
absl::StatusOr<Phases> TakePhases(Program& program) {
  Phases phases;
  const bool trains = HasBackwardPass(program);
  for (OpDesc& op : std::exchange(program.blocks[0].ops, {})) {
    if (!HasRole(op, kBackwardRole)) {
      (phases.seed ? phases.updates : phases.forward).push_back(std::move(op));
      continue;
    }
    ClearBlocksOf(op, program);
    if (HasRole(op, kSeedRole) && op.type == "fill_any_like") {
      LODE_REQUIRE(!phases.seed, "it has more than one loss; add them up and minimize that");
      phases.seed = std::move(op);
    } else if (op.type == "reshape_like") {
      const std::string& name = op.outputs["Out"][0];
      const VarDesc* of = program.FindVar(name.substr(0, name.find(kGradientSuffix)));
      if (of != nullptr && of->persistable) phases.gradients[of->name] = name;
    }
  }
  LODE_REQUIRE(phases.seed || !trains, "its gradients do not start from a loss; minimize one");
  for (Block& block : program.blocks) {
    std::erase_if(block.ops, [](const OpDesc& op) { return HasRole(op, kBackwardRole); });
  }
  return phases;
}

class Distributor {
 public:
  Distributor(Program shell, Phases phases, const Program& original,
              std::vector<BlockUsage> by_block, const BatchAnalysis& analysis, Rank rank)
      : builder_(std::move(shell)),
        analysis_(analysis),
        batch_(builder_, analysis, rank),
        phases_(std::move(phases)),
        original_(original),
        by_block_(std::move(by_block)),
        sharded_(ShardedVariables(original)),
        rank_(rank) {}

  absl::StatusOr<Program> Run() && {
    if (rank_.index == 0) WarnOfWholeTables();
    AppendForward();
    if (phases_.seed) LODE_RETURN_IF_ERROR(AppendBackwardPass(*phases_.seed));
    LODE_RETURN_IF_ERROR(AppendUpdates());
    LODE_ASSIGN_OR_RETURN(Program program, builder_.Build({}));
    LODE_RETURN_IF_ERROR(ExpectSameSettings(program));
    return program;
  }

 private:
  void WarnOfWholeTables() const {
    for (const Block& block : original_.blocks) {
      for (const OpDesc& op : block.ops) {
        const VarDesc* table = SparseTableOf(original_, op);
        if (table == nullptr || sharded_.contains(table->name)) continue;
        WarnOnce(Cat("every rank keeps all of the table '", table->name,
                     "'; to shard it, read it only by sparse lookups, outside loops and branches"));
      }
    }
  }

  void AppendForward() {
    const std::vector<OpDesc>& ops = phases_.forward;
    appended_.resize(ops.size());
    for (size_t i = 0; i < ops.size(); ++i) {
      for (const std::string& name : UsageOf(ops[i], by_block_).writes) writers_[name].push_back(i);
    }
    for (size_t i = 0; i < ops.size(); ++i) {
      if (appended_[i]) continue;
      if (TableOf(ops[i]) != nullptr) {
        AppendLookupsFrom(i);
      } else {
        AppendAsItIs(i);
      }
    }
  }

  void AppendAsItIs(size_t index) {
    appended_[index] = true;
    batch_.Append(phases_.forward[index]);
  }

  const std::string* TableOf(const OpDesc& op) const {
    const bool looks_up = op.type == "lookup_table_v2" || op.type == "keyed_lookup";
    const std::string* table = looks_up ? &op.inputs.at("W")[0] : nullptr;
    return table != nullptr && sharded_.contains(*table) ? table : nullptr;
  }

  // With all the later lookups in that table whose ids can be had by now, as one exchange.
  void AppendLookupsFrom(size_t first) {
    const std::string& table = *TableOf(phases_.forward[first]);
    std::vector<OpDesc> lookups;
    for (size_t i = first; i < appended_.size(); ++i) {
      const OpDesc& op = phases_.forward[i];
      if (appended_[i] || TableOf(op) == nullptr || *TableOf(op) != table) continue;
      if (i > first && !AdmitAlike(op, lookups[0])) continue;
      if (i > first && !(WritesAlone(op) && TryToCompute(op.inputs.at("Ids")[0]))) continue;
      appended_[i] = true;
      lookups.push_back(WithIdsAsNeeded(op));
    }
    served_.emplace(
        table, AppendShardedLookups(builder_, lookups, original_.FindVar(table)->shape[0], rank_));
  }

  // Lookups in a keyed table that differ in this treat unknown keys differently.
  static bool AdmitAlike(const OpDesc& a, const OpDesc& b) {
    const auto is_test = [](const OpDesc& op) {
      const auto flag = op.attrs.find("is_test");
      return flag == op.attrs.end() || flag->second == Attribute(true);
    };
    return is_test(a) == is_test(b);
  }

  OpDesc WithIdsAsNeeded(const OpDesc& lookup) {
    return batch_.ReadingWhole(lookup, analysis_.EffectOf(0, lookup).whole_inputs);
  }

  bool WritesAlone(const OpDesc& op) {
    return std::ranges::all_of(UsageOf(op, by_block_).writes, [&](const std::string& name) {
      return writers_[name].size() == 1 && !builder_.Find(name).desc().persistable;
    });
  }

  // Appends early the views that give a variable its last value, if nothing else is needed.
  bool TryToCompute(const std::string& name, int depth = 0) {
    constexpr int kMaxDepth = 16;
    const std::vector<size_t>& writers = writers_[name];
    if (writers.empty() || appended_[writers.back()]) return true;
    const OpDesc& op = phases_.forward[writers.back()];
    const OpDef* def = FindOp(op.type);
    if (def == nullptr || depth == kMaxDepth || !def->traits.view || !WritesAlone(op)) return false;
    for (const auto& [input, count] : UsageOf(op, by_block_).reads) {
      const bool is_later = !writers_[input].empty() && writers_[input].back() >= writers.back();
      if (is_later || !TryToCompute(input, depth + 1)) return false;
    }
    AppendAsItIs(writers.back());
    return true;
  }

  absl::Status AppendBackwardPass(const OpDesc& seed) {
    const Var loss = builder_.Find(seed.inputs.at("X")[0]);
    const auto is_batch = [&](const std::string& feed) {
      return !builder_.Find(feed).shape().known();
    };
    LODE_REQUIRE(original_.feeds.empty() || std::ranges::any_of(original_.feeds, is_batch),
                 "no input has room for a share of a batch; declare their first sizes as -1");
    // If the loss has a row for each example, no other rank has this one's rows.
    const bool is_shared_out = analysis_.FactsOf(loss.name()).layout.has_examples();
    GradientOptions options;
    {
      const DeviceGuard guard(builder_, std::string(seed.device()));
      options.target_gradients = {
          ops::FillAnyLike(loss, {.value = is_shared_out ? 1.0 : 1.0 / rank_.count})};
    }
    if (const auto stopped = seed.attrs.find(kStoppedAttr); stopped != seed.attrs.end()) {
      for (const std::string& name : stopped->second.strings) {
        options.stop.push_back(builder_.Find(name));
      }
    }
    std::vector<Var> inputs;
    for (const auto& [name, gradient] : phases_.gradients) inputs.push_back(builder_.Find(name));
    for (const auto& [table, served] : served_) inputs.push_back(served.rows);
    const std::vector<Var> gradients = Gradients({loss}, inputs, options);

    auto next = gradients.begin();
    std::map<std::string, Var> dense;
    for (const auto& [name, gradient] : phases_.gradients) {
      if (sharded_.contains(name)) {
        Overwrite(builder_.Find(gradient), *next++);
      } else {
        dense[next++->name()] = builder_.Find(gradient);
      }
    }
    for (auto& [table, served] : served_) served.rows = *next++;
    LODE_RETURN_IF_ERROR(builder_.status());
    AppendBucketSums(builder_, dense);
    return absl::OkStatus();
  }

  // The updates are the same on each rank, but for those of shards.
  absl::Status AppendUpdates() {
    std::set<std::string> of_shards = sharded_;
    for (const auto& [name, gradient] : phases_.gradients) {
      if (sharded_.contains(name)) of_shards.insert(gradient);
    }
    for (OpDesc& op : phases_.updates) {
      if (op.type == "keyed_scores") {  // Of this rank's ids. MergeServedRows sends them on.
        writer_.Append(op);
        continue;
      }
      // It was built after the optimizer, unless it is the optimizer's own, for a decay.
      if (const std::string* table = TableOf(op);
          table != nullptr && !of_shards.contains(op.inputs.at("Ids")[0])) {
        AppendShardedLookups(builder_, {WithIdsAsNeeded(op)}, original_.FindVar(*table)->shape[0],
                             rank_);
        continue;
      }
      const BlockUsage usage = UsageOf(op, by_block_);
      if (std::ranges::none_of(usage.reads,
                               [&](auto& read) { return of_shards.contains(read.first); })) {
        batch_.Append(op);
        continue;
      }
      if (op.type == "merge_rows" || op.type == "keyed_merge") MergeServedRows(op);
      LODE_ASSIGN_OR_RETURN(const bool sums, SumsOverShards(op, usage, of_shards));
      if (sums) {
        batch_.AppendSum(op);
      } else {
        writer_.Append(op);
        of_shards.insert(usage.writes.begin(), usage.writes.end());
      }
    }
    return absl::OkStatus();
  }

  // Otherwise the op works row by row. Rows are to a shard what examples are to a share, so the
  // same rules tell which.
  absl::StatusOr<bool> SumsOverShards(const OpDesc& op, const BlockUsage& usage,
                                      const std::set<std::string>& of_shards) const {
    if (op.type == "sum_of_squares") return true;
    LODE_REQUIRE(op.type != "lamb", "Lamb needs the norm of all of '", op.inputs.at("Param")[0],
                 "', but each rank has only some of its rows; give the table an optimizer of its "
                 "own, or look it up without is_sparse");
    // An optimizer finds and picks the rows that a step has used, which each rank can do alone.
    const bool picks_own = op.type == "gather" && of_shards.contains(op.inputs.at("Index")[0]);
    if (op.type == "merge_rows" || op.type == "where_index" || picks_own ||
        op.type.starts_with("keyed_") || op.inputs.contains("Param")) {
      return false;
    }
    const BatchEffect effect = EffectOf(builder_.program(), 0, op, [&](std::string_view name) {
      return BatchFacts{{.axis = of_shards.contains(std::string(name)) ? 0 : kNoAxis}};
    });
    const auto is_shard = [&](const auto& read) { return of_shards.contains(read.first); };
    const auto varies = [&](const auto& read) {
      return analysis_.FactsOf(read.first).layout.varies();
    };
    const auto keeps_rows = [](const auto& output) { return output.second.axis == 0; };
    const bool by_row =
        effect.mixing == Mixing::kNone && std::ranges::all_of(effect.outputs, keeps_rows);
    LODE_REQUIRE(
        (by_row || effect.mixing == Mixing::kSum) && std::ranges::none_of(usage.reads, varies),
        op.type, " needs all of '", std::ranges::find_if(usage.reads, is_shard)->first,
        "', but each rank has only some of its rows; use sums and elementwise ops on it, or "
        "look the table up without is_sparse");
    return !by_row;
  }

  void MergeServedRows(OpDesc& merge) {
    const auto [begin, end] = served_.equal_range(merge.inputs["W"][0]);
    std::multimap<std::string, std::string> own_scores;  // By their ids.
    if (const auto scores = merge.inputs.extract("Scores")) {
      for (size_t i = 0; i < scores.mapped().size() && i < merge.inputs["Ids"].size(); ++i) {
        own_scores.emplace(merge.inputs["Ids"][i], scores.mapped()[i]);
      }
    }
    merge.inputs.erase("Rows");
    const bool is_scored = !own_scores.empty();
    std::vector<std::string>& ids = merge.inputs["Ids"] = {};
    std::vector<std::string>& gradients = merge.inputs["Grad"] = {};
    for (auto served = begin; served != end; ++served) {
      if (!served->second.rows.valid()) continue;
      ids.push_back(served->second.ids.name());
      gradients.push_back(served->second.rows.name());
      if (const Var& numbers = served->second.row_numbers; numbers.valid()) {
        merge.inputs["Rows"].push_back(numbers.name());
      }
      if (!is_scored) continue;
      merge.inputs["Scores"].push_back(
          AppendServedScores(builder_, served->second, own_scores).name());
    }
    merge.attrs["padding_idx"] = std::vector<int64_t>(ids.size(), -1);
  }

  ProgramBuilder builder_;
  BlockWriter writer_{builder_};
  const BatchAnalysis& analysis_;
  GlobalBatch batch_;
  Phases phases_;
  const Program& original_;
  std::vector<BlockUsage> by_block_;
  std::set<std::string> sharded_;
  Rank rank_;
  std::vector<bool> appended_;  // By forward op.
  std::map<std::string, std::vector<size_t>> writers_;
  // By table. After the backward pass, the gradients of the rows.
  std::multimap<std::string, ServedRows> served_;
};

absl::StatusOr<Program> TryToDistribute(const Program& program, Rank rank) {
  LODE_RETURN_IF_ERROR(CheckRank(rank));
  // The slots that the ops need are then known to be there.
  LODE_RETURN_IF_ERROR(ImportProgram(program, {}, /*fold=*/false).status());
  ProgramBuilder expanded(WithShards(program, rank));
  LODE_RETURN_IF_ERROR(ExpandAliases(expanded));
  LODE_ASSIGN_OR_RETURN(Program shell, expanded.Build({}));
  LODE_ASSIGN_OR_RETURN(Phases phases, TakePhases(shell));
  Program stripped = shell;
  std::vector<OpDesc>& ops = stripped.blocks[0].ops = phases.forward;
  ops.insert(ops.end(), phases.updates.begin(), phases.updates.end());
  LODE_ASSIGN_OR_RETURN(std::vector<BlockUsage> by_block, FindBlockUsage(stripped));
  LODE_ASSIGN_OR_RETURN(const BatchAnalysis analysis, BatchAnalysis::Of(stripped));
  return Distributor(std::move(shell), std::move(phases), program, std::move(by_block), analysis,
                     rank)
      .Run();
}

}  // namespace
}  // namespace lode::internal

absl::StatusOr<lode::Program> lode::Distribute(const Program& program, Rank rank) {
  absl::StatusOr<Program> distributed = internal::TryToDistribute(program, rank);
  LODE_RETURN_IF_ERROR(InContext(distributed.status(), "cannot distribute the program"));
  return distributed;
}
