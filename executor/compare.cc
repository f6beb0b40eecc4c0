#include "executor/compare.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "executor/plan.h"
#include "framework/analysis/dependencies.h"
#include "framework/base/status.h"
#include "framework/op/registry.h"

namespace lode {
namespace {

double RealElement(const Tensor& tensor, int64_t index) {
  return VisitDType(tensor.dtype(), [&]<class T>(T) {
    return static_cast<double>(static_cast<const T*>(tensor.data())[index]);
  });
}

int64_t IntegerElement(const Tensor& tensor, int64_t index) {
  return tensor.dtype() == DType::kInt64 ? static_cast<const int64_t*>(tensor.data())[index]
                                         : static_cast<int64_t>(RealElement(tensor, index));
}

std::string ElementText(const Tensor& tensor, int64_t index) {
  if (!IsFloating(tensor.dtype())) return Cat(IntegerElement(tensor, index));
  return absl::StrFormat("%.*g", tensor.dtype() == DType::kFloat64 ? 16 : 8,
                         RealElement(tensor, index));
}

// Zero if the element passes.
double ElementError(const Tensor& got, const Tensor& expected, int64_t index, Tolerances allowed) {
  if (!IsFloating(got.dtype())) {
    return IntegerElement(got, index) == IntegerElement(expected, index) ? 0 : 1;
  }
  const double value = RealElement(got, index);
  const double wanted = RealElement(expected, index);
  if (value == wanted || (std::isnan(value) && std::isnan(wanted))) return 0;
  if (!std::isfinite(value) || !std::isfinite(wanted)) return INFINITY;
  const double error = std::abs(value - wanted);
  return error <= allowed.atol + allowed.rtol * std::abs(wanted) ? 0 : error;
}

Shape Coordinates(int64_t index, const Shape& shape) {
  Shape coordinates = shape;
  for (int axis = shape.rank() - 1; axis >= 0; index /= shape[axis--]) {
    coordinates[axis] = index % shape[axis];
  }
  return coordinates;
}

// Rounding grows with the terms of a sum, not with its result, so deep in a network a tolerance
// that goes element by element raises false alarms.
Tolerances ForWholeTensor(Tolerances tolerances, const Tensor& expected) {
  double largest = 0;
  for (int64_t i = 0; i < expected.numel(); ++i) {
    const double size = std::abs(RealElement(expected, i));
    if (std::isfinite(size)) largest = std::max(largest, size);
  }
  return {tolerances.atol + tolerances.rtol * largest, 0, tolerances.rms};
}

// Fetching every value would undo the fusion and the reuse of memory that may be at fault. So this
// cuts the program short instead, and fetches only what the rest would have read. All that comes
// before a cut is then compiled as in the whole program, and a fused kernel shows at its last op.
class DivergenceSearch {
 public:
  DivergenceSearch(const Program& program, const TensorMap& weights, const TensorMap& feeds,
                   const CompileOptions& options, Tolerances tolerances)
      : program_(program),
        ops_(program.blocks[0].ops),
        weights_(weights),
        feeds_(feeds),
        options_(options),
        tolerances_(tolerances) {}

  absl::StatusOr<std::optional<Divergence>> Find() {
    LODE_ASSIGN_OR_RETURN(usage_, FindBlockUsage(program_));
    int differs = static_cast<int>(ops_.size());
    LODE_ASSIGN_OR_RETURN(std::optional<std::string> difference, CompareAfter(differs));
    if (!difference) {
      whole_tensor_ = false;
      LODE_ASSIGN_OR_RETURN(difference, CompareAfter(differs));
      if (!difference) return std::nullopt;
    }
    LODE_REQUIRE(!ops_.empty(), *difference);
    std::vector<int> cuts;  // Those that lie between one that agrees and `differs`.
    for (int cut = 1; cut < differs; ++cut) cuts.push_back(cut);
    while (!cuts.empty()) {
      const auto middle = cuts.begin() + std::ssize(cuts) / 2;
      const absl::StatusOr<std::optional<std::string>> found = CompareAfter(*middle);
      if (!found.ok()) {  // Such as a cut after a branch that was not taken.
        cuts.erase(middle);
      } else if (*found) {
        differs = *middle;
        difference = *found;
        cuts.erase(middle, cuts.end());
      } else {
        cuts.erase(cuts.begin(), middle + 1);
      }
    }
    const PlanReport report = ReportAfter(differs).value_or(PlanReport());
    return Divergence{differs - 1, ops_[differs - 1].type, LastLaunch(report, differs), *difference,
                      PassAtFault(report, differs)};
  }

