// Public API: adds to a program the ops that train its parameters. See docs/training.md.
//
//   optimizer::Minimize(loss, {.rule = optimizer::Adam{.lazy_mode = true}, .learning_rate = 1e-3});
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ops/autodiff/backward.h"

namespace lode::optimizer {

struct Sgd {};

struct Momentum {
  float momentum = 0.9F;
  bool use_nesterov = false;
  float rescale_grad = 1;  // Multiplies the gradient before any decay is added.
};

struct Adagrad {
  float epsilon = 1e-6F;
  float initial_accumulator = 0;
};

struct Adam {
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  bool lazy_mode = false;  // Rows of a sparse table that a step does not use stay as they are.
};

struct AdamW {
  Adam adam = {};
  float weight_decay = 0.01F;  // Each step takes this times the rate off the parameter.
};

// Adagrad with one sum for each row of a matrix, which about halves the memory of a table. For
// other parameters it is Adagrad.
struct RowwiseAdagrad {
  float epsilon = 1e-6F;
  float initial_accumulator = 0;
};

// FTRL-Proximal, whose `l1` makes weights exactly zero.
struct Ftrl {
  float l1 = 0;
  float l2 = 0;
  float lr_power = -0.5F;
};

struct RmsProp {
  float rho = 0.95F;
  float epsilon = 1e-6F;
  float momentum = 0;
  bool centered = false;  // Divides by the gradient's deviation, and not its root mean square.
};

struct Adadelta {
  float rho = 0.95F;
  float epsilon = 1e-6F;
};

struct Adamax {
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
};

// AdamW's step, scaled to the norm of the parameter.
struct Lamb {
  float weight_decay = 0.01F;
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-6F;
  bool always_adapt = false;  // Without this, a parameter with no decay takes Adam's own step.
};

// In a keyed table, a rule and a decay change only the rows that the step has used. The last four
// rules cannot train one.
using Rule = std::variant<Sgd, Momentum, Adagrad, Adam, AdamW, RowwiseAdagrad, Ftrl, RmsProp,
                          Adadelta, Adamax, Lamb>;

// Adds l1 * sign(parameter) + l2 * parameter to the gradient, after clipping.
struct Decay {
  float l1 = 0;
  float l2 = 0;
};

struct ClipByValue {
  float min;
  float max;
};

// Scales down each gradient whose norm is greater.
struct ClipByNorm {
  float max_norm;
};

// Scales down all gradients alike if the norm of all together is greater.
struct ClipByGlobalNorm {
  float max_norm;
};

using Clip = std::variant<std::monostate, ClipByValue, ClipByNorm, ClipByGlobalNorm>;

// How one parameter differs from the rest.
struct Override {
  std::optional<Rule> rule = std::nullopt;
  std::optional<Decay> decay = std::nullopt;
  float rate_factor = 1;
  bool clip = true;
};

struct Options {
  Rule rule = Sgd();
  // A number is kept in the scope as learning_rate_0. A variable may come from schedules.h.
  std::variant<double, Var> learning_rate = 1e-3;
  Decay decay = {};
  Clip clip = {};
  std::map<std::string, Override> overrides = {};  // By the name of the parameter.
  // Names state, given a stem such as w_moment1. By default the stem gets the first of _0, _1 and
  // so on that the program lacks; programs that share a scope but not their state need more.
  std::function<std::string(const std::string& stem)> name_state = nullptr;
};

// Makes each call of the program take one step. Run the startup program after this: it fills the
// optimizer's state too. The ops and the state take the guard of their parameter.
void ApplyGradients(const std::vector<ParameterGradient>& gradients, const Options& options,
                    SourceLocation where = {});

// AppendBackward, whose result it returns, and then ApplyGradients.
std::vector<ParameterGradient> Minimize(const Var& loss, const Options& options,
                                        const BackwardOptions& backward = {},
                                        SourceLocation where = {});

}  // namespace lode::optimizer
