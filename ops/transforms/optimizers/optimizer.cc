#include "ops/optimizer/optimizer.h"

#include <algorithm>
#include <set>

#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "ops/ops.h"
#include "ops/optimizer/gradients.h"
#include "ops/transforms/optimizers/step.h"

namespace lode::optimizer {
namespace {

using internal::Step;

const Adam* AdamOf(const Rule& rule) {
  const auto* decoupled = std::get_if<AdamW>(&rule);
  return decoupled != nullptr ? &decoupled->adam : std::get_if<Adam>(&rule);
}

absl::Status CheckRule(const Rule& rule) {
  const Adam* adam = AdamOf(rule);
  if (adam == nullptr) return absl::OkStatus();
  LODE_REQUIRE(adam->beta1 >= 0 && adam->beta1 < 1 && adam->beta2 >= 0 && adam->beta2 < 1,
               "beta1 is ", adam->beta1, " and beta2 is ", adam->beta2,
               ", but each must be at least 0 and less than 1");
  LODE_REQUIRE(adam->epsilon >= 0, "epsilon is ", adam->epsilon, ", but must not be negative");
  return absl::OkStatus();
}

// Whether the step leaves a row alone when that has no gradient.
bool SparesUnusedRows(const Step& step) {
  if (step.decay.l1 != 0 || step.decay.l2 != 0) return false;
  const Adam* adam = AdamOf(step.rule);
  return adam != nullptr ? adam->lazy_mode : !std::holds_alternative<Momentum>(step.rule);
}

class StepWriter {
 public:
  StepWriter(ProgramBuilder& builder, const Options& options, SourceLocation where)
      : builder_(builder), options_(options), where_(where) {}

  absl::Status Write(const std::vector<ParameterGradient>& gradients) {
    LODE_ASSIGN_OR_RETURN(std::vector<Step> steps, Plan(gradients));
    LODE_ASSIGN_OR_RETURN(const Var rate, LearningRate(steps[0].parameter.dtype()));
    for (Step& step : steps) {
      if (!SparesUnusedRows(step)) continue;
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
      AddDecay(step);
      const Var own_rate = Scaled(rate, step.rate_factor);
      std::visit([&](const auto& rule) { Update(step, own_rate, rule); }, step.rule);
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
    std::string name = options_.name_state ? options_.name_state(stem) : "";
    if (name.empty() || builder_.Find(name).valid()) name = internal::FreeName(builder_, stem);
    return builder_.State(name, shape, dtype, Initializer::Constant(value), where_);
  }

  Var Moment(const Step& step, const char* name, double value = 0) {
    const Var& like = step.parameter;
    return NewState(Cat(like.name(), "_", name), like.shape(), like.dtype(), value);
  }

  Var Power(const Step& step, const char* name, double beta) {
    return NewState(Cat(step.parameter.name(), "_", name), {1}, step.parameter.dtype(), beta);
  }

  Var Scaled(const Var& x, float factor) const {
    return factor == 1 ? x : ops::Scale(x, {.scale = factor}, where_);
  }

  void AddDecay(Step& step) const {
    const auto* momentum = std::get_if<Momentum>(&step.rule);
    std::vector<Var> terms = {Scaled(step.gradient, momentum ? momentum->rescale_grad : 1)};
    if (step.decay.l1 != 0)
      terms.push_back(Scaled(ops::Sign(step.parameter, where_), step.decay.l1));
    if (step.decay.l2 != 0) terms.push_back(Scaled(step.parameter, step.decay.l2));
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
