// Seeded changes to the fuzzers' inputs.
#pragma once

#include <string>

namespace lode::test {

// Changes a binary program's attributes, shapes, dtypes, slots or ops, and gives one that still
// parses. `donor` is another program, whose ops may be added.
std::string MutateProgram(const std::string& bytes, const std::string& donor, unsigned seed);

// Overwrites, removes or repeats a few bytes. libFuzzer has better; this serves a build without it.
std::string MutateBytes(std::string bytes, unsigned seed);

}  // namespace lode::test
