#include "framework/graph/paired_rows.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "framework/analysis/roles.h"
#include "framework/op/kernel.h"
#include "framework/op/signature.h"

namespace lode::internal {
namespace {

constexpr std::string_view kBroadcastingOps[] = {"broadcast_tensors", "equal",      "greater_equal",
                                                 "greater_than",      "less_equal", "less_than",
                                                 "not_equal"};
constexpr std::string_view kRowWiseOps[] = {"accuracy",
                                            "bce_loss",
                                            "cos_sim",
                                            "crf_decoding",
                                            "cross_entropy",
                                            "cvm",
                                            "gru_unit",
                                            "linear_chain_crf",
                                            "log_loss",
                                            "masked_select",
                                            "sequence_scatter",
                                            "sigmoid_cross_entropy_with_logits",
                                            "softmax_with_cross_entropy",
                                            "sum",
                                            "where"};

bool HasLoD(const Value* value) { return value->typed && !value->type.lod.empty(); }

// Whether the op combines each row of `first` with the same row of `other`.
bool PairsRows(const Node& node, const Value& first, const Value& other) {
  const std::string_view type = node.def->type;
  const auto integer = [&](const char* name, int64_t otherwise) {
    const auto attr = node.attrs.find(name);
    return attr == node.attrs.end() || attr->second.ints.empty() ? otherwise : attr->second.ints[0];
  };
  // A gradient may have any LoD.
  if ((integer(kRoleAttr, 0) & kBackwardRole) != 0) return false;
  const int rank = first.type.rank();
  if (type.starts_with("elementwise_") || type.starts_with("logical_") ||
      type.starts_with("bitwise_") || std::ranges::count(kBroadcastingOps, type) > 0) {
    return other.type.rank() == rank || integer("axis", -1) == 0;
  }
  if (type == "concat" || type == "stack" || type.ends_with("_along_axis")) {
    const int64_t axis = integer(type.ends_with("_along_axis") ? "Axis" : "axis", 0);
    return !node.has_run_time_attrs() && axis != 0 && axis != -node.output()->type.rank();
  }
  if (type == "matmul_v2") {
    const bool sums_over_rows =
        rank == 2 && integer("trans_x", 0) != 0 && integer("trans_y", 0) == 0;
    return other.type.rank() == rank && (rank != 2 || sums_over_rows);
  }
  // The rows of that X are sequences, not steps.
  if (type == "sequence_scatter" && &first == node.input("X")) return false;
  return std::ranges::count(kRowWiseOps, type) > 0;
}

class OffsetChecker {
 public:
  explicit OffsetChecker(Graph& graph) : graph_(graph) {}

  // To be shown each node in order, before any is given to InsertChecks.
  void FindChecks(const Node& node) {
    if (node.body != nullptr) RequirePairedOffsets(*node.body);
    if (node.def->traits.control) return;
    std::vector<Value*> ragged;
    for (const std::vector<Value*>& slot : node.inputs) {
      std::ranges::copy_if(slot, std::back_inserter(ragged), HasLoD);
    }
    for (auto input = ragged.begin(); input != ragged.end(); ++input) {
      const auto partner = std::find_if(ragged.begin(), input, [&](const Value* earlier) {
        return PairsRows(node, *earlier, **input);
      });
      if (partner == input) continue;
      Value* early = SourceOf(*partner);
      Value* late = SourceOf(*input);
      if (late->id < early->id) std::swap(early, late);
      if (early != late) checks_[late].try_emplace(early->id, Check{early, node.origins});
    }
    if (!ragged.empty()) FollowOffsets(node);
  }

  // The later source is checked before its first use, where that stands in the way of no fusion.
  void InsertChecks(Node& node) {
    for (std::vector<Value*>& slot : node.inputs) {
      for (Value*& input : slot) {
        const auto checks = checks_.find(input);
        if (checks == checks_.end()) continue;
        Value*& checked = checked_.try_emplace(input, input).first->second;
        for (const auto& [id, check] : std::exchange(checks->second, {})) {
          checked = graph_.Insert(node, "same_offsets", {{"X", {checked}}, {"Like", {check.like}}});
          checked->name = input->name;
          if (checked->producer != nullptr) checked->producer->origins = check.origins;
        }
        input->readers.erase(std::ranges::find(input->readers, &node));
        checked->readers.push_back(&node);
        input = checked;
      }
    }
  }

 private:
  struct Check {
    Value* like;
    std::vector<Origin> origins;  // Of the op that needs it.
  };

  Value* SourceOf(Value* value) const {
    const auto source = sources_.find(value);
    return source != sources_.end() ? source->second : value;
  }

  // Only an op's inference knows whether it passes offsets on, so this gives each ragged input
  // made-up offsets of its own, and looks for those very ones among the outputs.
  void FollowOffsets(const Node& node) {
    Signature signature;
    std::map<std::pair<const int64_t*, int>, Value*> givers;
    for (const std::vector<Value*>& slot : node.inputs) {
      std::vector<Operand>& operands = signature.inputs.emplace_back();
      for (Value* input : slot) {
        if (!input->typed) return;
        Operand& operand = operands.emplace_back(input->type);
        if (operand.lod.empty()) continue;
        if (!operand.lod.known()) {
          LoD::Levels lengths(operand.lod.levels(), {1});
          if (Known(operand.rows())) lengths.back() = {operand.rows()};
          operand.lod = LoD::FromLengths(lengths).value_or(operand.lod);
        }
        if (operand.lod.known()) givers[IdentityOf(operand.lod)] = input;
      }
    }
    for (const std::vector<Value*>& slot : node.outputs)
      signature.outputs.emplace_back(slot.size());
    if (!signature.Infer(*node.def, node.attrs).ok()) return;
    for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
      for (size_t i = 0; i < node.outputs[slot].size(); ++i) {
        const LoD& lod = signature.outputs[slot][i].lod;
        if (lod.empty() || !lod.known()) continue;
        const auto giver = givers.find(IdentityOf(lod));
        if (giver != givers.end()) sources_[node.outputs[slot][i]] = SourceOf(giver->second);
      }
    }
  }

  static std::pair<const int64_t*, int> IdentityOf(const LoD& lod) {
    return {lod.innermost().data(), lod.levels()};
  }

  Graph& graph_;
  std::map<const Value*, Value*> sources_;  // The earliest value that has the same offsets.
  std::map<const Value*, std::map<int, Check>> checks_;  // By the later source and the other's id.
  std::map<const Value*, Value*> checked_;  // What stands for a source once it has been checked.
};

}  // namespace

bool WasBuilt(const Program& program) {
  return !program.feeds.empty() && std::ranges::all_of(program.feeds, [&](const std::string& name) {
    const VarDesc* feed = program.FindVar(name);
    return feed != nullptr && feed->exact;
  });
}

void RequirePairedOffsets(Graph& graph) {
  OffsetChecker checker(graph);
  graph.ForEach([&](Node& node) { checker.FindChecks(node); });
  graph.ForEach([&](Node& node) { checker.InsertChecks(node); });
}

}  // namespace lode::internal
