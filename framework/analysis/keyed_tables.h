// Which of a program's weights are keyed tables.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "framework/analysis/dependencies.h"
#include "framework/program/program.h"

namespace lode::internal {

// Null unless the op is a lookup in a keyed table.
const std::string* KeyedTableOf(const OpDesc& op);

VariableNames KeyedTables(const Program& program);

// To any other op, or as a result, a keyed table would silently be a tensor with no rows.
absl::Status CheckKeyedTableUses(const Program& program, const std::vector<std::string>& fetches);

}  // namespace lode::internal
