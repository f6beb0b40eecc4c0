// Rewrites ops for one rank, so that the ranks together do what one process does with all of a
// batch.
#pragma once

#include <string>

#include "framework/analysis/batch_analysis.h"
#include "framework/builder/program_builder.h"
#include "framework/distributed/job.h"

namespace lode::internal {

// A variable that has examples holds the rank's own. Any other holds what one process would, but
// for a count of examples, which is the rank's own until an op computes with it.
class GlobalBatch {
 public:
  GlobalBatch(ProgramBuilder& builder, const BatchAnalysis& analysis, Rank rank)
      : builder_(builder), analysis_(analysis), rank_(rank) {}

  // Appends `op` as it is if it keeps examples apart, and otherwise with the communication that it
  // needs. A sub-block is rewritten where it is. Errors go to the builder.
  void Append(const OpDesc& op);

  // Appends an op whose result is the sum of what it gives on each rank.
  void AppendSum(OpDesc op);
  // The op, reading in place of `inputs` what one process would have in them.
  OpDesc ReadingWhole(OpDesc op, const VariableNames& inputs);

 private:
  Var Whole(const std::string& name);
  void AppendWithBody(OpDesc op, int body);
  void AppendRandom(const OpDesc& op, const BatchEffect& effect);
  void AppendPadded(const OpDesc& op, const BatchEffect& effect);
  // Runs the op on the whole batch, and keeps of each output as many positions as `like` has along
  // `like_axis`.
  void AppendOnWhole(OpDesc op, const BatchEffect& effect, const Var& like, int like_axis);

  ProgramBuilder& builder_;
  const BatchAnalysis& analysis_;
  Rank rank_;
};

// Makes the program fail unless the ranks agree on each input of fixed shape that every run needs.
absl::Status ExpectSameSettings(Program& program);

}  // namespace lode::internal
