// What an op's Differentiate works with. Each generated gradients header includes it.
//
// A gradient has the dtype and shape of its variable, but any LoD: take offsets from the forward
// variable. Ops that turn out to be of no use are removed, so a function may build freely.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "framework/builder/program_builder.h"
#include "framework/op/op_def.h"

namespace lode {

// The value that the forward op read. Not valid() if the slot is empty.
class ForwardInput : public Var {
 public:
  struct Term {
    Var gradient;
    bool carried;
  };

  ForwardInput() = default;
  ForwardInput(const Var& value, std::vector<Term>* terms) : Var(value), terms_(terms) {}

  bool wanted() const { return terms_ != nullptr; }
  // Adds a term to the gradient, if that is wanted.
  void Give(const Var& gradient) const {
    if (wanted()) terms_->push_back({gradient, /*carried=*/false});
  }
  // The same for a term that is flat, or empty for zeros. The input need not have a value.
  void GiveCarried(const Var& gradient) const {
    if (wanted()) terms_->push_back({gradient, /*carried=*/true});
  }

 private:
  std::vector<Term>* terms_ = nullptr;
};

// The value that the forward op wrote.
class ForwardOutput : public Var {
 public:
  ForwardOutput() = default;
  ForwardOutput(const Var& value, const Var& gradient) : Var(value), gradient_(gradient) {}

  // Whether the targets depend on it. They do on at least one output of the op.
  bool reached() const { return gradient_.valid(); }
  Var grad() const;  // Zeros unless reached.

 private:
  Var gradient_;
};

struct GradientCall {
  // The tensors in an input slot, for those that give an attribute at run time.
  std::vector<Var> Input(std::string_view slot) const;
  // Gives the gradients that the op of the schema's `backward` computes.
  void AppendBackwardOp() const;
  // For a case that has no gradient. Completes "it has no gradient ...".
  void Refuse(std::string_view when) const;

  ProgramBuilder& builder;
  const OpDef& def;
  const OpDesc& op;
  const void* attrs;
  // By slot. An empty slot that does not take a list holds one entry, which is not valid().
  std::vector<std::vector<ForwardInput>> inputs;
  std::vector<std::vector<ForwardOutput>> outputs;
  SourceLocation where;
};

}  // namespace lode
