// Which variables the ops of a program read and write, and which depend on which. The compiler and
// all the transforms of whole programs share this analysis.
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

using VariableNames = std::set<std::string, std::less<>>;

// What an op or a block reads and writes. That of a block covers the blocks inside it, and leaves
// out their own variables.
struct BlockUsage {
  bool ReadsAny(const VariableNames& names) const;
  bool WritesAny(const VariableNames& names) const;
  void AddReadsTo(VariableNames& names) const;

  std::map<std::string, int> reads;  // How often.
  VariableNames writes;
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

// Which variables follow from which. It goes by name and ignores the order of the ops, so that its
// answers hold for every iteration of a loop.
class DependencyGraph {
 public:
  DependencyGraph() = default;
  // With all the ops of all the blocks.
  explicit DependencyGraph(const Program& program);

  // Notes that each of `outputs` follows from each of `inputs`.
  void AddOp(std::vector<std::string> inputs, std::vector<std::string> outputs);

  // `names`, and all the variables that their values may come from.
  VariableNames UpstreamOf(VariableNames names) const;
  // `names`, and all the variables that may follow from them.
  VariableNames DownstreamOf(VariableNames names) const;

 private:
  struct Side {
    std::vector<std::vector<std::string>> names_by_op;
    std::multimap<std::string, size_t> ops_by_name;
  };

  static VariableNames Reach(VariableNames names, const Side& from, const Side& to);

  Side inputs_;
  Side outputs_;
};

// Empties the block that an op runs, and those inside it, before the op is removed.
void ClearBlocksOf(const OpDesc& dropped, Program& program);

// The block that a loop or a branch runs.
std::optional<int64_t> SubBlockOf(const OpDesc& op);

// Whether `name` is made anew each time that the sub-block runs.
bool IsLocalTo(const Block& sub_block, const std::string& name);

}  // namespace lode
