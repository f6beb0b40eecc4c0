// Turns the lookups in a sharded table into exchanges with the ranks that have the rows.
#pragma once

#include <vector>

#include "framework/builder/program_builder.h"
#include "framework/distributed/job.h"

namespace lode::internal {

// What the ranks have asked of this one's shard.
struct ServedRows {
  Var ids;
  Var rows;
};

// Appends one exchange for `lookups`, which are in a table of `table_rows` rows, and then the ops
// that give their results.
ServedRows AppendShardedLookups(ProgramBuilder& builder, const std::vector<OpDesc>& lookups,
                                int64_t table_rows, Rank rank);

}  // namespace lode::internal
