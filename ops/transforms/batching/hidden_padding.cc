#include "ops/transforms/batching/hidden_padding.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "framework/analysis/dependencies.h"
#include "framework/base/status.h"
#include "framework/op/batch_rule.h"
#include "framework/op/kernel.h"
#include "framework/op/registry.h"
#include "ops/transforms/batching/op_reading.h"

namespace lode::internal {
namespace {

// Where a variable has its steps. At a request's own steps, it holds what it would hold alone.
struct Steps {
  uint32_t axes = 0;    // The scores of an attention have two.
  uint32_t counts = 0;  // As in BatchLayout.
  bool zeroed = false;  // It is 0 at the added steps of its last axis.

  bool vary() const { return axes != 0 || counts != 0; }
  bool Has(int axis) const { return axis >= 0 && ((axes >> axis) & 1) != 0; }
};

class PaddingHider {
 public:
  PaddingHider(const Program& program, const BatchAnalysis& analysis)
      : source_(program), batch_(analysis), result_{program} {}

  absl::StatusOr<HiddenPadding> Run() && {
    for (const auto& [name, axis] : PaddedFeeds(source_)) steps_[name].axes = 1U << axis;
    result_.program.blocks[0].ops.clear();
    VariableNames written(source_.feeds.begin(), source_.feeds.end());
    for (const OpDesc& op : source_.blocks[0].ops) {
      BlockUsage usage;
      NoteUsage(op, usage);
      std::vector<std::string> varying;
      for (const auto& [name, count] : usage.reads) {
        if (steps_[name].vary()) varying.push_back(name);
      }
      const bool writes_anew = std::ranges::all_of(
          usage.writes, [&](const std::string& name) { return written.insert(name).second; });
      OpDesc kept = op;
      LODE_REQUIRE(!SubBlockOf(op) && writes_anew && (varying.empty() || Follow(kept, varying)),
                   "padding could change ", NameOfOp(op));
      producers_[FirstIn(op.outputs, "Out")] = &op;
      result_.program.blocks[0].ops.push_back(std::move(kept));
    }
    for (const std::string& name : source_.fetches) {
      LODE_REQUIRE(steps_[name].counts == 0, "output '", name, "' counts the steps");
      result_.axes_of_fetch.push_back(steps_[name].axes);
    }
    return std::move(result_);
  }

 private:
  VarDesc& Var(const std::string& name) { return result_.program.blocks[0].vars[name]; }
  int RankOf(const std::string& name) { return Var(name).shape.rank(); }
  Steps& Result(const OpDesc& op) { return steps_[FirstIn(op.outputs, "Out")]; }

  bool Follow(OpDesc& op, const std::vector<std::string>& varying) {
    const std::string_view type = FindOp(op.type)->type;
    const std::string x = FirstIn(op.inputs, "X");
    if (type == "matmul_v2" && steps_[x].axes != 0 && steps_[FirstIn(op.inputs, "Y")].axes != 0)
      return FollowProduct(op);
    if (FollowBatchRule(op, varying)) {
      if (type == "dropout" || type == "assign" || type == "cast")
        Result(op).zeroed = steps_[x].zeroed;
      return true;
    }
    if (type == "softmax") return HideFromSoftmax(op);
    if (type == "reduce_sum") return HideFromSum(op);
    if (type == "reshape2") return FollowSplitHeads(op, varying);
    if (type == "slice") return FollowFirstSteps(op, varying);
    if (type == "range") return FollowPositions(op);
    if (type == "cumsum") {
      Result(op).axes = steps_[x].axes;
      return steps_[x].counts == 0 && IntegerOfAttr(op, "reverse", 0) == 0 &&
             IntegerOfAttr(op, "flatten", 0) == 0;
    }
    const bool broadcasts = FindOp(op.type)->follow_batch == &kernels::FollowElements ||
                            FindOp(op.type)->entry == FindOp("elementwise_add")->entry ||
                            FindOp(op.type)->entry == FindOp("equal")->entry;
    return broadcasts && IntegerOfAttr(op, "axis", -1) == -1 && FollowBroadcast(op);
  }

