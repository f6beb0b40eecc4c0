#include "tests/support/batch_rule_check.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "executor/plan.h"
#include "framework/analysis/batch_analysis.h"
#include "framework/op/kernel.h"
#include "framework/op/registry.h"
#include "framework/op/signature.h"

namespace lode::test {
namespace {

// Where a feed has its examples, and how many positions the first of them takes.
struct Cleft {
  int axis;
  int64_t first;
};
using Clefts = std::map<std::string, Cleft>;

int64_t ExamplesIn(const Tensor& ragged) { return std::ssize(ragged.lod()[0]) - 1; }

// The ways in which `other` could hold the same examples as `leader` does along `axis`.
std::vector<Cleft> CleftsLike(const Tensor& leader, int axis, const Tensor& other) {
  const bool ragged = axis == 0 && !leader.lod().empty();
  const int64_t examples = ragged ? ExamplesIn(leader) : leader.shape()[axis];
  std::vector<Cleft> clefts;
  for (int own = 0; own < other.shape().rank() && examples > 1; ++own) {
    if (own == 0 && !other.lod().empty()) {
      if (ExamplesIn(other) == examples)
        clefts.push_back({0, CutSequences(other, 0, 1).shape()[0]});
    } else if (ragged && other.shape()[own] == leader.shape()[0]) {
      clefts.push_back({own, CutSequences(leader, 0, 1).shape()[0]});
    } else if (other.shape()[own] == examples) {
      clefts.push_back({own, 1});
    }
  }
  return clefts;
}

// Each choice for the feeds after the leader, up to a number that keeps the tests quick.
std::vector<Clefts> WaysToCut(const Program& program, const TensorMap& inputs, size_t leader,
                              int axis) {
  constexpr size_t kMost = 200;
  const Tensor& first = inputs.at(program.feeds[leader]);
  std::vector<Clefts> ways;
  for (const Cleft& cleft : CleftsLike(first, axis, first)) {
    if (cleft.axis == axis) ways = {{{program.feeds[leader], cleft}}};
  }
  for (size_t i = leader + 1; i < program.feeds.size(); ++i) {
    const size_t without = ways.size();
    for (const Cleft& cleft : CleftsLike(first, axis, inputs.at(program.feeds[i]))) {
      for (size_t k = 0; k < without && ways.size() < kMost; ++k) {
        ways.push_back(ways[k]);
        ways.back()[program.feeds[i]] = cleft;
      }
    }
  }
  return ways;
}

// Declares the variables as a builder would, with the size of the batch unknown.
bool DeclareBatch(Program& program, const TensorMap& inputs, const Clefts& clefts) {
  auto& vars = program.blocks[0].vars;
  for (const auto& [name, cleft] : clefts) vars[name].shape[cleft.axis] = kUnknown;
  const OpDesc& op = program.blocks[0].ops[0];
  const OpDef& def = *FindOp(op.type);
  Signature signature;
  for (const std::vector<std::string>& names : Must(InputNames(def, op))) {
    std::vector<Operand>& slot = signature.inputs.emplace_back();
    for (const std::string& name : names) {
      slot.push_back(TypeOf(vars[name]));
      if (!clefts.contains(name)) slot.back().View(inputs.at(name));
    }
  }
  SlotMap outputs = op.outputs;
  for (const SlotDef& slot : def.outputs)
    signature.outputs.emplace_back(outputs[std::string(slot.name)].size());
  if (!signature.Infer(def, op.attrs).ok()) return false;
  for (size_t slot = 0; slot < def.outputs.size(); ++slot) {
    for (size_t i = 0; const Operand& type : signature.outputs[slot]) {
      VarDesc& var = vars[outputs[std::string(def.outputs[slot].name)][i++]];
      var = {var.name, var.kind, type.dtype, type.shape, type.lod.levels()};
    }
  }
  return true;
}

// The sum of the parts, or where `added` has no bit for an element, that of the first part.
Tensor Added(const std::array<Tensor, 2>& parts, uint64_t added) {
  Tensor sum = Converted(parts[0], DType::kFloat64);
  const Tensor second = Converted(parts[1], DType::kFloat64);
  for (int64_t i = 0; i < std::min(sum.numel(), second.numel()); ++i) {
    if ((added >> (i % 64)) & 1) sum.mutable_values<double>()[i] += second.values<double>()[i];
  }
  return Converted(sum, parts[0].dtype());
}

void ExpectParts(const std::array<Tensor, 2>& parts, const Tensor& whole, BatchLayout layout,
                 bool sums, Tolerance tolerance) {
  if (!layout.has_examples()) {
    EXPECT_TRUE(Near(Added(parts, sums ? ~uint64_t{0} : layout.counts), whole, tolerance));
    return;
  }
  const int axis = layout.axis;
  const std::array<int64_t, 3> bounds = {0, parts[0].shape()[axis], whole.shape()[axis]};
  ASSERT_EQ(bounds[1] + parts[1].shape()[axis], bounds[2]);
  for (const int i : {0, 1}) {
    EXPECT_TRUE(Near(Cut(parts[i], axis, 0, parts[i].shape()[axis]),
                     Cut(whole, axis, bounds[i], bounds[i + 1]), tolerance));
  }
}

void TryCut(Program program, const TensorMap& inputs, const std::vector<Tensor>& results,
            const Clefts& clefts, Tolerance tolerance) {
  if (!DeclareBatch(program, inputs, clefts)) return;
  const internal::BatchEffect effect =
      Must(internal::BatchAnalysis::Of(program)).EffectOf(0, program.blocks[0].ops[0]);
  if (effect.mixing != Mixing::kNone && effect.mixing != Mixing::kSum) return;
  std::array<TensorMap, 2> feeds;
  std::string description = "with examples along";
  for (const std::string& name : program.feeds) feeds[0][name] = feeds[1][name] = inputs.at(name);
  for (const auto& [name, cleft] : clefts) {
    const Tensor& whole = inputs.at(name);
    const bool ragged = cleft.axis == 0 && !whole.lod().empty();
    if (!ragged && !whole.lod().empty()) return;
    feeds[0][name] = ragged ? CutSequences(whole, 0, 1) : Cut(whole, cleft.axis, 0, cleft.first);
    feeds[1][name] = ragged ? CutSequences(whole, 1, ExamplesIn(whole))
                            : Cut(whole, cleft.axis, cleft.first, whole.shape()[cleft.axis]);
    description += Cat(" axis ", cleft.axis, " of ", name);
  }
  SCOPED_TRACE(description);
  Scope scope(inputs);
  const Plan plan = Must(Plan::Compile(program, {.optimize = false}));
  const auto first = plan.Run(scope, feeds[0]);
  const auto second = plan.Run(scope, feeds[1]);
  // A rule promises nothing for parts that the op refuses, such as half of a row to be reshaped.
  for (size_t i = 0; first.ok() && second.ok() && i < results.size(); ++i) {
    ExpectParts({(*first)[i], (*second)[i]}, results[i], effect.outputs.at(program.fetches[i]),
                effect.mixing == Mixing::kSum, tolerance);
  }
}

}  // namespace

void ExpectBatchRule(const Program& program, const TensorMap& inputs,
                     const std::vector<Tensor>& results, Tolerance tolerance) {
  const OpDef& def = *FindOp(program.blocks[0].ops[0].type);
  if (def.follow_batch == nullptr || def.traits.random) return;
  // A rule does not depend on sizes, so large cases would only take time.
  const auto is_unsuitable = [](const auto& input) {
    const Tensor& tensor = input.second;
    const LoD& lod = tensor.lod();
    // An empty outer sequence could not stand alone, as a LoD needs a sequence at each level.
    return tensor.numel() > 500 ||
           (lod.levels() > 1 && std::adjacent_find(lod[0].begin(), lod[0].end()) != lod[0].end());
  };
  if (inputs.size() > 12 || std::ranges::any_of(inputs, is_unsuitable)) return;
  for (size_t leader = 0; leader < program.feeds.size(); ++leader) {
    for (int axis = 0; axis < inputs.at(program.feeds[leader]).shape().rank(); ++axis) {
      for (const Clefts& clefts : WaysToCut(program, inputs, leader, axis)) {
        TryCut(program, inputs, results, clefts, tolerance);
      }
    }
  }
}

Tensor Cut(const Tensor& tensor, int axis, int64_t begin, int64_t end) {
  const AxisSplit split(tensor.shape(), axis);
  const size_t step = split.inner * SizeOf(tensor.dtype());
  std::string bytes;
  for (int64_t outer = 0; tensor.numel() > 0 && outer < split.outer; ++outer) {
    bytes.append(static_cast<const char*>(tensor.data()) + (outer * split.size + begin) * step,
                 (end - begin) * step);
  }
  return Must(Tensor::FromBytes(tensor.dtype(), tensor.shape().With(axis, end - begin),
                                bytes.data(), bytes.size()));
}

Tensor CutSequences(const Tensor& batch, int64_t begin, int64_t end) {
  LoD::Levels levels;
  for (int level = 0; level < batch.lod().levels(); ++level) {
    const absl::Span<const int64_t> offsets = batch.lod()[level];
    levels.emplace_back(offsets.begin() + begin, offsets.begin() + end + 1);
    begin = offsets[begin];
    end = offsets[end];
    for (int64_t& offset : levels.back()) offset -= begin;
  }
  return WithLoD(Cut(batch, 0, begin, end), levels);
}

}  // namespace lode::test
