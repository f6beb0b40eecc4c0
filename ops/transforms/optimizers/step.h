// One parameter's part of a training step, while that is being built.
#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "framework/analysis/dependencies.h"
#include "ops/optimizer/optimizer.h"

namespace lode::optimizer::internal {

struct Step {
  Var parameter;
  Var gradient;
  Var rows;  // If valid, `gradient` has only these rows of the parameter.
  std::string device;
  Rule rule;
  Decay decay;
  float rate_factor;
  bool clip;
};

// One reading of the program so far, for all its parameters.
class ProgramIndex {
 public:
  explicit ProgramIndex(const ProgramBuilder& builder);

  // The guard of the first op that reads the parameter under one, or else that of its initializer.
  std::string DeviceOf(const Var& parameter) const;
  int LastWriter(const std::string& name) const;  // A position in block 0, or -1.
  // Whether a sparse lookup, in any block, reads the parameter or a table that is made of it.
  bool IsSparseTable(const Var& parameter) const;

 private:
  std::unordered_map<std::string, std::string> devices_;
  std::unordered_map<std::string, int> last_writers_;
  VariableNames sparse_tables_;
};

// Sets `rows` and `gradient` from merge_rows, if only sparse lookups make up the gradient, or a
// multiple of it.
void TakeRowsIfSparse(Step& step, const ProgramIndex& index, SourceLocation where);

// Sets them to the rows in which the whole gradient is not zero.
void TakeNonzeroRows(Step& step, SourceLocation where);

void ClipGradients(std::vector<Step>& steps, const Clip& clip, SourceLocation where);

Var AsDType(const Var& x, DType dtype, SourceLocation where);

// The first of stem_0, stem_1 and so on that the program lacks.
std::string FreeName(ProgramBuilder& builder, const std::string& stem);

}  // namespace lode::optimizer::internal
