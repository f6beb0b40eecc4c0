#include "ops/transforms/gradients/commit.h"

#include <algorithm>

#include "framework/analysis/roles.h"
#include "framework/builder/block_writer.h"

namespace lode::internal {
namespace {

// Which variables are needed, by name, so that it holds for every iteration of a loop.
class Liveness {
 public:
  Liveness(Program& program, VariableNames results)
      : program_(program), live_(std::move(results)) {}

  size_t size() const { return live_.size(); }

  // Returns whether the op is needed, and if so notes that its inputs are.
  bool Visit(const OpDesc& op) {
    BlockUsage usage;
    bool needed = false;
    if (const std::optional<int64_t> body = SubBlockOf(op)) {
      // Settling each loop here saves a pass over the whole program for each one in a row.
      for (size_t known = 0; known < size();) {
        known = size();
        needed = Visit(program_.blocks[*body].ops);
      }
      usage.reads[op.inputs.at("Condition")[0]] = 1;
    } else {
      NoteUsage(op, usage);
      needed = usage.WritesAny(live_);
    }
    if (!needed) return false;
    usage.AddReadsTo(live_);
    return true;
  }

  bool Visit(const std::vector<OpDesc>& ops) {
    bool needed = false;
    for (auto op = ops.rbegin(); op != ops.rend(); ++op) needed |= Visit(*op);
    return needed;
  }

  void Sweep(std::vector<OpDesc>& ops) {
    for (const OpDesc& op : ops) {
      if (const std::optional<int64_t> body = SubBlockOf(op)) Sweep(program_.blocks[*body].ops);
    }
    std::erase_if(ops, [&](const OpDesc& op) { return !Visit(op); });
  }

 private:
  Program& program_;
  VariableNames live_;
};

// Brings the slots of loops and branches up to date, and notes every variable that an op names.
void Relist(Program& program, int block, VariableNames& named) {
  for (OpDesc& op : program.blocks[block].ops) {
    if (const std::optional<int64_t> body = SubBlockOf(op)) {
      Relist(program, *body, named);
      ListOuterVariables(program.blocks[*body], op.type == "while" ? "X" : "Input", op);
    }
    BlockUsage usage;
    NoteUsage(op, usage);
    usage.AddReadsTo(named);
    for (const auto& [slot, names] : op.outputs) named.insert(names.begin(), names.end());
  }
}

}  // namespace

void CommitBackwardPass(Program& program, ForwardPass forward, std::vector<Recording> recordings,
                        size_t first_op, VariableNames results, const VariableNames& kept) {
  std::vector<OpDesc>& entry = program.blocks[0].ops;
  std::vector<OpDesc> backward(std::make_move_iterator(entry.begin() + first_op),
                               std::make_move_iterator(entry.end()));
  Liveness liveness(program, std::move(results));
  for (size_t known = 0; known < liveness.size();) {
    known = liveness.size();
    liveness.Visit(backward);
    for (const Recording& recording : recordings) liveness.Visit(recording.op);
  }
  liveness.Sweep(backward);
  for (OpDesc& op : backward) op.attrs.emplace(kRoleAttr, kBackwardRole);
  for (Recording& recording : recordings) recording.op.attrs[kRoleAttr] = kBackwardRole;

  std::ranges::stable_sort(recordings, {}, [](auto& r) { return std::pair(r.block, r.position); });
  for (auto& [where, op] : forward.own_losses)
    forward.ops[where.first][where.second] = std::move(op);
  auto next = recordings.begin();
  for (int block = 0; block < std::ssize(forward.ops); ++block) {
    std::vector<OpDesc>& ops = program.blocks[block].ops;
    ops.clear();
    const int end = std::ssize(forward.ops[block]);
    for (int i = 0; i <= end + 1; ++i) {
      for (; next != recordings.end() && next->block == block && next->position == i; ++next) {
        if (liveness.Visit(next->op)) ops.push_back(std::move(next->op));
      }
      if (i < end) ops.push_back(std::move(forward.ops[block][i]));
    }
  }
  std::ranges::move(backward, std::back_inserter(entry));

  VariableNames named = kept;
  Relist(program, 0, named);
  for (Block& block : program.blocks) {
    std::erase_if(block.vars, [&](const auto& var) { return !named.contains(var.first); });
  }
}

}  // namespace lode::internal