 private:
  static void AddNames(const SlotMap& slots, VariableNames& to) {
    for (const auto& [slot, names] : slots) to.insert(names.begin(), names.end());
  }

  VariableNames WrittenBy(int count) const {
    VariableNames written;
    for (int i = 0; i < count; ++i) AddNames(ops_[i].outputs, written);
    return written;
  }

  // The tensors that the first `count` ops write and that the fetches, or the scope, need
  // afterwards.
  std::vector<std::string> LiveAfter(int count) const {
    const std::vector<std::string>& fetches =
        options_.fetch.empty() ? program_.fetches : options_.fetch;
    if (count == std::ssize(ops_)) return fetches;
    VariableNames live(fetches.begin(), fetches.end());
    for (int i = static_cast<int>(ops_.size()) - 1; i >= count; --i) {
      VariableNames writes;
      AddNames(ops_[i].outputs, writes);
      const auto matters = [&](const std::string& name) {
        const VarDesc* var = program_.FindVar(name);
        return live.contains(name) || (var != nullptr && var->is_weight());
      };
      if (std::none_of(writes.begin(), writes.end(), matters)) continue;
      // A loop or a branch may leave its outputs as they were.
      if (!SubBlockOf(ops_[i])) {
        for (const std::string& name : writes) live.erase(name);
      }
      AddNames(ops_[i].inputs, live);
      UsageOf(ops_[i], usage_).AddReadsTo(live);
    }
    const VariableNames written = WrittenBy(count);
    std::vector<std::string> names;
    for (const std::string& name : live) {
      const VarDesc* var = program_.FindVar(name);
      const bool tensor = var != nullptr && var->kind == VarKind::kTensor && !var->persistable;
      if (tensor && written.contains(name)) names.push_back(name);
    }
    return names;
  }

  // Also fetches what it writes to the scope.
  Program CutAfter(int count) const {
    Program cut = program_;
    cut.blocks[0].ops.resize(count);
    cut.fetches = LiveAfter(count);
    for (const std::string& name : WrittenBy(count)) {
      const VarDesc* var = program_.FindVar(name);
      if (var != nullptr && var->is_weight()) cut.fetches.push_back(name);
    }
    return cut;
  }

  CompileOptions OptionsForCuts() const {
    CompileOptions options = options_;
    options.fetch.clear();
    return options;
  }

  absl::StatusOr<std::vector<Tensor>> Run(const Program& cut, const CompileOptions& options) const {
    Scope scope(weights_);
    return RunOnce(cut, scope, feeds_, options);
  }

  absl::StatusOr<std::optional<std::string>> CompareAfter(int count,
                                                          const std::string& skipped = {}) const {
    const Program cut = CutAfter(count);
    LODE_ASSIGN_OR_RETURN(const auto expected, Run(cut, ReferenceOptions(OptionsForCuts())));
    CompileOptions options = OptionsForCuts();
    if (!skipped.empty()) options.skip_passes.push_back(skipped);
    const absl::StatusOr<std::vector<Tensor>> got = Run(cut, options);
    if (!got.ok()) return Cat("only this path fails: ", got.status().message());
    for (size_t i = 0; i < expected.size(); ++i) {
      const Tolerances allowed =
          whole_tensor_ ? ForWholeTensor(tolerances_, expected[i]) : tolerances_;
      if (const std::optional<std::string> found = Difference((*got)[i], expected[i], allowed)) {
        return Cat("'", cut.fetches[i], "': ", *found);
      }
    }
    return std::nullopt;
  }

  absl::StatusOr<PlanReport> ReportAfter(int count) const {
    LODE_ASSIGN_OR_RETURN(const Plan plan, Plan::Compile(CutAfter(count), OptionsForCuts()));
    return plan.Report(feeds_);
  }

