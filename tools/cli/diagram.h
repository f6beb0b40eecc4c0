// Draws a plan.
#pragma once

#include <string>
#include <vector>

#include "executor/report.h"
#include "framework/program/program.h"

namespace lode::cli {

// In Graphviz's language: a box for each launch, coloured by its place, and an edge for each value
// that passes between two. Weights are left out, and a run of steps that repeats is drawn once.
std::string DrawPlan(const PlanReport& report, const std::vector<VarDesc>& feeds,
                     const std::vector<std::string>& fetches);

}  // namespace lode::cli
