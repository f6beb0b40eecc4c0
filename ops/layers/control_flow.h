// Public API: loops, branches and arrays for a ProgramBuilder.
#pragma once

#include <functional>
#include <vector>

#include "framework/builder/program_builder.h"

namespace lode {

using Vars = std::vector<Var>;

// Starts from `initial`, and while `condition` of the loop's variables holds replaces them by what
// `body` returns. Gives their last values. They keep their dtypes and ranks, but sizes may change.
// The functions are called while building: `condition` twice and `body` once.
Vars While(const std::function<Var(const Vars&)>& condition,
           const std::function<Vars(const Vars&)>& body, const Vars& initial,
           SourceLocation where = {});

// Runs only the branch that `condition`, one bool, picks, and gives its results. The branches must
// agree in the number, dtypes and ranks of their results. After an error they are not valid().
Vars Cond(const Var& condition, const std::function<Vars()>& if_true,
          const std::function<Vars()>& if_false, SourceLocation where = {});

struct Branch {
  Var condition;
  std::function<Vars()> body;
};

// As Cond, for the first of any number of branches whose condition holds, or else `otherwise`.
Vars Case(const std::vector<Branch>& branches, const std::function<Vars()>& otherwise,
          SourceLocation where = {});

// Gives an existing variable a new value of the same dtype and rank.
void Overwrite(const Var& target, const Var& value, SourceLocation where = {});

// A list of tensors that starts empty. Bodies and branches may write to one that was made outside.
class TensorArray {
 public:
  // Sizes in `element_shape` may be kUnknown.
  TensorArray(ProgramBuilder& builder, const Shape& element_shape, DType dtype = DType::kFloat32,
              int lod_level = 0);

  // Takes the type of the first element that is written. Later ones may differ in size.
  explicit TensorArray(ProgramBuilder& builder);

  // An index is one int64.
  void Write(const Var& index, const Var& element, SourceLocation where = {});
  void Append(const Var& element, SourceLocation where = {}) {
    Write(Length(where), element, where);
  }
  Var Read(const Var& index, SourceLocation where = {}) const;
  Var Length(SourceLocation where = {}) const;

  // These fail at run time if the array is empty.
  Var Stack(int axis = 0, SourceLocation where = {}) const { return Join(axis, true, where); }
  Var Concat(int axis = 0, SourceLocation where = {}) const { return Join(axis, false, where); }

  // The array itself, for the ops that take one whole.
  const Var& var() const { return array_; }

 private:
  Var Join(int axis, bool stack, SourceLocation where) const;

  Var array_;
  bool typed_ = true;
  bool exact_ = true;
};

}  // namespace lode
