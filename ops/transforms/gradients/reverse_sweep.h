// Builds the backward pass of one block, from its last op to its first.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ops/transforms/gradients/forward_pass.h"
#include "ops/transforms/gradients/gradient.h"
#include "ops/transforms/gradients/tape.h"

namespace lode::internal {

class ReverseSweep {
 public:
  // What the sweeps of all the blocks share.
  struct Job {
    ProgramBuilder& builder;
    const ForwardPass& pass;
    SourceLocation where;
    std::vector<Recording> recordings = {};
    // The variables whose gradients are wanted, by the position in block 0 at which they are.
    std::multimap<int, std::string> watched = {};
    std::map<std::string, Var> found = {};
  };

  ReverseSweep(Job& job, Tape& tape) : job_(job), tape_(tape) {}

  void Seed(const std::string& name, const Var& gradient) { sums_[name].terms.push_back(gradient); }
  void Run();

 private:
  // A gradient that is still being added up.
  struct Sum {
    std::vector<Var> terms;
    Var carried;  // One more term, as a loop carries it. An array's gradient is this alone.
    std::string device;
  };

  void Differentiate(const OpDesc& op, int position);
  void DifferentiateBlock(int block, int position);
  void Add(const std::string& name, const ForwardInput::Term& term);
  // The gradient of the value that a variable has just before the op at `position`, which is then
  // forgotten. Not valid() if there is none.
  Var Take(const std::string& name, int position);
  Var TakeCarried(const std::string& name);
  bool HasGradient(const std::string& name) const;
  void FinishWatched(int position);

  Job& job_;
  Tape& tape_;
  std::map<std::string, Sum> sums_;
};

}  // namespace lode::internal
