#include "ops/optimizer/optimizer.h"

#include <algorithm>
#include <set>

#include <map>
#include "absl/strings/str_join.h"
#include "framework/analysis/keyed_tables.h"
#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "ops/ops.h"
#include "ops/optimizer/gradients.h"
#include "ops/transforms/optimizers/keyed_step.h"
#include "ops/transforms/optimizers/step.h"

namespace lode::optimizer {
namespace {

using internal::Step;

const Adam* AdamOf(const Rule& rule) {
  const auto* decoupled = std::get_if<AdamW>(&rule);
  return decoupled != nullptr ? &decoupled->adam : std::get_if<Adam>(&rule);
}

// Of a rule that has no form for some rows alone. Null for any other.
const char* NameIfOnlyDense(const Rule& rule) {
  if (std::holds_alternative<RmsProp>(rule)) return "RMSProp";
  if (std::holds_alternative<Adadelta>(rule)) return "Adadelta";
  if (std::holds_alternative<Adamax>(rule)) return "Adamax";
  return std::holds_alternative<Lamb>(rule) ? "Lamb" : nullptr;
}

template <class AnyRule>
absl::Status CheckAverages(const AnyRule& rule) {
  if constexpr (requires { rule.beta1; }) {
    LODE_REQUIRE(rule.beta1 >= 0 && rule.beta1 < 1 && rule.beta2 >= 0 && rule.beta2 < 1,
                 "beta1 is ", rule.beta1, " and beta2 is ", rule.beta2,
                 ", but each must be at least 0 and less than 1");
  }
  if constexpr (requires { rule.rho; }) {
    LODE_REQUIRE(rule.rho >= 0 && rule.rho <= 1, "rho is ", rule.rho, ", but must be from 0 to 1");
  }
  if constexpr (requires { rule.epsilon; }) {
    LODE_REQUIRE(rule.epsilon >= 0, "epsilon is ", rule.epsilon, ", but must not be negative");
  }
  return absl::OkStatus();
}

absl::Status CheckRule(const Rule& rule) {
  if (const auto* ftrl = std::get_if<Ftrl>(&rule)) {
    LODE_REQUIRE(ftrl->l1 >= 0 && ftrl->l2 >= 0 && ftrl->lr_power < 0, "l1 is ", ftrl->l1,
                 ", l2 is ", ftrl->l2, " and lr_power is ", ftrl->lr_power,
                 ", but the first two must not be negative, and the last must be");
  }
  if (const Adam* adam = AdamOf(rule)) return CheckAverages(*adam);
  return std::visit([](const auto& own) { return CheckAverages(own); }, rule);
}

// The settings that make a step change rows which have no gradient, with their remedies.
std::vector<std::string> WhyEveryRowChanges(const Step& step) {
  std::vector<std::string> causes;
  if (const Adam* adam = AdamOf(step.rule); adam != nullptr && !adam->lazy_mode) {
    causes.emplace_back("Adam moves them all (set lazy_mode)");
  }
  if (std::holds_alternative<Momentum>(step.rule)) {
    causes.emplace_back("Momentum moves them all (use SGD, Adagrad, or Adam with lazy_mode)");
  }
  if (const char* name = NameIfOnlyDense(step.rule)) {
    causes.push_back(Cat(name, " visits them all (use SGD, Adagrad, or Adam with lazy_mode)"));
  }
  if (step.decay.l1 != 0 || step.decay.l2 != 0) {
    causes.emplace_back("weight decay shrinks them all (give the table a decay of 0 of its own)");
  }
  return causes;
}

void WarnOfWholeUpdate(const Var& table, const std::vector<std::string>& causes) {
  constexpr int64_t kLeastRows = 10'000;  // A smaller table costs about what a batch's rows do.
  if (table.shape()[0] < kLeastRows) return;
  WarnOnce(Cat("every step will update all ", table.shape()[0], " rows of the sparse table '",
               table.name(), "', which can be a hundred times as slow as updating the rows used: ",
               absl::StrJoin(causes, ", and ")));
}

class StepWriter {
 public:
  StepWriter(ProgramBuilder& builder, const Options& options, SourceLocation where)
      : builder_(builder), options_(options), where_(where) {}

