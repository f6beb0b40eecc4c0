// Looks for races in a plan. It reads only the public report, and shares no code with the
// scheduler.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "executor/report.h"

namespace lode::test {

// Plays two consecutive calls on the same memory. Describes the first pair of steps that touch the
// same bytes, one of them writing, with nothing to order them. Does not look into bodies.
std::optional<std::string> FindRace(const std::vector<StepReport>& steps);

}  // namespace lode::test
