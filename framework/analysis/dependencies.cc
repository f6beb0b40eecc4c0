#include "framework/analysis/dependencies.h"

#include <algorithm>
#include <utility>

#include "framework/base/status.h"
#include "framework/op/registry.h"

namespace lode {
namespace {

// Far beyond real use. Every pass over a program recurses this deep.
constexpr int kMaxNesting = 12;

// The other slots of a loop or a branch repeat what its block does, not always in full.
void NoteCondition(const OpDesc& op, BlockUsage& usage) {
  for (const auto& [slot, names] : op.inputs) {
    if (!slot.starts_with("Cond")) continue;
    for (const std::string& name : names) ++usage.reads[name];
  }
}

absl::Status VisitBlock(const Program& program, int index, int depth, std::vector<bool>& visited,
                        std::vector<BlockUsage>& all) {
  LODE_REQUIRE(depth <= kMaxNesting, "loops and branches are nested more than ", kMaxNesting,
               " deep");
  visited[index] = true;
  BlockUsage& usage = all[index];
  for (const OpDesc& op : program.blocks[index].ops) {
    const std::optional<int64_t> sub_block = SubBlockOf(op);
    if (!sub_block) {
      NoteUsage(op, usage);
      continue;
    }
    LODE_REQUIRE(*sub_block > 0 && *sub_block < std::ssize(all) && !visited[*sub_block], op.type,
                 " runs block ", *sub_block, ", but needs one of its own among the program's ",
                 all.size());
    LODE_RETURN_IF_ERROR(VisitBlock(program, *sub_block, depth + 1, visited, all));
    NoteCondition(op, usage);
    for (const auto& [name, count] : all[*sub_block].reads) usage.reads[name] += count;
    usage.writes.insert(all[*sub_block].writes.begin(), all[*sub_block].writes.end());
  }
  if (index == 0) return absl::OkStatus();
  const Block& block = program.blocks[index];
  std::erase_if(usage.reads, [&](const auto& read) { return IsLocalTo(block, read.first); });
  std::erase_if(usage.writes, [&](const std::string& name) { return IsLocalTo(block, name); });
  return absl::OkStatus();
}

}  // namespace

bool BlockUsage::ReadsAny(const VariableNames& names) const {
  return std::ranges::any_of(reads, [&](const auto& read) { return names.contains(read.first); });
}

bool BlockUsage::WritesAny(const VariableNames& names) const {
  return std::ranges::any_of(writes, [&](const std::string& name) { return names.contains(name); });
}

void BlockUsage::AddReadsTo(VariableNames& names) const {
  for (const auto& [name, count] : reads) names.insert(name);
}

int WrittenOutput(const OpDef& def, const OpDesc& op, std::string_view slot) {
  const int index = def.OutputIndex(slot);
  const bool keeps_statistics =
      index >= 0 && def.outputs[index].updates >= 0 &&
      std::ranges::count(def.attrs, "use_global_stats", &AttrDef::name) > 0;
  if (!keeps_statistics) return index;
  const auto flag = [&](const char* name, bool otherwise) {
    const auto attr = op.attrs.find(name);
    return attr == op.attrs.end() || attr->second.ints.empty() ? otherwise
                                                               : attr->second.ints[0] != 0;
  };
  return flag("is_test", true) || flag("use_global_stats", false) ? -1 : index;
}

void NoteUsage(const OpDesc& op, BlockUsage& usage) {
  for (const auto& [slot, names] : op.inputs) {
    for (const std::string& name : names) ++usage.reads[name];
  }
  for (const auto& [key, attr] : op.attrs) {
    if (!attr.names_variables()) continue;
    for (const std::string& name : attr.strings) ++usage.reads[name];
  }
  const OpDef* def = FindOp(op.type);
  const AliasDef* alias = def == nullptr ? FindAlias(op.type) : nullptr;
  for (const auto& [slot, names] : op.outputs) {
    if (alias != nullptr && std::ranges::count(alias->statistics, slot) > 0) continue;
    if (def == nullptr || WrittenOutput(*def, op, slot) >= 0) {
      usage.writes.insert(names.begin(), names.end());
    }
  }
}

absl::StatusOr<std::vector<BlockUsage>> FindBlockUsage(const Program& program) {
  std::vector<BlockUsage> all(program.blocks.size());
  std::vector<bool> visited(all.size());
  LODE_RETURN_IF_ERROR(VisitBlock(program, 0, 0, visited, all));
  return all;
}

BlockUsage UsageOf(const OpDesc& op, const std::vector<BlockUsage>& by_block) {
  const std::optional<int64_t> block = SubBlockOf(op);
  if (!block) {
    BlockUsage own;
    NoteUsage(op, own);
    return own;
  }
  BlockUsage usage = by_block[*block];
  NoteCondition(op, usage);
  return usage;
}

DependencyGraph::DependencyGraph(const Program& program) {
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      if (SubBlockOf(op)) continue;
      BlockUsage usage;
      NoteUsage(op, usage);
      VariableNames reads;
      usage.AddReadsTo(reads);
      AddOp({reads.begin(), reads.end()}, {usage.writes.begin(), usage.writes.end()});
    }
  }
}

void DependencyGraph::AddOp(std::vector<std::string> inputs, std::vector<std::string> outputs) {
  for (const auto& [side, names] : {std::pair(&inputs_, &inputs), {&outputs_, &outputs}}) {
    for (const std::string& name : *names)
      side->ops_by_name.emplace(name, side->names_by_op.size());
    side->names_by_op.push_back(std::move(*names));
  }
}

VariableNames DependencyGraph::UpstreamOf(VariableNames names) const {
  return Reach(std::move(names), outputs_, inputs_);
}

VariableNames DependencyGraph::DownstreamOf(VariableNames names) const {
  return Reach(std::move(names), inputs_, outputs_);
}

VariableNames DependencyGraph::Reach(VariableNames names, const Side& from, const Side& to) {
  std::vector<bool> crossed(to.names_by_op.size());
  for (std::vector<std::string> open(names.begin(), names.end()); !open.empty();) {
    const auto [begin, end] = from.ops_by_name.equal_range(open.back());
    open.pop_back();
    for (auto op = begin; op != end; ++op) {
      if (crossed[op->second]) continue;
      crossed[op->second] = true;
      for (const std::string& name : to.names_by_op[op->second]) {
        if (names.insert(name).second) open.push_back(name);
      }
    }
  }
  return names;
}

void ClearBlocksOf(const OpDesc& dropped, Program& program) {
  const std::optional<int64_t> index = SubBlockOf(dropped);
  if (!index) return;
  for (const OpDesc& op : program.blocks[*index].ops) ClearBlocksOf(op, program);
  program.blocks[*index] = {.parent = program.blocks[*index].parent};
}

std::optional<int64_t> SubBlockOf(const OpDesc& op) {
  const auto attr = op.attrs.find("sub_block");
  if (attr == op.attrs.end() || attr->second.ints.size() != 1) return std::nullopt;
  return attr->second.ints[0];
}

bool IsLocalTo(const Block& sub_block, const std::string& name) {
  const auto var = sub_block.vars.find(name);
  return var != sub_block.vars.end() && !var->second.persistable;
}

}  // namespace lode
