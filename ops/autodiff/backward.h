// Public API: adds to a program the ops that compute its gradients.
#pragma once

#include <vector>

#include "framework/builder/program_builder.h"

namespace lode {

struct GradientOptions {
  // What each target's gradient starts as. Where there is none, ones.
  std::vector<Var> target_gradients = {};
  // Treated as constants, as those with `stop_gradient` are.
  std::vector<Var> stop = {};
};

// For each of `inputs`, the gradient of the sum of all the targets' elements. It has the input's
// shape and LoD, and is named <input>@GRAD unless that is taken. It is an empty Var if the targets
// do not depend on that input, or only through a variable with `stop_gradient`.
std::vector<Var> Gradients(const std::vector<Var>& targets, const std::vector<Var>& inputs,
                           const GradientOptions& options = {}, SourceLocation where = {});

struct ParameterGradient {
  Var parameter;
  Var gradient;
};

struct BackwardOptions {
  std::vector<Var> parameters = {};  // All the trainable ones by default.
  std::vector<Var> stop = {};
};

// The gradients of the parameters that `loss`, one number, depends on, sorted by name.
std::vector<ParameterGradient> AppendBackward(const Var& loss, const BackwardOptions& options = {},
                                              SourceLocation where = {});

}  // namespace lode
