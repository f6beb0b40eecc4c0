#include "tests/support/gradient_check.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <random>

#include "executor/plan.h"
#include "framework/base/status.h"
#include "ops/autodiff/backward.h"
#include "tests/support/fuzz_case.h"

namespace lode::test {
namespace {

bool IsWide(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kFloat64; }

// The case as one function of some variables.
class WeightedSum {
 public:
  WeightedSum(GradientCase test, bool in_float64) : test_(std::move(test)) {
    for (auto& [name, tensor] : test_.inputs) {
      if (!IsWide(tensor.dtype()) || test_.settings.contains(name)) continue;
      if (in_float64) tensor = Converted(tensor, DType::kFloat64);
      test_.program.blocks[0].vars.at(name).dtype = tensor.dtype();
      variables.push_back(name);
    }
    if (in_float64) WidenDeclarations();
  }

  // False if there is nothing to differentiate.
  bool Prepare() {
    if (variables.empty()) return false;
    forward_ = Must(Plan::Compile(test_.program, {.optimize = false}));
    results_ = Run(*forward_, test_.inputs);
    for (size_t i = 0; i < results_.size(); ++i) {
      const Tensor& result = results_[i];
      if (!IsWide(result.dtype())) continue;
      Tensor weights = Random(result.shape(), /*seed=*/static_cast<int>(i) + 91, 0.25, 1);
      // An infinite or NaN result is left out, so that it does not hide the others' derivatives.
      const Tensor values = Converted(result, DType::kFloat64);
      for (int64_t k = 0; k < result.numel(); ++k) {
        if (!std::isfinite(values.values<double>()[k])) weights.mutable_values<float>()[k] = 0;
      }
      weights_[i] = Converted(weights, result.dtype());
    }
    return !weights_.empty();
  }

  const Tensor& input(const std::string& name) const { return test_.inputs.at(name); }
  bool all_float64() const {
    return std::ranges::all_of(weights_,
                               [](auto& w) { return w.second.dtype() == DType::kFloat64; });
  }

  // The change in the sum if one element moves by `step`. NaN if the results change in shape.
  double Change(const std::string& name, int64_t element, double step) const {
    TensorMap inputs = test_.inputs;
    inputs[name].mutable_values<double>()[element] += step;
    Scope scope(inputs);
    const auto moved = forward_->Run(scope, Feeds(inputs));
    double change = 0;
    for (const auto& [i, weights] : weights_) {
      if (!moved.ok() || (*moved)[i].shape() != weights.shape()) return std::nan("");
      const Tensor w = Converted(weights, DType::kFloat64);
      const Tensor before = Converted(results_[i], DType::kFloat64);
      const Tensor after = Converted((*moved)[i], DType::kFloat64);
      const auto from = before.values<double>();
      const auto to = after.values<double>();
      const auto weight = w.values<double>();
      for (size_t k = 0; k < weight.size(); ++k) {
        const bool stays = to[k] == from[k] || (std::isnan(to[k]) && std::isnan(from[k]));
        if (!stays) change += weight[k] * (to[k] - from[k]);
      }
    }
    return change;
  }

  // For each of `variables`.
  absl::StatusOr<std::vector<Tensor>> Gradients(const CompileOptions& options,
                                                bool sizes_known) const {
    Program program = test_.program;
    for (auto& [name, var] : program.blocks[0].vars) {
      if (sizes_known || var.persistable || var.shape.rank() == 0 ||
          std::ranges::count(variables, name) == 0) {
        continue;
      }
      var.shape[0] = kUnknown;
    }
    for (const std::string& name : variables) program.blocks[0].vars[name].stop_gradient = false;
    std::vector<std::string> fetches;
    fetches.swap(program.fetches);
    for (const auto& [i, weights] : weights_) {
      VarDesc& var = program.blocks[0].vars[fetches[i]];
      var.dtype = weights.dtype();
      var.shape = weights.shape();
      var.lod_level = results_[i].lod().levels();
      for (int axis = 0; !sizes_known && axis < var.shape.rank(); ++axis)
        var.shape[axis] = kUnknown;
    }
    ProgramBuilder builder(program);
    TensorMap inputs = test_.inputs;
    std::vector<Var> targets;
    GradientOptions seeds;
    for (const auto& [i, weights] : weights_) {
      targets.push_back(builder.Find(fetches[i]));
      seeds.target_gradients.push_back(
          builder.Input(Cat("seed", i), weights.shape(), weights.dtype()));
      inputs[Cat("seed", i)] = weights;
    }
    std::vector<Var> vars;
    for (const std::string& name : variables) vars.push_back(builder.Find(name));
    std::vector<Var> gradients = lode::Gradients(targets, vars, seeds);
    for (size_t i = 0; i < vars.size() && builder.status().ok(); ++i) {
      if (gradients[i].valid()) continue;
      gradients[i] = builder.AppendOp("fill_any_like", {{"X", {vars[i]}}})[0][0];
    }
    LODE_RETURN_IF_ERROR(builder.status());
    const Program differentiated = Must(builder.Build(gradients));
    KeepAsSeed(differentiated, inputs);
    return Run(Must(Plan::Compile(differentiated, options)), inputs);
  }

  std::vector<std::string> variables;

