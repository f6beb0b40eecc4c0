// Whether Lode does all that the ops of a program ask for.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "framework/op/registry.h"
#include "framework/program/program.h"

namespace lode {

// The alias that translates `op`, or null if it is taken as it is.
const AliasDef* AliasFor(const OpDesc& op);

struct Unsupported {
  std::map<std::string, int> ops;  // The types that Lode lacks, and how often each is used.
  // A sentence for each attribute or input that Lode refuses, at its first use with each op type.
  std::vector<std::string> uses;
};

Unsupported FindUnsupported(const Program& program);

// Fails with what FindUnsupported finds.
absl::Status CheckOpsSupported(const Program& program);

// The same for the attributes and inputs of one op, which Lode must have.
absl::Status CheckUses(const OpDesc& op);

}  // namespace lode
