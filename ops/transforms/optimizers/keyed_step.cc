#include "ops/transforms/optimizers/keyed_step.h"

#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "framework/analysis/keyed_tables.h"
#include "framework/base/check.h"
#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "framework/op/attrs.h"
#include "framework/op/registry.h"
#include "ops/ops.h"
#include "ops/tables/gradients.h"
#include "ops/transforms/optimizers/sparse_lookups.h"

namespace lode::optimizer::internal {
namespace {

using kernels::KeyedLookupAttrs;

// As in Paddle's parameter server, a click counts for ten shows. Scores are kept in shows, as a sum
// of tenths would round, and so reach its threshold late.
constexpr float kShowsInClick = 10;

absl::StatusOr<Var> ShowClickWeights(ProgramBuilder& builder, const KeyedLookupAttrs& lookup,
                                     SourceLocation where) {
  std::vector<Var> terms;
  for (const auto& [name, weight] :
       {std::pair(lookup.show, 1.0F), std::pair(lookup.click, kShowsInClick - 1)}) {
    const Var counts = builder.Find(name);
    LODE_REQUIRE(counts.valid(), "its ShowClickEntry names '", name,
                 "', but the program has no such variable");
    terms.push_back(
        ops::Scale(ops::Reshape(AsDType(counts, DType::kFloat32, where), {-1}, {}, where),
                   {.scale = weight}, where));
  }
  return ops::Sum(terms, where);
}

// Only a lookup whose result is constant stays as in a test.
void AdmitInLookups(const Var& table) {
  Program& program = lode::internal::BlockWriter(*table.builder()).program();
  for (OpDesc& op : program.blocks[0].ops) {
    const std::string* read = lode::internal::KeyedTableOf(op);
    if (read == nullptr || *read != table.name()) continue;
    if (!program.FindVar(op.outputs.at("Out")[0])->stop_gradient) op.attrs["is_test"] = false;
  }
}

// Gathers the attributes of keyed_admit and keyed_update.
struct KeyedRuleAttrs {
  void operator()(const Sgd&) { admit["rule"] = "sgd"; }
  void operator()(const Momentum& rule) {
    admit["rule"] = "momentum";
    update = {{"beta1", rule.momentum}, {"use_nesterov", rule.use_nesterov}};
  }
  void operator()(const Adagrad& rule) {
    admit = {{"rule", "adagrad"}, {"first_state", rule.initial_accumulator}};
    update["epsilon"] = rule.epsilon;
  }
  void operator()(const RowwiseAdagrad& rule) {
    admit = {{"rule", "rowwise_adagrad"}, {"first_state", rule.initial_accumulator}};
    update["epsilon"] = rule.epsilon;
  }
  void operator()(const Adam& rule) {
    admit["rule"] = "adam";
    update = {{"beta1", rule.beta1}, {"beta2", rule.beta2}, {"epsilon", rule.epsilon}};
  }
  void operator()(const AdamW& rule) {
    (*this)(rule.adam);
    update["coeff"] = rule.weight_decay;
  }
  void operator()(const Ftrl& rule) {
    admit["rule"] = "ftrl";
    update = {{"l1", rule.l1}, {"l2", rule.l2}, {"lr_power", rule.lr_power}};
  }
  // ApplyGradients has refused the other rules.
  void operator()(const auto&) const { LODE_CHECK(false); }

  AttrMap admit;
  AttrMap update;
};

}  // namespace

absl::Status KeyedStep::Merge(Step& step, const ProgramIndex& index, SourceLocation where) {
  ProgramBuilder& builder = *step.parameter.builder();
  const DeviceGuard on_host(builder, "cpu");
  SparseLookups lookups(step.parameter, index);
  LODE_REQUIRE(lookups.Add(step.gradient.name()),
               "it can be trained only by lookups outside loops and branches, with their gradient "
               "as it comes or scaled; look the rows up before the loop, and clip with grad_clip");
  std::vector<Var> scores;
  std::map<std::pair<std::string, std::string>, Var> weights;  // By show and click.
  const auto shared_settings = [](const KeyedLookupAttrs& attrs) {
    return std::tuple(attrs.probability, attrs.min_score, attrs.show.empty(), attrs.max_rows,
                      attrs.max_bytes);
  };
  for (size_t i = 0; i < lookups.ids.size(); ++i) {
    const auto& lookup = *static_cast<const KeyedLookupAttrs*>(lookups.attrs[i].get());
    if (i == 0) settings_ = lookup;
    LODE_REQUIRE(shared_settings(lookup) == shared_settings(settings_),
                 "its lookups differ in entry, max_rows or max_bytes; give them all the same");
    if (!(lookup.min_score > 0)) continue;
    Var& weight = weights[{lookup.show, lookup.click}];
    if (!lookup.show.empty() && !weight.valid()) {
      LODE_ASSIGN_OR_RETURN(weight, ShowClickWeights(builder, lookup, where));
    }
    scores.push_back(ops::KeyedScores(lookups.ids[i], {.weights = weight}, where));
  }
  const auto merged = ops::KeyedMerge(step.parameter, lookups.ids, lookups.gradients, lookups.rows,
                                      lookups.padding_ids, {.scores = scores}, where);
  keys_ = merged.keys;
  count_ = merged.count;
  // An earlier update in the same step may add keys and move rows.
  if (index.LastWriter(step.parameter.name()) < 0) found_ = merged.found;
  if (!scores.empty()) totals_ = merged.totals;
  step.gradient = lookups.ScaledAlike(merged.values, where);
  AdmitInLookups(step.parameter);
  return absl::OkStatus();
}

Var KeyedStep::Values(const Step& step, SourceLocation where) const {
  return ops::KeyedLookup(step.parameter, keys_, {.is_test = false}, where).out;
}

void KeyedStep::Update(const Step& step, const Var& rate, const Var& powers,
                       SourceLocation where) const {
  ProgramBuilder& builder = *step.parameter.builder();
  KeyedRuleAttrs attrs;
  std::visit(attrs, step.rule);
  attrs.admit.insert(
      {{"probability", settings_.probability},
       {"min_score", settings_.min_score * (settings_.show.empty() ? 1 : kShowsInClick)},
       {"max_rows", settings_.max_rows},
       {"max_bytes", settings_.max_bytes}});
  ProgramBuilder::Inputs inputs = {{"W", {step.parameter}}, {"Keys", {keys_}}, {"Count", {count_}}};
  if (totals_.valid()) inputs["Totals"] = {totals_};
  if (found_.valid()) inputs["Found"] = {found_};
  const auto admitted = builder.AppendOp("keyed_admit", inputs, attrs.admit, 1, where);
  if (admitted.empty()) return;
  inputs = {{"Param", {step.parameter}}, {"Grad", {step.gradient}}, {"LearningRate", {rate}},
            {"Keys", {keys_}},           {"Rows", admitted[0]},     {"Room", admitted[1]}};
  if (totals_.valid()) inputs["Totals"] = {totals_};
  if (powers.valid()) inputs["Powers"] = {powers};
  builder.AppendOp("keyed_update", inputs, attrs.update, 1, where);
}

}  // namespace lode::optimizer::internal