  absl::Status Write(const std::vector<ParameterGradient>& gradients) {
    LODE_ASSIGN_OR_RETURN(std::vector<Step> steps, Plan(gradients));
    LODE_ASSIGN_OR_RETURN(const Var rate, LearningRate(steps[0].parameter.dtype()));
    for (Step& step : steps) {
      if (const std::string& name = step.parameter.name(); keyed_tables_.contains(name)) {
        LODE_REQUIRE(NameIfOnlyDense(step.rule) == nullptr, NameIfOnlyDense(step.rule),
                     " cannot train the keyed table '", name,
                     "'; give the table an optimizer of its own, such as Adagrad or Adam");
        step.device = "cpu";
        LODE_RETURN_IF_ERROR(
            InContext(keyed_[name].Merge(step, index_, where_), "the keyed table '", name, "'"));
        continue;
      }
      if (const std::vector<std::string> causes = WhyEveryRowChanges(step); !causes.empty()) {
        if (index_.IsSparseTable(step.parameter)) WarnOfWholeUpdate(step.parameter, causes);
        continue;
      }
      internal::TakeRowsIfSparse(step, index_, where_);
      // The other rules leave a row with no gradient alone in any case.
      if (!step.rows.valid() && AdamOf(step.rule) != nullptr &&
          index_.IsSparseTable(step.parameter)) {
        internal::TakeNonzeroRows(step, where_);
      }
    }
    internal::ClipGradients(steps, options_.clip, where_);
    for (Step& step : steps) {
      const DeviceGuard guard(builder_, step.device);
      const auto keyed = keyed_.find(step.parameter.name());
      const bool decays_rows = keyed != keyed_.end() && (step.decay.l1 != 0 || step.decay.l2 != 0);
      AddDecay(step, decays_rows ? keyed->second.Values(step, where_) : step.parameter);
      const Var own_rate = Scaled(rate, step.rate_factor);
      if (keyed != keyed_.end()) {
        keyed->second.Update(step, own_rate, Powers(step), where_);
      } else {
        std::visit([&](const auto& rule) { Update(step, own_rate, rule); }, step.rule);
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::vector<Step>> Plan(const std::vector<ParameterGradient>& gradients) const {
    const lode::internal::BlockWriter writer(builder_);
    LODE_REQUIRE(writer.block() == 0, "it was asked for inside a loop or a branch; ask afterwards");
    for (const auto& [name, unused] : options_.overrides) {
      LODE_REQUIRE(builder_.Find(name).valid(), "there is an override for '", name,
                   "', but the program has no such parameter");
    }
    std::vector<Step> steps;
    std::set<std::string> seen;
    for (const auto& [parameter, gradient] : gradients) {
      LODE_RETURN_IF_ERROR(writer.CheckVisible(parameter));
      const std::string& name = parameter.name();
      LODE_RETURN_IF_ERROR(InContext(writer.CheckVisible(gradient), "the gradient of ", name));
      LODE_REQUIRE(parameter.desc().is_weight() && IsFloating(parameter.dtype()), "'", name,
                   "' is not a floating-point parameter, so it cannot be trained");
      LODE_REQUIRE(seen.insert(name).second, "'", name, "' has two gradients; add them up first");
      LODE_REQUIRE(
          gradient.dtype() == parameter.dtype() && Compatible(gradient.shape(), parameter.shape()),
          "the gradient of '", name, "' is ", gradient.desc(), ", but must be ", parameter.desc());
      const auto found = options_.overrides.find(name);
      static constexpr Override kNone;
      const Override& own = found != options_.overrides.end() ? found->second : kNone;
      steps.push_back({parameter, gradient, Var(), index_.DeviceOf(parameter),
                       own.rule.value_or(options_.rule), own.decay.value_or(options_.decay),
                       own.rate_factor, own.clip});
      LODE_RETURN_IF_ERROR(CheckRule(steps.back().rule));
    }
    return steps;
  }

  absl::StatusOr<Var> LearningRate(DType dtype) {
    const DeviceGuard on_host(builder_, "cpu");
    if (const auto* number = std::get_if<double>(&options_.learning_rate)) {
      LODE_REQUIRE(*number >= 0, "the learning rate is ", *number, ", but must not be negative");
      return NewState("learning_rate", {1}, dtype, *number);
    }
    const Var rate = std::get<Var>(options_.learning_rate);
    LODE_RETURN_IF_ERROR(
        InContext(lode::internal::BlockWriter(builder_).CheckVisible(rate), "the learning rate"));
    LODE_REQUIRE(IsFloating(rate.dtype()) && Compatible(rate.shape().numel(), 1),
                 "the learning rate '", rate.name(), "' is ", rate.desc(),
                 ", but must be one floating-point number");
    return internal::AsDType(rate, dtype, where_);
  }

  Var NewState(const std::string& stem, const Shape& shape, DType dtype, double value) {
    return NewState(stem, shape, dtype, Initializer::Constant(value));
  }

  Var NewState(const std::string& stem, const Shape& shape, DType dtype, const Initializer& fill) {
    std::string name = options_.name_state ? options_.name_state(stem) : "";
    if (name.empty() || builder_.Find(name).valid()) name = internal::FreeName(builder_, stem);
    return builder_.State(name, shape, dtype, fill, where_);
  }

  Var Moment(const Step& step, const char* name, double value = 0) {
    const Var& like = step.parameter;
    return NewState(Cat(like.name(), "_", name), like.shape(), like.dtype(), value);
  }

  Var Power(const Step& step, const char* name, double beta) {
    return NewState(Cat(step.parameter.name(), "_", name), {1}, step.parameter.dtype(), beta);
  }

  // Both of Adam's, for a keyed table. Not valid() for another rule.
  Var Powers(const Step& step) {
    const Adam* adam = AdamOf(step.rule);
    if (adam == nullptr) return {};
    return NewState(Cat(step.parameter.name(), "_beta_pow_acc"), {2}, DType::kFloat32,
                    {"assign_value", {{"fp32_values", std::vector{adam->beta1, adam->beta2}}}});
  }

  Var Scaled(const Var& x, float factor) const {
    return factor == 1 ? x : ops::Scale(x, {.scale = factor}, where_);
  }

  void AddDecay(Step& step, const Var& values) const {
    const auto* momentum = std::get_if<Momentum>(&step.rule);
    std::vector<Var> terms = {Scaled(step.gradient, momentum ? momentum->rescale_grad : 1)};
    if (step.decay.l1 != 0) terms.push_back(Scaled(ops::Sign(values, where_), step.decay.l1));
    if (step.decay.l2 != 0) terms.push_back(Scaled(values, step.decay.l2));
    step.gradient = terms.size() == 1 ? terms[0] : ops::Sum(terms, where_);
  }

  void Update(const Step& step, const Var& rate, const Sgd&) {
    ops::Sgd(step.parameter, step.gradient, rate, {.rows = step.rows}, where_);
  }

  void Update(const Step& step, const Var& rate, const Momentum& rule) {
    ops::Momentum(step.parameter, step.gradient, rate, Moment(step, "velocity"), rule.momentum,
                  {.use_nesterov = rule.use_nesterov}, where_);
  }

  void Update(const Step& step, const Var& rate, const Adagrad& rule) {
    ops::Adagrad(step.parameter, step.gradient, rate,
                 Moment(step, "moment", rule.initial_accumulator),
                 {.rows = step.rows, .epsilon = rule.epsilon}, where_);
  }

  void Update(const Step& step, const Var& rate, const RowwiseAdagrad& rule) {
    const Var& matrix = step.parameter;
    if (matrix.shape().rank() != 2) {
      return Update(step, rate, Adagrad{rule.epsilon, rule.initial_accumulator});
    }
    const Var moment = NewState(Cat(matrix.name(), "_row_moment"), matrix.shape().With(1, 1),
                                matrix.dtype(), rule.initial_accumulator);
    ops::RowwiseAdagrad(matrix, step.gradient, rate, moment,
                        {.rows = step.rows, .epsilon = rule.epsilon}, where_);
  }

  void Update(const Step& step, const Var& rate, const Ftrl& rule) {
    const Var squared = Moment(step, "squared");
    ops::Ftrl(step.parameter, step.gradient, rate, squared, Moment(step, "linear"),
              {.rows = step.rows, .l1 = rule.l1, .l2 = rule.l2, .lr_power = rule.lr_power}, where_);
  }

  // State is made in statements of its own, since arguments are evaluated in any order.
  void Update(const Step& step, const Var& rate, const RmsProp& rule) {
    const Var momentum = Moment(step, "momentum");
    const Var square = Moment(step, "mean_square");
    ops::RmsProp(step.parameter, step.gradient, rate, momentum, square, Moment(step, "mean_grad"),
                 {.decay = rule.rho,
                  .epsilon = rule.epsilon,
                  .momentum = rule.momentum,
                  .centered = rule.centered},
                 where_);
  }

  void Update(const Step& step, const Var& rate, const Adadelta& rule) {
    const Var square = Moment(step, "_avg_squared_grad");
    ops::Adadelta(step.parameter, step.gradient, rate, square, Moment(step, "_avg_squared_update"),
                  {.rho = rule.rho, .epsilon = rule.epsilon}, where_);
  }

  void Update(const Step& step, const Var& rate, const Adamax& rule) {
    const Var mean = Moment(step, "moment");
    const Var most = Moment(step, "inf_norm");
    ops::Adamax(step.parameter, step.gradient, rate, mean, most,
                Power(step, "beta1_pow_acc", rule.beta1),
                {.beta1 = rule.beta1, .beta2 = rule.beta2, .epsilon = rule.epsilon}, where_);
  }

  void Update(const Step& step, const Var& rate, const Lamb& rule) {
    const Var first = Moment(step, "moment1");
    const Var second = Moment(step, "moment2");
    const Var first_power = Power(step, "beta1_pow_acc", rule.beta1);
    ops::Lamb(step.parameter, step.gradient, rate, first, second, first_power,
              Power(step, "beta2_pow_acc", rule.beta2),
              {.weight_decay = rule.weight_decay,
               .beta1 = rule.beta1,
               .beta2 = rule.beta2,
               .epsilon = rule.epsilon,
               .always_adapt = rule.always_adapt},
              where_);
  }

  void Update(const Step& step, const Var& rate, const Adam& rule) {
    UpdateByAdam("adam", step, rate, rule, {});
  }

  void Update(const Step& step, const Var& rate, const AdamW& rule) {
    UpdateByAdam("adamw", step, rate, rule.adam,
                 {{"coeff", rule.weight_decay}, {"with_decay", rule.weight_decay != 0}});
  }

  void UpdateByAdam(const char* type, const Step& step, const Var& rate, const Adam& rule,
                    AttrMap attrs) {
    attrs.insert({{"beta1", rule.beta1},
                  {"beta2", rule.beta2},
                  {"epsilon", rule.epsilon},
                  {"lazy_mode", rule.lazy_mode}});
    ProgramBuilder::Inputs inputs = {{"Param", {step.parameter}},
                                     {"Grad", {step.gradient}},
                                     {"LearningRate", {rate}},
                                     {"Moment1", {Moment(step, "moment1")}},
                                     {"Moment2", {Moment(step, "moment2")}},
                                     {"Beta1Pow", {Power(step, "beta1_pow_acc", rule.beta1)}},
                                     {"Beta2Pow", {Power(step, "beta2_pow_acc", rule.beta2)}}};
    if (step.rows.valid()) inputs["Rows"] = {step.rows};
    builder_.AppendOp(type, inputs, std::move(attrs), 1, where_);
  }

  ProgramBuilder& builder_;
  const internal::ProgramIndex index_{builder_};
  const VariableNames keyed_tables_ = lode::internal::KeyedTables(builder_.program());
  std::map<std::string, internal::KeyedStep> keyed_;
  const Options& options_;
  SourceLocation where_;
};

}  // namespace

void ApplyGradients(const std::vector<ParameterGradient>& gradients, const Options& options,
                    SourceLocation where) {
  ProgramBuilder* builder = gradients.empty() ? nullptr : gradients[0].parameter.builder();
  if (builder == nullptr || !builder->status().ok()) return;
  const absl::Status status = StepWriter(*builder, options, where).Write(gradients);
  if (!status.ok()) builder->Fail(InContext(status, "optimizer"), where);
}

std::vector<ParameterGradient> Minimize(const Var& loss, const Options& options,
                                        const BackwardOptions& backward, SourceLocation where) {
  std::vector<ParameterGradient> gradients = AppendBackward(loss, backward, where);
  if (gradients.empty() && loss.builder() != nullptr) {
    loss.builder()->Fail(Invalid("the loss '", loss.name(),
                                 "' depends on no trainable parameter; check trainable and "
                                 "stop_gradient, or for a loaded program list the parameters"),
                         where);
  }
  ApplyGradients(gradients, options, where);
  return gradients;
}

}  // namespace lode::optimizer
