// Keeps for the backward pass the values that the forward pass overwrites.
//
// In the entry block that takes another name for the value. A sub-block counts its visits, and on
// each pushes its values onto arrays; its backward pass counts down again and reads them.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "framework/builder/program_builder.h"
#include "ops/transforms/gradients/forward_pass.h"

namespace lode::internal {

// An op to go into the forward pass, if anything reads what it writes.
struct Recording {
  int block;
  int position;  // Of the op that it goes before.
  OpDesc op;
};

// For one forward block, while its backward pass is being built.
class Tape {
 public:
  // `outer` is the tape of the block that runs this one, with its op at `position`.
  Tape(ProgramBuilder& builder, const ForwardPass& pass, int block, const Tape* outer, int position,
       std::vector<Recording>& recordings);

  int block() const { return block_; }
  // How often the sub-block has run, less how often its backward pass has begun.
  const Var& visits() const { return visits_; }

  // The value that a variable had just before the op at `position`.
  Var ValueAt(const std::string& name, int position);
  // The same for a variable that changes outside the forward pass's own ops.
  Var Record(const Var& var, int position);

 private:
  bool Lasts(const std::string& name, int position) const;

  ProgramBuilder& builder_;
  const ForwardPass& pass_;
  int block_;
  const Tape* entry_;   // That of block 0,
  int entry_position_;  // and where in that this block runs.
  std::vector<Recording>& recordings_;
  Var visits_;
  std::map<std::string, std::vector<int>> writers_;    // Positions, in order.
  std::map<std::pair<std::string, int>, Var> values_;  // By the position of the write, or -1.
};

}  // namespace lode::internal
