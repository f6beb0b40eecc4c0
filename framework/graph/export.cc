#include "framework/graph/export.h"

#include <algorithm>
#include <set>

#include "framework/base/status.h"
#include "framework/graph/block_usage.h"
#include "framework/op/registry.h"

namespace lode {
namespace {

// Adds the outer variables that an op reads or writes.
void AddMentions(const OpDesc& op, const std::vector<BlockUsage>& usage, BlockUsage& mentions) {
  const std::optional<int64_t> block = SubBlockOf(op);
  NoteUsage(op, mentions);
  if (!block) return;
  mentions.reads.insert(usage[*block].reads.begin(), usage[*block].reads.end());
  mentions.writes.insert(usage[*block].writes.begin(), usage[*block].writes.end());
}

void ClearBlocksOf(const OpDesc& dropped, Program& program) {
  const std::optional<int64_t> index = SubBlockOf(dropped);
  if (!index) return;
  for (const OpDesc& op : program.blocks[*index].ops) ClearBlocksOf(op, program);
  program.blocks[*index] = {.parent = program.blocks[*index].parent};
}

}  // namespace

Program ForTest(Program program) {
  for (Block& block : program.blocks) {
    for (OpDesc& op : block.ops) {
      const OpDef* def = FindOp(op.type);
      if (def == nullptr) continue;
      for (const AttrDef& attr : def->attrs) {
        if (attr.name == "is_test") op.attrs["is_test"] = true;
      }
    }
  }
  return program;
}

absl::StatusOr<Program> ForInference(Program program, const std::vector<std::string>& feeds,
                                     const std::vector<std::string>& fetches) {
  LODE_ASSIGN_OR_RETURN(const std::vector<BlockUsage> usage, FindBlockUsage(program));
  const std::set<std::string> fed(feeds.begin(), feeds.end());
  std::set<std::string> needed(fetches.begin(), fetches.end());
  std::set<std::string> mentioned = fed;
  mentioned.insert(fetches.begin(), fetches.end());
  for (const std::string& name : mentioned) {
    LODE_REQUIRE(program.FindVar(name) != nullptr, "the program has no variable '", name, "'");
  }

  std::vector<OpDesc>& ops = program.blocks[0].ops;
  std::vector<OpDesc> kept;
  for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
    BlockUsage own;
    AddMentions(*op, usage, own);
    if (std::none_of(own.writes.begin(), own.writes.end(), [&](const std::string& name) {
          // A write to an input is kept, but not the op whose result is fed in its place.
          return needed.contains(name) &&
                 (!fed.contains(name) ||
                  std::count(program.feeds.begin(), program.feeds.end(), name) > 0);
        })) {
      ClearBlocksOf(*op, program);
      continue;
    }
    for (const auto& [name, count] : own.reads) needed.insert(name);
    for (const auto& [slot, names] : op->outputs) mentioned.insert(names.begin(), names.end());
    mentioned.insert(own.writes.begin(), own.writes.end());
    kept.push_back(std::move(*op));
  }
  ops.assign(std::move_iterator(kept.rbegin()), std::move_iterator(kept.rend()));
  for (const std::string& name : program.feeds) {
    LODE_REQUIRE(fed.contains(name) || !needed.contains(name), "the fetches need the input '", name,
                 "'; add it to the feeds");
  }
  std::erase_if(program.blocks[0].vars, [&](const auto& var) {
    return !needed.contains(var.first) && !mentioned.contains(var.first);
  });
  program.feeds = feeds;
  program.fetches = fetches;
  return ForTest(std::move(program));
}

}  // namespace lode
