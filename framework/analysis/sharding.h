// Which of a program's variables are dealt out by row among the ranks of a job.
#pragma once

#include <set>
#include <string>

#include "framework/distributed/job.h"
#include "framework/io/checkpoint/row_share.h"
#include "framework/program/program.h"

namespace lode::internal {

inline RowShare ShareOf(Rank rank) { return {rank.index, rank.count}; }

absl::Status CheckRank(Rank rank);

// Null unless the op is a lookup in a keyed table, or one with `is_sparse` in a weight.
const VarDesc* SparseTableOf(const Program& program, const OpDesc& op);

// The tables that the forward pass reads only by sparse lookups, outside loops and branches, and
// the optimizer state that has their rows.
std::set<std::string> ShardedVariables(const Program& program);

// The same ops, with those variables declared as `rank` has them.
Program WithShards(Program program, Rank rank);

}  // namespace lode::internal
