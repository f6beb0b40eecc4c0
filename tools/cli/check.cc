#include <algorithm>
#include <iostream>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "executor/compare.h"
#include "executor/precision_cost.h"
#include "framework/base/status.h"
#include "tools/cli/formats/json_writer.h"
#include "tools/cli/formats/text.h"
#include "tools/cli/requests.h"
#include "tools/cli/session.h"

namespace lode::cli {
namespace {

absl::Status CompareOutputs(const std::vector<std::string>& names, const std::vector<Tensor>& got,
                            const std::vector<Tensor>& expected, Tolerances tolerances) {
  std::string differences;
  for (size_t i = 0; i < got.size(); ++i) {
    if (const std::optional<std::string> found = Difference(got[i], expected[i], tolerances)) {
      differences += Cat(differences.empty() ? "" : "; ", "output '", names[i], "': ", *found);
    }
  }
  return differences.empty() ? absl::OkStatus() : Invalid(differences);
}

absl::Status CheckExpected(Session& session, Requests& request) {
  LODE_ASSIGN_OR_RETURN(const TensorMap feeds, request.Feeds());
  LODE_ASSIGN_OR_RETURN(const Tolerances tolerances, request.AllowedError());
  LODE_ASSIGN_OR_RETURN(const auto got, session.plan.Run(*session.scope, feeds));
  LODE_ASSIGN_OR_RETURN(const auto expected, request.Expected(got));
  return CompareOutputs(session.plan.fetches(), got, expected, tolerances);
}

// The errors of a lower precision.
struct Costs {
  std::vector<double> of_outputs;  // In the last request.
  double worst = 0;
  TensorMap worst_feeds;
  std::string worst_label;
};

absl::Status CheckAgainst(const Plan& reference, Session& session, Requests& request,
                          Costs& costs) {
  LODE_ASSIGN_OR_RETURN(const TensorMap feeds, request.Feeds());
  LODE_ASSIGN_OR_RETURN(const Tolerances tolerances, request.AllowedError());
  // Both paths start from the same state, even if the program writes it.
  const TensorMap weights = session.scope->tensors();
  Scope reference_scope(weights);
  LODE_ASSIGN_OR_RETURN(const auto expected, reference.Run(reference_scope, feeds));
  const absl::StatusOr<std::vector<Tensor>> got = session.plan.Run(*session.scope, feeds);
  absl::Status verdict =
      got.ok() ? CompareOutputs(session.plan.fetches(), *got, expected, tolerances) : got.status();
  if (got.ok() && session.options.precision != Precision::kFp32) {
    for (size_t i = 0; i < expected.size(); ++i) {
      const double error = costs.of_outputs.emplace_back(RelativeError((*got)[i], expected[i]));
      if (error <= costs.worst) continue;
      costs.worst = error;
      costs.worst_feeds = feeds;
      costs.worst_label = request.Label();
    }
    return verdict;  // Every layer differs, so there is no first op to look for.
  }
  if (verdict.ok()) return verdict;
  LODE_ASSIGN_OR_RETURN(
      const std::optional<Divergence> divergence,
      FindDivergence(session.program, weights, feeds, session.options, tolerances));
  LODE_REQUIRE(divergence, verdict.message(), "; a fresh plan agrees with the reference, so this ",
               "depends on earlier requests, on timing or on random numbers");
  return Invalid(*divergence);
}

// A name must not steer the terminal.
void PrintError(double error, const std::string& name) {
  std::cout << absl::StreamFormat("  %9.3f%%  %s\n", 100 * error, absl::Utf8SafeCHexEscape(name));
}

void PrintVerdict(const std::string& label, const absl::Status& verdict,
                  const std::vector<std::string>& outputs, const std::vector<double>& errors,
                  bool json) {
  if (json) {
    JsonLine line(std::cout);
    line.Key("name").String(label).Key("passed").Bool(verdict.ok());
    if (!verdict.ok()) line.Key("error").String(Cat(verdict.message()));
    if (errors.empty()) return;
    line.Key("rms").BeginList();
    for (const double error : errors) line.Real(error);
    line.End();
    return;
  }
  std::cout << (verdict.ok() ? Cat("ok    ", label) : Cat("FAIL  ", label, ": ", verdict.message()))
            << '\n';
  for (size_t i = 0; i < errors.size(); ++i) PrintError(errors[i], outputs[i]);
  std::cout << std::flush;
}

absl::Status PrintCostliestLayers(const Session& session, const Costs& costs, bool json) {
  constexpr size_t kMaxPrinted = 8;
  LODE_ASSIGN_OR_RETURN(
      const std::vector<LayerError> layers,
      ErrorsByLayer(session.program, session.scope->tensors(), costs.worst_feeds, session.options));
  if (layers.empty()) return absl::OkStatus();
  if (json) {
    JsonLine line(std::cout);
    line.Key("worst").String(costs.worst_label).Key("layers").BeginList();
    for (const auto& [weight, error] : layers)
      line.BeginObject().Key("weight").String(weight).Key("rms").Real(error).End();
    line.End();
    return absl::OkStatus();
  }
  std::cout << "Of " << Counted(std::ssize(layers), "layer") << " in "
            << PrecisionName(session.options.precision) << ", these add the most to the error of "
            << costs.worst_label << ". --keep-fp32 takes their names.\n";
  for (size_t i = 0; i < std::min(layers.size(), kMaxPrinted); ++i)
    PrintError(layers[i].error, layers[i].weight);
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckCommand(const Flags& flags) {
  LODE_REQUIRE(!flags.input.empty(), "--input is empty; give a file of requests");
  LODE_ASSIGN_OR_RETURN(Session session, Session::Open(flags, /*keep_weights=*/true));
  std::optional<Plan> reference;
  if (flags.against_reference) {
    LODE_ASSIGN_OR_RETURN(reference,
                          Plan::Compile(session.program, ReferenceOptions(session.options)));
  }
  Requests requests(flags, session.program);
  Costs costs;
  int64_t count = 0;
  int64_t passed = 0;
  for (; requests.Next(); ++count) {
    const absl::Status verdict = reference ? CheckAgainst(*reference, session, requests, costs)
                                           : CheckExpected(session, requests);
    PrintVerdict(requests.Label(), verdict, session.plan.fetches(),
                 std::exchange(costs.of_outputs, {}), flags.json);
    passed += verdict.ok();
  }
  LODE_RETURN_IF_ERROR(requests.status());
  LODE_REQUIRE(count > 0, "'", flags.input, "' has no requests, so nothing was checked");
  if (costs.worst > 0) LODE_RETURN_IF_ERROR(PrintCostliestLayers(session, costs, flags.json));
  if (!flags.json) std::cout << passed << " of " << Counted(count, "request") << " passed\n";
  return passed == count ? absl::OkStatus() : AlreadyReported();
}

}  // namespace lode::cli
