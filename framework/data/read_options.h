// How to read the rows of data files as the inputs of a program.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/program/program.h"

namespace lode::data {

// Those that are empty are found from each file. docs/data.md describes them.
struct ReadOptions {
  std::string format = {};     // "csv", which covers every separator, or "slots".
  std::string separator = {};  // One character, or "tab".
  std::string quoting = {};    // "csv" or "none".
  std::string columns = {};    // Such as "label,dense:13,C1..C26".
  int64_t skip_lines = 0;
  std::string missing = {};  // Stands for a number that is left out: "0", or "dense=0,price=1".
  bool decimal_comma = false;
  int64_t max_row_size = 256'000'000;
  std::string filter = {};  // A shell command that is given each file, and prints the rows.
  bool are_flags = false;   // So that a message spells an option as the user would.
};

// The options, checked and joined with what is to be read.
struct RowSpec {
  // "--skip-lines" or "skip_lines", for the latter.
  std::string Spelled(std::string option) const;

  ReadOptions options;
  std::vector<VarDesc> inputs;
  std::vector<std::string> declared;      // All the program's inputs, in order, needed or not.
  std::vector<std::string> columns;       // One name for each, or none.
  std::map<std::string, double> missing;  // By input.
  char separator = '\0';                  // If it was given.
};

// Fails on a bad option, or an input that no row of text could give.
absl::StatusOr<RowSpec> MakeRowSpec(ReadOptions options, std::vector<VarDesc> inputs,
                                    std::vector<std::string> declared);

// How many values make up one row of an input.
inline int64_t WidthOf(const VarDesc& input) { return input.shape.With(0, 1).numel(); }

}  // namespace lode::data
