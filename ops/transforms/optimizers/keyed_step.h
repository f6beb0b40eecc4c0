// The ops with which an optimizer trains a keyed table.
#pragma once

#include "absl/status/status.h"
#include "ops/tables/args.h"
#include "ops/transforms/optimizers/step.h"

namespace lode::optimizer::internal {

class KeyedStep {
 public:
  // Sets the step's gradient to that of the distinct keys, and has the table's lookups give a new
  // key its first values.
  absl::Status Merge(Step& step, const ProgramIndex& index, SourceLocation where);

  // The rows that go with that gradient, as they are before the update.
  Var Values(const Step& step, SourceLocation where) const;
  // `powers` is the state that Adam keeps for the whole table.
  void Update(const Step& step, const Var& rate, const Var& powers, SourceLocation where) const;

 private:
  kernels::KeyedLookupAttrs settings_;
  Var keys_;
  Var count_;
  Var found_;
  Var totals_;
};

}  // namespace lode::optimizer::internal
