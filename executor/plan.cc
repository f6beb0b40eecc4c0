#include "executor/plan.h"

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

#include "absl/strings/str_join.h"
#include "executor/compile/passes.h"
#include "executor/compile/patterns.h"
#include "executor/compile/placement.h"
#include "executor/compile/routine.h"
#include "executor/describe/describe.h"
#include "executor/run/execution.h"
#include "executor/run/feeds.h"
#include "framework/base/parallel.h"
#include "framework/base/status.h"
#include "framework/device/backend.h"
#include "framework/graph/communication.h"
#include "framework/graph/import.h"
#include "framework/graph/paired_rows.h"
#include "framework/op/registry.h"

namespace lode {
namespace internal {

namespace {

absl::Status OutOfMemory() {
  return absl::ResourceExhaustedError("out of host memory; use a smaller batch");
}

absl::Status OutOfMemoryCompiling() {
  return absl::ResourceExhaustedError("out of host memory while compiling the program");
}

}  // namespace

// What the copies of a Plan share.
class Runtime {
 public:
  Runtime(const Program& program, std::shared_ptr<Graph> placed, const CompileOptions& options)
      : routine(std::move(placed), options),
        binder(program, routine),
        threads(UsableThreads(options.threads)),
        limits(options.limits) {}

  // The one that was used last, whose memory is the most likely to be in a cache.
  std::unique_ptr<Execution> TakeExecution() {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      return std::make_unique<Execution>(routine);
    }
    std::unique_ptr<Execution> execution = std::move(idle_.back());
    idle_.pop_back();
    return execution;
  }

  // One that ran out of memory is dropped, since it remembers the sizes that it could not have.
  void ReturnExecution(std::unique_ptr<Execution> execution, const absl::Status& outcome) try {
    execution->Reset();
    if (absl::IsResourceExhausted(outcome)) return;
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(execution));
  } catch (const std::bad_alloc&) {
    return;  // There is no room to keep it either.
  }

  // Does part of a run, on the plan's threads and within its limit on memory.
  absl::Status Work(Execution& execution, absl::FunctionRef<absl::Status()> part) const try {
    const ScopedThreads scoped_threads(threads);
    const ScopedBudget budget(&execution.context().budget);
    return part();
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  }

  bool writes_scope() const { return !routine.graph().scope_writes().empty(); }

  // Holds nothing unless the program writes to the scope.
  std::unique_lock<std::recursive_mutex> LockForWriting(Scope& scope) const {
    if (!writes_scope()) return {};
    return std::unique_lock(scope.state().write_mutex());
  }

  absl::Status Start(Execution& execution, Scope& scope, const TensorMap& feeds,
                     RunOptions options) const {
    execution.context() = {scope.state().Read(), std::move(options), limits};
    LODE_RETURN_IF_ERROR(
        binder.Bind(feeds, /*allow_missing=*/false,
                    [&](int i, const Tensor& feed) { return execution.Feed(i, feed); }));
    return execution.Start();
  }

  absl::Status Finish(Execution& execution, Scope& scope, std::vector<Tensor>& results) const {
    results.resize(routine.schedule().results.size());
    LODE_RETURN_IF_ERROR(execution.Finish(absl::MakeSpan(results)));
    return writes_scope() ? execution.WriteScope(scope.state(), absl::MakeSpan(results))
                          : absl::OkStatus();
  }

  // Runs a step again after another write overtook it. Nothing can overtake it this time: other
  // steps wait for their turn, Set waits too, and should_stop, which may do either, is not asked.
  absl::Status Repeat(Execution& execution, Scope& scope, const TensorMap& feeds,
                      std::vector<Tensor>& results) const {
    const RunOptions options = {.deadline = execution.context().options.deadline,
                                .profile = execution.context().options.profile};
    results.clear();
    execution.Reset();
    const std::lock_guard undisturbed(scope.state().set_mutex());
    LODE_RETURN_IF_ERROR(Start(execution, scope, feeds, options));
    return Finish(execution, scope, results);
  }

  // The ranks of a job take each step together, so one of them cannot repeat a step alone.
  bool CanRepeat() const { return std::ranges::none_of(routine.graph().nodes(), Communicates); }

  void Trim() {
    const std::lock_guard lock(mutex_);
    idle_.clear();
  }

  const Routine routine;
  const FeedBinder binder;
  const int threads;
  const RunLimits limits;
  std::vector<std::string> fetches;
  std::vector<std::string> warnings;

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Execution>> idle_;
};

}  // namespace internal

absl::StatusOr<Plan> Plan::Compile(const Program& program, const CompileOptions& options) try {
  LODE_REQUIRE(options.threads >= 0, "threads is ", options.threads,
               ", but must be a count, or 0 for one on each core");
  LODE_RETURN_IF_ERROR(internal::CheckLimits(options.limits));
  LODE_RETURN_IF_ERROR(internal::CheckPassNames(options.skip_passes));
  const std::vector<std::string>& fetches = options.fetch.empty() ? program.fetches : options.fetch;
  for (const std::string& name : options.leave_on_gpu) {
    LODE_REQUIRE(std::ranges::count(fetches, name) > 0, "leave_on_gpu names '", name,
                 "', which is not fetched; the fetches are ", absl::StrJoin(fetches, ", "));
  }
  LODE_ASSIGN_OR_RETURN(std::shared_ptr<Graph> graph,
                        ImportProgram(program, fetches, /*fold=*/options.optimize));
  LODE_RETURN_IF_ERROR(internal::CheckLayerPatterns(*graph, options.keep_fp32));
  if (internal::WasBuilt(program)) internal::RequirePairedOffsets(*graph);
  LODE_ASSIGN_OR_RETURN(std::vector<std::string> warnings, internal::PlaceNodes(*graph, options));
  if (!warnings.empty()) WarnOnce(absl::StrJoin(warnings, "; "));
  CompileOptions met = options;
  met.fetch = fetches;
  if (const absl::Status has = CheckProcessorHas(options.precision);
      options.optimize && !has.ok()) {
    met.precision = Precision::kFp32;
    WarnOnce(warnings.emplace_back(Cat(has.message(), ", so the model runs in fp32")));
  }
  auto runtime = std::make_shared<internal::Runtime>(program, std::move(graph), met);
  runtime->fetches = fetches;
  runtime->warnings = std::move(warnings);
  return Plan(std::move(runtime));
} catch (const std::bad_alloc&) {
  return internal::OutOfMemoryCompiling();
}