 private:
  void WidenDeclarations() {
    for (Block& block : test_.program.blocks) {
      for (auto& [name, var] : block.vars) {
        if (var.dtype == DType::kFloat32 && !test_.inputs.contains(name))
          var.dtype = DType::kFloat64;
      }
    }
  }

  TensorMap Feeds(TensorMap inputs) const {
    std::erase_if(inputs, [&](const auto& input) {
      const VarDesc* var = test_.program.FindVar(input.first);
      return var != nullptr && var->persistable;
    });
    return inputs;
  }

  std::vector<Tensor> Run(const Plan& plan, const TensorMap& inputs) const {
    Scope scope(inputs);
    return Must(plan.Run(scope, Feeds(inputs)));
  }

  GradientCase test_;
  std::optional<Plan> forward_;
  std::vector<Tensor> results_;
  std::map<size_t, Tensor> weights_;  // By fetch.
};

// A seeded sample, to keep large cases quick.
std::vector<int64_t> ElementsToTry(int64_t count) {
  constexpr size_t kMost = 24;
  std::vector<int64_t> elements(count);
  std::iota(elements.begin(), elements.end(), 0);
  std::shuffle(elements.begin(), elements.end(), std::mt19937(count));
  elements.resize(std::min(elements.size(), kMost));
  return elements;
}

// Returns whether the element has a derivative to compare with.
bool ExpectSlope(const WeightedSum& sum, const std::string& name, int64_t element, double got) {
  const double x = sum.input(name).values<double>()[element];
  // A result that stays in float32, as after a cast, needs a step that it can show.
  const double precision = sum.all_float64() ? 1e-6 : 1e-2;
  const double step = precision * std::max(1.0, std::abs(x));
  const auto slope = [&](double by) { return sum.Change(name, element, by) / by; };
  const double left = slope(-step);
  const double right = slope(step);
  // Halving the step changes a slope by about as much as it is still wrong, and doubles a jump's.
  const double doubt =
      3 * std::max(std::abs(slope(-step / 2) - left), std::abs(slope(step / 2) - right));
  const double size = 1 + std::max(std::abs(left), std::abs(right));
  if (!std::isfinite(x + left + right + doubt) || doubt > 0.1 * size) return false;
  const double margin = doubt + precision * size;
  EXPECT_TRUE(got >= std::min(left, right) - margin && got <= std::max(left, right) + margin)
      << "the gradient of " << name << " at element " << element << " (" << x << ") is " << got
      << ", but the slope is " << left << " on the left and " << right << " on the right";
  return true;
}

void ExpectFiniteDifferences(const WeightedSum& sum, bool may_have_no_derivative) {
  int tried = 0;
  int compared = 0;
  SCOPED_TRACE("the gradients, in float64");
  const std::vector<Tensor> gradients =
      Must(sum.Gradients({.optimize = false}, /*sizes_known=*/true));
  for (size_t i = 0; i < gradients.size(); ++i) {
    const Tensor& input = sum.input(sum.variables[i]);
    ASSERT_TRUE(gradients[i].shape() == input.shape() && gradients[i].dtype() == input.dtype())
        << "the gradient of " << input << " is " << gradients[i];
    for (const int64_t element : ElementsToTry(input.numel())) {
      ++tried;
      compared +=
          ExpectSlope(sum, sum.variables[i], element, gradients[i].values<double>()[element]);
    }
  }
  EXPECT_TRUE(compared > 0 || tried == 0 || may_have_no_derivative)
      << "none of the " << tried << " elements has a slope, so no gradient was checked";
}

void ExpectPathsAgree(const WeightedSum& sum, Tolerance tolerance) {
  const std::vector<Tensor> reference =
      Must(sum.Gradients({.optimize = false}, /*sizes_known=*/true));
  const auto expect = [&](const char* path, const CompileOptions& options, bool sizes_known) {
    SCOPED_TRACE(Cat("the gradients, on the ", path));
    const std::vector<Tensor> got = Must(sum.Gradients(options, sizes_known));
    for (size_t i = 0; i < got.size(); ++i) {
      EXPECT_TRUE(Near(got[i], reference[i], tolerance)) << "of " << sum.variables[i];
    }
  };
  expect("optimised path", {.threads = 2}, /*sizes_known=*/true);
  expect("optimised path, built with unknown sizes", {}, /*sizes_known=*/false);
  if (std::getenv("LODE_CUDA_PLUGIN") != nullptr) {
    expect("GPU, op by op", {.optimize = false, .place = CUDAPlace(0)}, /*sizes_known=*/true);
    expect("GPU, optimised", {.place = CUDAPlace(0)}, /*sizes_known=*/true);
  }
}

}  // namespace

void ExpectGradients(const GradientCase& test) {
  KeepAsSeed(test.program, test.inputs);
  WeightedSum plain(test, /*in_float64=*/false);
  ASSERT_TRUE(plain.Prepare()) << "the case has no floating-point input, or no such result";
  WeightedSum wide(test, /*in_float64=*/true);
  ASSERT_TRUE(wide.Prepare()) << "the case cannot run in float64";
  ExpectFiniteDifferences(wide, test.may_have_no_derivative);
  ExpectPathsAgree(plain, test.tolerance);
}

}  // namespace lode::test