  // What the op would do if the steps on the axes in `among` were examples.
  BatchEffect EffectOnSteps(const OpDesc& op, uint32_t among) {
    return EffectOf(result_.program, 0, op, [&](std::string_view name) {
      const Steps& steps = steps_[std::string(name)];
      const uint32_t axes = steps.axes & among;
      return BatchFacts{{axes == 0 ? kNoAxis : std::countr_zero(axes), steps.counts},
                        batch_.FactsOf(name).constant};
    });
  }

  // An op that would keep examples apart along an axis keeps steps apart along it too.
  bool FollowBatchRule(const OpDesc& op, const std::vector<std::string>& varying) {
    std::vector<uint32_t> questions = {~0U};
    for (const std::string& name : varying) {
      if (std::popcount(steps_[name].axes) <= 1) continue;
      if (varying.size() > 1) return false;
      questions.clear();
      for (int axis = 0; axis < Shape::kMaxRank; ++axis) {
        if (steps_[name].Has(axis)) questions.push_back(1U << axis);
      }
    }
    std::map<std::string, Steps> results;
    for (const uint32_t among : questions) {
      const BatchEffect effect = EffectOnSteps(op, among);
      if (effect.mixing != Mixing::kNone || !effect.whole_inputs.empty()) return false;
      for (const auto& [name, layout] : effect.outputs) {
        if (layout.has_examples()) results[name].axes |= 1U << layout.axis;
        results[name].counts |= layout.counts;
      }
    }
    for (const auto& [name, steps] : results) steps_[name] = steps;
    return !FindOp(op.type)->traits.data_dependent;
  }

  bool FollowBroadcast(const OpDesc& op) {
    BlockUsage usage;
    NoteUsage(op, usage);
    const int rank = RankOf(FirstIn(op.outputs, "Out"));
    Steps& result = Result(op);
    for (const auto& [name, count] : usage.reads) {
      if (steps_[name].counts != 0 || RankOf(name) > rank) return false;
      result.axes |= steps_[name].axes << (rank - RankOf(name));
    }
    for (const auto& [name, count] : usage.reads) {
      for (int axis = 0; axis < RankOf(name); ++axis) {
        const bool fits = steps_[name].Has(axis) || Var(name).shape[axis] == 1;
        if (result.Has(axis + rank - RankOf(name)) && !fits) return false;
      }
    }
    return true;
  }

  // Queries times keys, or probabilities times values.
  bool FollowProduct(const OpDesc& op) {
    const std::string x = FirstIn(op.inputs, "X");
    const std::string y = FirstIn(op.inputs, "Y");
    const int rank = RankOf(x);
    if (rank < 2 || RankOf(y) != rank) return false;
    const Steps& left = steps_[x];
    const Steps& right = steps_[y];
    if (((left.axes | right.axes) & ((1U << (rank - 2)) - 1)) != 0) return false;
    const int trans_x = IntegerOfAttr(op, "trans_x", 0) != 0 ? 1 : 0;
    const int trans_y = IntegerOfAttr(op, "trans_y", 0) != 0 ? 1 : 0;
    const bool sums_steps = left.Has(rank - 1 - trans_x);
    if (sums_steps != right.Has(rank - 2 + trans_y)) return false;
    if (left.Has(rank - 2 + trans_x)) Result(op).axes |= 1U << (rank - 2);
    if (right.Has(rank - 1 - trans_y)) Result(op).axes |= 1U << (rank - 1);
    return !sums_steps || (left.zeroed && trans_x == 0);
  }

  // [batch, steps, a...] to [batch, steps, b...]. The rule needs to know the batch's size for that.
  bool FollowSplitHeads(const OpDesc& op, const std::vector<std::string>& varying) {
    Shape& from = Var(FirstIn(op.inputs, "X")).shape;
    Shape& to = Var(FirstIn(op.outputs, "Out")).shape;
    if (from.rank() < 2 || to.rank() < 2 || steps_[FirstIn(op.inputs, "X")].axes != 2) return false;
    const int64_t width = from.Product(2, from.rank());
    if (!Known(width) || width != to.Product(2, to.rank())) return false;
    const int64_t sizes[] = {std::exchange(from[0], 1), std::exchange(to[0], 1)};
    const bool follows = FollowBatchRule(op, varying) && Result(op).axes == 2;
    from[0] = sizes[0];
    to[0] = sizes[1];
    return follows;
  }

