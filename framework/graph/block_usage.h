// Which variables each block of a program reads and writes.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/op/op_def.h"
#include "framework/program/program.h"

namespace lode {

// Of a block and the blocks inside it, leaving out their own variables.
struct BlockUsage {
  std::map<std::string, int> reads;  // How often.
  std::set<std::string> writes;
};

// The position of an output slot in the schema, or -1 if `op` names it but does not write it. Files
// name running statistics as outputs in inference too, where they must stay stable weights.
int WrittenOutput(const OpDef& def, const OpDesc& op, std::string_view slot);

// Adds what an op's slots and attributes name.
void NoteUsage(const OpDesc& op, BlockUsage& usage);

// By block; the entry's own variables count too. Fails unless the blocks that ops name form a tree.
absl::StatusOr<std::vector<BlockUsage>> FindBlockUsage(const Program& program);

// Of one op, and of the outer variables in the block that it runs.
BlockUsage UsageOf(const OpDesc& op, const std::vector<BlockUsage>& by_block);

// `names`, and all the variables that their values may come from, whatever the order of the ops.
std::set<std::string> UpstreamOf(const Program& program, std::set<std::string> names);

// Empties the block that an op runs, and those inside it, before the op is removed.
void ClearBlocksOf(const OpDesc& dropped, Program& program);

// The block that a loop or a branch runs.
std::optional<int64_t> SubBlockOf(const OpDesc& op);

// Whether `name` is made anew each time that the sub-block runs.
bool IsLocalTo(const Block& sub_block, const std::string& name);

}  // namespace lode
