// What the fuzzers feed: each of Lode's parsers, and the compiler and kernels behind them.
#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"

namespace lode::test {

struct FuzzTarget {
  const char* name;
  // Returns whether the input was accepted whole. Refusing it is as good; crashing is not.
  bool (*run)(const std::string& input);
  std::vector<std::string> (*make_seeds)();  // Inputs that are accepted.
  bool mutates_programs = false;             // With MutateProgram, not byte by byte.

  // Those in tests/fuzz/inputs/<name>: written by hand, or once the cause of a fault.
  std::vector<std::string> KeptInputs() const;
};

absl::Span<const FuzzTarget> FuzzTargets();

}  // namespace lode::test