  // Some of the first steps, as x[:, 0] has, or as many rows of a table as there are steps.
  bool FollowFirstSteps(const OpDesc& op, const std::vector<std::string>& varying) {
    constexpr int64_t kMostRead = 16;  // Shorter requests cannot be padded.
    const std::string x = FirstIn(op.inputs, "Input");
    const std::vector<int64_t> axes = IntegersOfAttr(op, "axes");
    const std::vector<int64_t> starts = IntegersOfAttr(op, "starts");
    const std::vector<int64_t> ends = IntegersOfAttr(op, "ends");
    const std::vector<int64_t> dropped = IntegersOfAttr(op, "decrease_axis");
    BlockUsage usage;
    NoteUsage(op, usage);
    if (varying.size() != 1 || starts.size() != axes.size()) return false;
    if (varying[0] != x) {
      const bool is_end = varying[0] == FirstIn(op.inputs, "EndsTensor") ||
                          varying[0] == FirstIn(op.inputs, "EndsTensorList");
      if (!is_end || steps_[varying[0]].counts != 1 || usage.reads.size() != 2 ||
          axes.size() != 1 || starts[0] != 0 || !dropped.empty()) {
        return false;
      }
      Result(op).axes = 1U << WrapAxis(axes[0], RankOf(x));
      return true;
    }
    if (usage.reads.size() != 1 || ends.size() != axes.size() || steps_[x].counts != 0)
      return false;
    Steps left = steps_[x];
    for (size_t i = 0; i < axes.size(); ++i) {
      const int axis = WrapAxis(axes[i], RankOf(x));
      if (!left.Has(axis)) continue;
      if (starts[i] < 0 || ends[i] <= starts[i] || ends[i] > kMostRead) return false;
      result_.least_steps = std::max(result_.least_steps, ends[i]);
      left.axes &= ~(1U << axis);
    }
    for (int axis = 0; axis < RankOf(x); ++axis) {
      if (left.Has(axis))
        Result(op).axes |= 1U << kernels::AxisAfterDropping(dropped, axis, RankOf(x));
    }
    return true;
  }

  // 0, 1, 2 and so on, one for each step.
  bool FollowPositions(const OpDesc& op) {
    Result(op).axes = 1;
    return steps_[FirstIn(op.inputs, "End")].counts == 1 &&
           batch_.FactsOf(FirstIn(op.inputs, "Start")).constant == 0 &&
           batch_.FactsOf(FirstIn(op.inputs, "Step")).constant == 1;
  }

  bool HideFromSoftmax(OpDesc& op) {
    const std::string x = FirstIn(op.inputs, "X");
    const int axis = WrapAxis(IntegerOfAttr(op, "axis", -1), RankOf(x));
    const std::string padding = PaddingFor(x, axis, /*as_factor=*/false);
    if (padding.empty()) return false;
    op.inputs["X"] = {Apply("elementwise_add", x, padding)};
    Result(op) = {.axes = steps_[x].axes, .zeroed = axis == RankOf(x) - 1};
    return true;
  }

  bool HideFromSum(OpDesc& op) {
    const std::string x = FirstIn(op.inputs, "X");
    if (!std::has_single_bit(steps_[x].axes) || EffectOnSteps(op, ~0U).mixing != Mixing::kSum)
      return false;
    const std::string own = PaddingFor(x, std::countr_zero(steps_[x].axes), /*as_factor=*/true);
    if (own.empty()) return false;
    op.inputs["X"] = {Apply("elementwise_mul", x, own)};
    return true;
  }

