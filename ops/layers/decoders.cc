#include "ops/layers/decoders.h"

#include <algorithm>
#include <vector>

#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"

namespace lode {
namespace {

Vars Joined(Vars first, const Vars& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Var Count(ProgramBuilder& builder, int64_t value) {
  return ops::FillConstant(builder, {1},
                           {.dtype = DType::kInt64, .value = static_cast<double>(value)});
}

// 0, 1 and so on, for the rows of `x` and `more` beyond them.
Var RowNumbers(const Var& x, int64_t more) {
  ProgramBuilder& builder = *x.builder();
  const Var rows = ops::Cast(ops::Slice(ops::ShapeOf(x), {0}, {0}, {1}), DType::kInt64);
  return ops::Range(Count(builder, 0), rows + Count(builder, more), Count(builder, 1));
}

// `carried` ends with the states and then the contexts. Leaves the next states in their place.
Vars TakeStep(const char* name, const StepFunction& step, Vars inputs, Vars& carried, size_t states,
              SourceLocation where) {
  const auto contexts = carried.begin() + static_cast<ptrdiff_t>(states);
  ProgramBuilder& builder = *inputs[0].builder();
  StepResult result =
      step({std::move(inputs), {carried.begin(), contexts}, {contexts, carried.end()}});
  if (result.states.size() == states) {
    std::copy(result.states.begin(), result.states.end(), carried.begin());
  } else {
    builder.Fail(
        Invalid(name, ": the step gives ", result.states.size(), " states, but takes ", states),
        where);
  }
  return result.outputs;
}

}  // namespace

Vars DynamicRnn(const Step& batch, const StepFunction& step, SourceLocation where) {
  if (batch.inputs.empty() || batch.inputs[0].builder() == nullptr) return {};
  ProgramBuilder& builder = *batch.inputs[0].builder();
  const Var table = ops::LodRankTable(batch.inputs[0], {}, where);
  std::vector<TensorArray> inputs;
  for (const Var& input : batch.inputs) {
    if (!input.valid() || input.lod_level() == 0) {
      builder.Fail(Invalid("DynamicRnn: input ", inputs.size(), " must have a LoD"), where);
      return {};
    }
    const TensorArray& steps = inputs.emplace_back(builder, input.shape().With(0, kUnknown),
                                                   input.dtype(), input.lod_level() - 1);
    internal::BlockWriter(builder).Append({"lod_tensor_to_array",
                                           {{"X", {input.name()}}, {"RankTable", {table.name()}}},
                                           {{"Out", {steps.var().name()}}}});
  }
  Vars initial = {Count(builder, 0)};
  for (const Var& each : Joined(batch.states, batch.contexts))
    initial.push_back(ops::ReorderLodTensorByRank(each, table, where));
  // A batch with no rows still takes a step, which gives the outputs their shapes.
  const Var length = ops::ElementwiseMax(ops::MaxSequenceLen(table), Count(builder, 1));

  // The arrays belong outside the loop, but only the step tells how many there must be.
  internal::BlockWriter outside(builder);
  Vars outputs;
  const auto body = [&](const Vars& loop) {
    const Var& position = loop[0];
    Vars current;
    for (const TensorArray& steps : inputs) current.push_back(steps.Read(position, where));
    Vars carried;
    for (size_t i = 1; i < loop.size(); ++i)
      carried.push_back(ops::ShrinkRnnMemory(loop[i], table, position, where));
    for (const Var& output :
         TakeStep("DynamicRnn", step, current, carried, batch.states.size(), where)) {
      builder.Fail(outside.CheckVisible(output), where);
      VarDesc array = output.valid() ? output.desc() : VarDesc();
      array.kind = VarKind::kTensorArray;
      outputs.push_back(outside.Declare("steps", array));
      outside.Append({"write_to_array",
                      {{"X", {output.name()}}, {"I", {position.name()}}},
                      {{"Out", {outputs.back().name()}}}});
    }
    return Joined({ops::Increment(position)}, carried);
  };
  While([&](const Vars& loop) { return ops::LessThan(loop[0], length); }, body, initial, where);
  for (Var& output : outputs) {
    const auto joined = builder.AppendOp("array_to_lod_tensor",
                                         {{"X", {output}}, {"RankTable", {table}}}, {}, 1, where);
    output = joined.empty() ? builder.Fail({}) : joined[0][0];
  }
  return outputs;
}

Sentences BeamSearch(const Vars& states, const Vars& contexts, const StepFunction& step,
                     const BeamOptions& options, SourceLocation where) {
  const Vars given = Joined(states, contexts);
  if (given.empty() || given[0].builder() == nullptr) return {};
  ProgramBuilder& builder = *given[0].builder();
  if (states.empty() || !states[0].valid() || states[0].lod_level() > 0) {
    const Var failed = builder.Fail(
        Invalid("BeamSearch: the first state must have a row for each source, and no LoD"), where);
    return {failed, failed};
  }
  // At first each source has one prefix, of one word.
  const Var offsets = RowNumbers(states[0], 1);
  const Var column =
      ops::LodReset(ops::LodReset(ops::Reshape(RowNumbers(states[0], 0), {-1, 1}), {.y = offsets}),
                    {.y = offsets, .append = true});
  const Var first_ids = ops::FillAnyLike(column, {.value = 0}) + Count(builder, options.start_id);
  const Var first_scores = ops::FillAnyLike(column, {.dtype = states[0].dtype()});
  TensorArray all_ids(builder);
  TensorArray all_scores(builder);
  all_ids.Append(first_ids);
  all_scores.Append(first_scores);

  const auto goes_on = [&](const Vars& loop) {
    return ops::LogicalAnd(ops::LessThan(loop[0], Count(builder, options.max_length)),
                           ops::LogicalNot(ops::IsEmpty(loop[1])));
  };
  const auto body = [&](const Vars& loop) {
    const Var& ids = loop[1];
    const Var& scores = loop[2];
    Vars carried(loop.begin() + 3, loop.end());
    const Var plain_ids = ops::Gather(ids, RowNumbers(ids, 0));
    const Vars outputs = TakeStep("BeamSearch", step, {plain_ids}, carried, states.size(), where);
    if (outputs.size() != 1) {
      builder.Fail(Invalid("BeamSearch: the step gives ", outputs.size(),
                           " outputs, but must give the log-probabilities alone"),
                   where);
      return loop;
    }
    const Var totals = ops::LodReset(outputs[0], {.y = scores}, where) + scores;
    const auto best =
        ops::BeamSearch(totals, ids, scores, options.beam_size, options.end_id, {}, where);
    all_ids.Append(best.selected_ids);
    all_scores.Append(best.selected_scores);
    for (Var& each : carried) each = ops::SequenceGather(each, best.parent_idx, {}, where);
    return Joined({ops::Increment(loop[0]), best.selected_ids, best.selected_scores}, carried);
  };
  While(goes_on, body, Joined({Count(builder, 0), first_ids, first_scores}, given), where);
  const auto found = builder.AppendOp(
      "beam_search_decode", {{"Scores", {all_scores.var()}}, {"Ids", {all_ids.var()}}},
      {{"end_id", options.end_id}, {"beam_size", options.beam_size}}, 2, where);
  return found.empty() ? Sentences{builder.Fail({}), builder.Fail({})}
                       : Sentences{found[0][0], found[1][0]};
}

}  // namespace lode