absl::StatusOr<Plan> Plan::CompileFrozen(const Program& program, Scope& scope,
                                         const CompileOptions& options) try {
  LODE_ASSIGN_OR_RETURN(Plan plan, Compile(program, options));
  const internal::Routine& routine = plan.runtime_->routine;
  if (routine.graph().scope_writes().empty()) {
    internal::ScopeState::Writer writer(scope.state());
    LODE_RETURN_IF_ERROR(
        writer.TakeAll([&](const internal::Snapshot& weights) { return routine.Freeze(weights); }));
  }
  return plan;
} catch (const std::bad_alloc&) {
  return internal::OutOfMemoryCompiling();
}

const std::vector<VarDesc>& Plan::feeds() const { return runtime_->binder.needed(); }
const std::vector<std::string>& Plan::fetches() const { return runtime_->fetches; }
bool Plan::uses_gpu() const { return runtime_->routine.UsesGpu(); }

void Plan::Trim() const {
  runtime_->Trim();
  TrimGpuMemory();
  internal::ReturnFreedMemory();
}

absl::StatusOr<std::vector<Tensor>> Plan::Run(Scope& scope, const TensorMap& feeds,
                                              RunOptions options) const {
  const auto lock = runtime_->LockForWriting(scope);
  return PendingRun(runtime_, scope, feeds, std::move(options)).FinishWith(feeds);
}

PendingRun Plan::Start(Scope& scope, const TensorMap& feeds, RunOptions options) const {
  PendingRun run(runtime_, scope, feeds, std::move(options));
  if (run.status_.ok() && runtime_->writes_scope()) {
    run.status_ = runtime_->Work(*run.execution_, [&] {
      run.feeds_ = feeds;
      return absl::OkStatus();
    });
  }
  return run;
}

absl::StatusOr<PlanReport> Plan::Report(const TensorMap& feeds) const try {
  // A report runs the arithmetic on shapes, whose values may be of any size.
  internal::RunContext context(nullptr, {}, runtime_->limits);
  const internal::ScopedBudget within(&context.budget);
  std::vector<std::optional<Tensor>> given(runtime_->routine.graph().feeds().size());
  LODE_RETURN_IF_ERROR(
      runtime_->binder.Bind(feeds, /*allow_missing=*/true, [&](int i, const Tensor& feed) {
        given[i] = feed;
        return absl::OkStatus();
      }));
  PlanReport report = internal::Describe(runtime_->routine, this->feeds(), given);
  report.passes = runtime_->routine.EffectivePasses();
  report.warnings = runtime_->warnings;
  return report;
} catch (const std::bad_alloc&) {
  return internal::OutOfMemory();
}

PendingRun::PendingRun(std::shared_ptr<internal::Runtime> runtime, Scope& scope,
                       const TensorMap& feeds, RunOptions options)
    : runtime_(std::move(runtime)), scope_(&scope) {
  try {
    execution_ = runtime_->TakeExecution();
    status_ = runtime_->Work(*execution_, [&] {
      return runtime_->Start(*execution_, scope, feeds, std::move(options));
    });
  } catch (const std::bad_alloc&) {
    status_ = internal::OutOfMemory();
  }
}

PendingRun::PendingRun(PendingRun&&) noexcept = default;

PendingRun& PendingRun::operator=(PendingRun&& other) noexcept {
  std::swap(runtime_, other.runtime_);
  std::swap(scope_, other.scope_);
  std::swap(execution_, other.execution_);
  std::swap(status_, other.status_);
  std::swap(feeds_, other.feeds_);
  return *this;
}

PendingRun::~PendingRun() {
  if (execution_ != nullptr) runtime_->ReturnExecution(std::move(execution_), status_);
}

absl::StatusOr<std::vector<Tensor>> PendingRun::Finish() {
  return FinishWith(std::exchange(feeds_, {}));
}

absl::StatusOr<std::vector<Tensor>> PendingRun::FinishWith(const TensorMap& feeds) {
  if (execution_ == nullptr) {
    return status_.ok() ? absl::FailedPreconditionError("this run has finished already") : status_;
  }
  const auto lock = runtime_->LockForWriting(*scope_);
  std::vector<Tensor> results;
  if (status_.ok()) {
    status_ = runtime_->Work(*execution_, [&] {
      const absl::Status status = runtime_->Finish(*execution_, *scope_, results);
      const bool repeats = absl::IsAborted(status) && runtime_->CanRepeat();
      return repeats ? runtime_->Repeat(*execution_, *scope_, feeds, results) : status;
    });
  }
  runtime_->ReturnExecution(std::move(execution_), status_);
  LODE_RETURN_IF_ERROR(status_);
  results.resize(runtime_->fetches.size());
  return results;
}

absl::StatusOr<std::vector<Tensor>> RunOnce(const Program& program, Scope& scope,
                                            const TensorMap& feeds, const CompileOptions& options) {
  LODE_ASSIGN_OR_RETURN(const Plan plan, Plan::Compile(program, options));
  return plan.Run(scope, feeds);
}

}  // namespace lode
