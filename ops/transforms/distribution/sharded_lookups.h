// Turns the lookups in a sharded table into exchanges with the ranks that have the rows.
#pragma once

#include <vector>

#include <map>
#include <string>
#include "framework/builder/program_builder.h"
#include "framework/distributed/job.h"

namespace lode::internal {

// What the ranks have asked of this one's shard.
struct ServedRows {
  Var ids;
  Var rows;
  Var row_numbers;  // In a keyed table.

  // How this rank's own ids went out.
  std::vector<std::string> own_ids;
  std::vector<Var> positions;
  Var distinct;
  Var counts;
  Var asked_counts;
};

// Appends one exchange for `lookups`, which are in a table of `table_rows` rows, and then the ops
// that give their results.
ServedRows AppendShardedLookups(ProgramBuilder& builder, const std::vector<OpDesc>& lookups,
                                int64_t table_rows, Rank rank);

// Appends the exchange that gives each of the served ids of a keyed table its score. It takes out
// of `scores` those of the ids that this rank has asked for, which it finds by their names.
Var AppendServedScores(ProgramBuilder& builder, const ServedRows& served,
                       std::multimap<std::string, std::string>& scores);

}  // namespace lode::internal
