// Finds the mistakes in the schemas that would otherwise still compile.
#pragma once

#include <vector>

#include "tools/opgen/schema.h"

namespace lode::opgen {

// Throws std::runtime_error, naming the entry.
void CheckFamilies(const std::vector<Family>& families);
void CheckPasses(const schema::Passes& passes);

}  // namespace lode::opgen
