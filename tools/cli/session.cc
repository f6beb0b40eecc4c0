#include "tools/cli/session.h"

#include "executor/delta.h"
#include "framework/base/status.h"
#include "framework/io/model.h"
#include "framework/io/model_files.h"
#include "ops/transforms/distribution/distribute.h"
#include "ops/transforms/export/serving.h"
#include "tools/cli/requests.h"
#include "tools/cli/totals.h"

namespace lode::cli {

absl::StatusOr<CompileOptions> OptionsFromFlags(const Flags& flags) {
  CompileOptions options = {.fetch = flags.fetch,
                            .optimize = !flags.no_optimize,
                            .threads = flags.threads,
                            .strict = flags.strict,
                            .assume_gpus = flags.assume_gpus,
                            .limits = flags.limits,
                            .skip_passes = flags.skip_passes,
                            .gpu_memory = flags.gpu_memory,
                            .keep_fp32 = flags.keep_fp32};
  LODE_ASSIGN_OR_RETURN(options.place, ParsePlace(flags.place));
  LODE_ASSIGN_OR_RETURN(options.precision, ParsePrecision(flags.precision));
  for (const std::string& guard : flags.guards) {
    const size_t split = guard.rfind('=');
    options.guards.push_back({guard.substr(0, split), guard.substr(split + 1)});
  }
  return options;
}

absl::StatusOr<Session> Session::Open(const Flags& flags, bool keep_weights) {
  LODE_ASSIGN_OR_RETURN(CompileOptions options, OptionsFromFlags(flags));
  LODE_ASSIGN_OR_RETURN(Model model, LoadModel(flags.model, flags.load_limits));
  std::vector<std::filesystem::path> files;
  if (!flags.out.empty() || !flags.trace.empty()) files = FilesOfModel(flags.model, model.program);
  Totals of_training;
  if (internal::IsForTraining(model.program, flags.model)) {
    of_training = Totals::Of(model.program);
    LODE_ASSIGN_OR_RETURN(model, internal::ForServing(std::move(model), flags.fetch));
  }
  LODE_REQUIRE(!model.program.fetches.empty() || !flags.fetch.empty(), flags.model,
               " has no outputs; name the variables that you want with --fetch");
  auto scope = std::make_unique<Scope>(std::move(model.weights));
  LODE_RETURN_IF_ERROR(of_training.ClearAucs(*scope));
  for (const std::string& delta : flags.deltas) {
    LODE_RETURN_IF_ERROR(ApplyDelta(delta, *scope, flags.load_limits));
  }
  LODE_ASSIGN_OR_RETURN(Plan plan, keep_weights
                                       ? Plan::Compile(model.program, options)
                                       : Plan::CompileFrozen(model.program, *scope, options));
  return Session{std::move(model.program), std::move(options), std::move(scope), std::move(plan),
                 std::move(files)};
}

absl::StatusOr<Outlook> Outlook::Open(const Flags& flags) {
  LODE_ASSIGN_OR_RETURN(const CompileOptions options, OptionsFromFlags(flags));
  LODE_ASSIGN_OR_RETURN(Program program, LoadProgram(flags.model, flags.load_limits));
  if (flags.ranks) {
    LODE_ASSIGN_OR_RETURN(program, Distribute(program, {0, *flags.ranks}));
  }
  LODE_ASSIGN_OR_RETURN(const Plan plan, Plan::Compile(program, options));
  Requests requests(flags, program);
  TensorMap feeds;
  if (requests.Next()) {
    LODE_ASSIGN_OR_RETURN(feeds, requests.Feeds());
  }
  LODE_RETURN_IF_ERROR(requests.status());
  LODE_ASSIGN_OR_RETURN(PlanReport report, plan.Report(feeds));
  return Outlook{plan, std::move(report), FilesOfModel(flags.model, program)};
}

}  // namespace lode::cli
