// Which part of each result belongs to which request.
//
// The batch analysis finds the axis that holds the examples, but not how many positions each of
// them takes. So this follows the numbers of sequences and rows from the feeds to the results.
#pragma once

#include <set>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/analysis/batch_analysis.h"
#include "framework/program/program.h"

namespace lode::internal {

// A request's *counts* are, for each feed that has examples in turn, its number of sequences at
// each LoD level and then its size along the batch axis. These are positions in that list.
struct Shares {
  // By fetch: the count in proportion to which requests share its outermost sequences, or if it has
  // none its batch axis. -1 if it has no examples.
  std::vector<int> of_fetch;
  // Counts that some op lines up. They must be in the same ratio in all requests, or one request's
  // rows would meet those of another.
  std::set<std::pair<int, int>> lined_up;
};

// The program must have no aliases, and must not mix examples.
absl::StatusOr<Shares> FindShares(const Program& program, const BatchAnalysis& analysis);

}  // namespace lode::internal
