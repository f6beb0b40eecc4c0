// Public API: a compiled program, and running it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/options.h"
#include "executor/report.h"
#include "executor/scope.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode {

class PendingRun;
namespace internal {
class Execution;
class Runtime;
}  // namespace internal

// Immutable and cheap to copy. Any number of threads may run one plan at once.
class Plan {
 public:
  // Keeps no reference to `program`.
  static absl::StatusOr<Plan> Compile(const Program& program, const CompileOptions& options = {});

  // For weights that will never change. The plan empties `scope`, keeps the weights only in the
  // forms that its kernels read, which about halves their memory, and then runs on any scope. If
  // the program writes to the scope, this is Compile and no more.
  static absl::StatusOr<Plan> CompileFrozen(const Program& program, Scope& scope,
                                            const CompileOptions& options = {});

  // The feeds that the fetches need. The program's other feeds may be given too, and are ignored.
  const std::vector<VarDesc>& feeds() const;
  const std::vector<std::string>& fetches() const;
  // Whether any op runs on a GPU.
  bool uses_gpu() const;

  // Returns the fetches, on the CPU; they are the caller's to keep. Feeds are never written. After
  // an error the scope is unchanged and the plan runs as before. Runs that write to one scope take
  // turns, and their writes are seen all at once.
  absl::StatusOr<std::vector<Tensor>> Run(Scope& scope, const TensorMap& feeds = {},
                                          RunOptions options = {}) const;

  // As Run, but returns once the GPU's last work is queued. Starting the next batch before
  // finishing this one overlaps its host work and uploads with that. The feeds need not be kept.
  // It reads the scope as that is now, and writes to it only in Finish. If a variable that it
  // writes has changed by then, Finish runs it again on the new values, so no update is lost.
  PendingRun Start(Scope& scope, const TensorMap& feeds = {}, RunOptions options = {}) const;

  // Sizes are for `feeds`. One that is left out gets its declared sizes, with 1 for an unknown one.
  absl::StatusOr<PlanReport> Report(const TensorMap& feeds = {}) const;

  // Frees the working memory that is kept between calls, and hands it back to the system.
  void Trim() const;

 private:
  explicit Plan(std::shared_ptr<internal::Runtime> runtime) : runtime_(std::move(runtime)) {}

  std::shared_ptr<internal::Runtime> runtime_;
};

// A call in flight. Its scope must outlive it. Dropping it waits for the GPU and discards the run.
class [[nodiscard]] PendingRun {
 public:
  PendingRun(PendingRun&&) noexcept;
  PendingRun& operator=(PendingRun&&) noexcept;
  ~PendingRun();

  // Waits, writes to the scope what the program wrote, and gives what Run would have. Call it once.
  absl::StatusOr<std::vector<Tensor>> Finish();

 private:
  friend class Plan;
  PendingRun(std::shared_ptr<internal::Runtime> runtime, Scope& scope, const TensorMap& feeds,
             RunOptions options);

  absl::StatusOr<std::vector<Tensor>> FinishWith(const TensorMap& feeds);

  std::shared_ptr<internal::Runtime> runtime_;
  Scope* scope_;
  std::unique_ptr<internal::Execution> execution_;
  absl::Status status_;
  TensorMap feeds_;  // Kept by a run that writes to the scope, since it may have to be repeated.
};

// Compiles and runs a program that is needed only once, such as a builder's startup program.
absl::StatusOr<std::vector<Tensor>> RunOnce(const Program& program, Scope& scope,
                                            const TensorMap& feeds = {},
                                            const CompileOptions& options = {});

}  // namespace lode
