#include <iostream>

#include "executor/compare.h"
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

absl::Status CheckAgainst(const Plan& reference, Session& session, Requests& request) {
  LODE_ASSIGN_OR_RETURN(const TensorMap feeds, request.Feeds());
  LODE_ASSIGN_OR_RETURN(const Tolerances tolerances, request.AllowedError());
  // Both paths start from the same state, even if the program writes it.
  const TensorMap weights = session.scope->tensors();
  Scope reference_scope(weights);
  LODE_ASSIGN_OR_RETURN(const auto expected, reference.Run(reference_scope, feeds));
  const absl::StatusOr<std::vector<Tensor>> got = session.plan.Run(*session.scope, feeds);
  absl::Status verdict =
      got.ok() ? CompareOutputs(session.plan.fetches(), *got, expected, tolerances) : got.status();
  if (verdict.ok()) return verdict;
  LODE_ASSIGN_OR_RETURN(
      const std::optional<Divergence> divergence,
      FindDivergence(session.program, weights, feeds, session.options, tolerances));
  LODE_REQUIRE(divergence, verdict.message(), "; a fresh plan agrees with the reference, so this ",
               "depends on earlier requests, on timing or on random numbers");
  return Invalid(*divergence);
}

void PrintVerdict(const std::string& label, const absl::Status& verdict, bool json) {
  if (json) {
    JsonLine line(std::cout);
    line.Key("name").String(label).Key("passed").Bool(verdict.ok());
    if (!verdict.ok()) line.Key("error").String(Cat(verdict.message()));
  } else if (verdict.ok()) {
    std::cout << "ok    " << label << '\n' << std::flush;
  } else {
    std::cout << "FAIL  " << label << ": " << verdict.message() << '\n' << std::flush;
  }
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
  int64_t count = 0;
  int64_t passed = 0;
  for (; requests.Next(); ++count) {
    const absl::Status verdict =
        reference ? CheckAgainst(*reference, session, requests) : CheckExpected(session, requests);
    PrintVerdict(requests.Label(), verdict, flags.json);
    passed += verdict.ok();
  }
  LODE_RETURN_IF_ERROR(requests.status());
  LODE_REQUIRE(count > 0, "'", flags.input, "' has no requests, so nothing was checked");
  if (!flags.json) std::cout << passed << " of " << Counted(count, "request") << " passed\n";
  return passed == count ? absl::OkStatus() : AlreadyReported();
}

}  // namespace lode::cli
