// Finds the lookups whose gradients add up to a table's.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "framework/op/attrs.h"
#include "ops/transforms/optimizers/step.h"

namespace lode::optimizer::internal {

class SparseLookups {
 public:
  SparseLookups(const Var& table, const ProgramIndex& index)
      : table_(table), index_(index), ops_(table.builder()->program().blocks[0].ops) {}

  // Returns whether the last value of the variable is such a sum, or a multiple of one.
  bool Add(std::string gradient);
  // Appends the ops that made that multiple, for the sum in another form.
  Var ScaledAlike(Var sum, SourceLocation where) const;

  // By lookup.
  std::vector<Var> ids;
  std::vector<Var> gradients;
  std::vector<Var> rows;  // Of a keyed table.
  std::vector<int64_t> padding_ids;
  std::vector<BoundAttrs> attrs;

 private:
  // An op that multiplies or divides the sum by one number.
  struct Scaling {
    OpDesc op;
    Var factor;  // Not valid() if that is an attribute.
  };

  // If such an op made `gradient` for the op at `reader`, moves both back to what that scaled.
  bool TakeScaling(std::string& gradient, int& reader);
  // Not valid() unless the variable in the slot still holds what the op read.
  Var Input(const OpDesc& op, int position, const char* slot) const;
  bool AddLookup(const OpDesc& op, int position);

  Var table_;
  const ProgramIndex& index_;
  const std::vector<OpDesc>& ops_;
  std::vector<Scaling> scalings_;  // The last to run is first.
};

}  // namespace lode::optimizer::internal