  // Adds the padding to `x`, or multiplies by it. If `x` is masked in that way already, the padding
  // joins that mask, where the passes look for it, so that they skip the added steps.
  std::string Apply(const char* type, const std::string& x, const std::string& padding) {
    const OpDesc* masking = producers_[x];
    if (masking == nullptr || masking->type != type || IntegerOfAttr(*masking, "axis", -1) != -1)
      return Emit(type, {{"X", {x}}, {"Y", {padding}}}, {}, x);
    std::string values = FirstIn(masking->inputs, "X");
    std::string mask = FirstIn(masking->inputs, "Y");
    const auto full_axes = [&](const std::string& name) {
      return RankOf(name) - std::ranges::count(Var(name).shape, 1);
    };
    if (full_axes(values) < full_axes(mask)) std::swap(values, mask);
    mask = Emit(type, {{"X", {mask}}, {"Y", {padding}}}, {}, x);
    return Emit(type, {{"X", {values}}, {"Y", {mask}}}, {}, x);
  }

  // The padding, shaped to broadcast against `x`, or "" if it cannot be. As a factor it is 1 at a
  // request's own steps, and 0 at the others.
  std::string PaddingFor(const std::string& x, int steps_axis, bool as_factor) {
    const int batch_axis = batch_.FactsOf(x).layout.axis;
    if (!steps_[x].Has(steps_axis) || batch_axis == kNoAxis || batch_axis >= steps_axis) return "";
    if (!std::exchange(result_.has_padding_feed, true)) {
      Var(kPaddingFeed) = {.name = kPaddingFeed, .shape = {kUnknown, kUnknown}};
      result_.program.feeds.emplace_back(kPaddingFeed);
    }
    std::vector<int32_t> added;
    for (int axis = 0; axis < RankOf(x); ++axis) {
      if (axis != batch_axis && axis != steps_axis) added.push_back(axis);
    }
    std::string padding = kPaddingFeed;
    if (!added.empty()) padding = Emit("unsqueeze2", {{"X", {padding}}}, {{"axes", added}}, x);
    if (as_factor) padding = Emit("isfinite_v2", {{"X", {padding}}}, {}, x);
    if (!as_factor && Var(x).dtype == DType::kFloat32) return padding;
    return Emit("cast", {{"X", {padding}}}, {{"out_dtype", Var(x).dtype}}, x);
  }

  // Appends an op, unless an earlier layer has needed the same. Its result has the rank of `like`.
  std::string Emit(const char* type, const SlotMap& inputs, const AttrMap& attrs,
                   const std::string& like) {
    for (const OpDesc& op : emitted_) {
      if (op.type == type && op.inputs == inputs && op.attrs == attrs)
        return FirstIn(op.outputs, "Out");
    }
    std::string name = Cat(kPaddingFeed, ".", emitted_.size());
    Var(name) = {.name = name,
                 .dtype = Var(like).dtype,
                 .shape = Shape(std::vector<int64_t>(RankOf(like), kUnknown))};
    emitted_.push_back({type, inputs, {{"Out", {name}}}, attrs});
    result_.program.blocks[0].ops.push_back(emitted_.back());
    return name;
  }

  const Program& source_;
  const BatchAnalysis& batch_;
  HiddenPadding result_;
  std::map<std::string, Steps> steps_;
  std::map<std::string, const OpDesc*> producers_;
  std::vector<OpDesc> emitted_;
};

}  // namespace

std::map<std::string, int> PaddedFeeds(const Program& program) {
  std::map<std::string, int> axes;
  for (const std::string& name : program.feeds) {
    const VarDesc& feed = *program.FindVar(name);
    const Shape& shape = feed.shape;
    if (feed.lod_level > 0 || shape.rank() < 2 || Known(shape[0]) ||
        std::count_if(shape.begin(), shape.end(), Known) != shape.rank() - 2) {
      continue;
    }
    axes[name] = std::find_if_not(shape.begin() + 1, shape.end(), Known) - shape.begin();
  }
  return axes;
}

absl::StatusOr<HiddenPadding> HidePadding(const Program& program, const BatchAnalysis& analysis) {
  LODE_REQUIRE(program.FindVar(kPaddingFeed) == nullptr, "the program has an input '", kPaddingFeed,
               "' already");
  return PaddingHider(program, analysis).Run();
}

}  // namespace lode::internal
