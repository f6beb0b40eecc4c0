// Looks for races in a plan. It reads only the public report, and shares no code with the
// scheduler.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "executor/report.h"

namespace lode::test {

// Plays two consecutive runs on the same memory, and so two iterations of each body. After each,
// the caller writes to the `handed` feeds and results. Describes the first pair of steps that touch
// the same bytes, one of them writing, with nothing to order them.
std::optional<std::string> FindRace(const std::vector<StepReport>& steps,
                                    const std::vector<ByteRange>& handed = {});

}  // namespace lode::test