  // Leaving out a pass that only prepares for the faulty one mends the result too, so the last such
  // pass is taken. One that others need takes them with it, and is tried after them.
  std::string PassAtFault(const PlanReport& report, int count) const {
    std::vector<std::string> suspects(report.passes.rbegin(), report.passes.rend());
    std::stable_partition(suspects.begin(), suspects.end(), [](const std::string& name) {
      return std::ranges::count(Passes(), name, &PassDef::needs) == 0;
    });
    for (const std::string& pass : suspects) {
      const absl::StatusOr<std::optional<std::string>> difference = CompareAfter(count, pass);
      if (difference.ok() && !*difference) return pass;
    }
    return {};
  }

  // That of the last of the first `count` ops.
  std::optional<StepReport> LastLaunch(const PlanReport& report, int count) const {
    std::optional<StepReport> last;
    for (const StepReport& step : report.steps) {
      if (std::count(step.ops.begin(), step.ops.end(), ops_[count - 1].type) > 0) last = step;
    }
    return last;
  }

  const Program& program_;
  const std::vector<OpDesc>& ops_;
  const TensorMap& weights_;
  const TensorMap& feeds_;
  const CompileOptions& options_;
  Tolerances tolerances_;
  std::vector<BlockUsage> usage_;
  bool whole_tensor_ = true;  // Until the fetches turn out to differ by less than that shows.
};

}  // namespace

std::optional<std::string> Difference(const Tensor& got, const Tensor& expected,
                                      Tolerances tolerances) {
  if (got.dtype() != expected.dtype() || got.shape() != expected.shape() ||
      got.lod() != expected.lod()) {
    return Cat("got ", got, ", expected ", expected);
  }
  int64_t wrong = 0;
  int64_t worst = 0;
  double largest = 0;
  for (int64_t i = 0, count = got.numel(); i < count; ++i) {
    const double error = ElementError(got, expected, i, tolerances);
    if (error > 0) ++wrong;
    if (error > largest) {
      largest = error;
      worst = i;
    }
  }
  if (wrong == 0 || (IsFloating(got.dtype()) && RelativeError(got, expected) <= tolerances.rms))
    return std::nullopt;
  return Cat(wrong, " of ", got.numel(), " values differ; at ", Coordinates(worst, got.shape()),
             " got ", ElementText(got, worst), ", expected ", ElementText(expected, worst));
}

double RelativeError(const Tensor& got, const Tensor& expected) {
  if (got.dtype() != expected.dtype() || got.shape() != expected.shape()) return INFINITY;
  double errors = 0;
  double sizes = 0;
  for (int64_t i = 0, count = got.numel(); i < count; ++i) {
    errors += std::pow(ElementError(got, expected, i, {0, 0}), 2);
    const double wanted = RealElement(expected, i);
    if (std::isfinite(wanted)) sizes += wanted * wanted;
  }
  if (errors == 0) return 0;
  if (!std::isfinite(errors)) return INFINITY;
  return IsFloating(got.dtype()) ? std::sqrt(errors / sizes)
                                 : errors / static_cast<double>(got.numel());
}

CompileOptions ReferenceOptions(const CompileOptions& options) {
  return {.fetch = options.fetch,
          .optimize = false,
          .threads = options.threads,
          .guards = {{"*", ""}},
          .limits = options.limits};
}

absl::StatusOr<std::optional<Divergence>> FindDivergence(const Program& program,
                                                         const TensorMap& weights,
                                                         const TensorMap& feeds,
                                                         const CompileOptions& options,
                                                         Tolerances tolerances) {
  LODE_REQUIRE(!program.blocks.empty(), "the program has no blocks");
  return DivergenceSearch(program, weights, feeds, options, tolerances).Find();
}

std::ostream& operator<<(std::ostream& out, const Divergence& divergence) {
  out << "the paths first differ at op " << divergence.op_index << ", " << divergence.op_type;
  if (const std::optional<StepReport>& step = divergence.step) {
    out << " (kernel " << step->kernel << " on " << step->place;
    if (step->ops.size() > 1) out << ", which fuses " << absl::StrJoin(step->ops, " + ");
    out << ')';
  }
  out << ": " << divergence.difference;
  if (divergence.pass.empty()) return out;
  return out << ". The pass at fault is " << divergence.pass << "; --skip-pass " << divergence.pass
             << " leaves it out";
}

}  // namespace lode
