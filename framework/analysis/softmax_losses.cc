#include "framework/analysis/softmax_losses.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "framework/op/kernel.h"
#include "framework/op/registry.h"
#include "framework/op/support.h"

namespace lode::internal {
namespace {

// The slots of an op's main input and output.
struct MainSlots {
  std::string input;
  std::string output;
};

MainSlots MainSlotsOf(const OpDesc& op) {
  const OpDef* def = FindOp(op.type);
  if (def == nullptr || def->inputs.empty()) return {"X", "Out"};
  return {std::string(def->inputs[0].name), std::string(def->outputs[0].name)};
}

const std::string* OnlyVariable(const SlotMap& slots, const std::string& slot) {
  const auto names = slots.find(slot);
  return names != slots.end() && names->second.size() == 1 ? names->second.data() : nullptr;
}

bool TakesProbabilities(const OpDesc& op) {
  const auto use_softmax = op.attrs.find("use_softmax");
  return op.type == "log" || op.type == "cross_entropy" || op.type == "cross_entropy2" ||
         (op.type == "softmax_with_cross_entropy" && use_softmax != op.attrs.end() &&
          use_softmax->second.ints == std::vector<int64_t>{0});
}

// Each element of such an op's result is an element of its main input.
bool OnlyMovesElements(const OpDesc& op) {
  constexpr std::string_view kTypes[] = {
      "all_gather",     "gather", "gather_nd",     "index_select",    "own_rows",
      "sequence_unpad", "slice",  "strided_slice", "take_along_axis", "transpose2"};
  const OpDef* def = FindOp(op.type);
  if (def == nullptr) return op.type == "index_sample";
  return AliasFor(op) == nullptr && (def->traits.view || std::ranges::count(kTypes, def->type) > 0);
}

class SoftmaxLossFinder {
 public:
  SoftmaxLossFinder(const Program& program, const std::vector<BlockUsage>& usage)
      : program_(program), usage_(usage), is_open_(program.blocks.size()) {}

  void Visit(int block) {
    is_open_[block] = true;
    for (const OpDesc& op : program_.blocks[block].ops) {
      if (TakesProbabilities(op)) {
        if (SoftmaxChain chain = ChainBehind(op); !chain.empty()) found[&op] = std::move(chain);
      }
      if (const std::optional<int64_t> body = SubBlockOf(op)) {
        // In the body, a variable may hold what an earlier iteration wrote.
        NoteWrites(op, block, usage_[*body].writes);
        Visit(static_cast<int>(*body));
        NoteWrites(op, block, usage_[*body].writes);
      }
      for (const auto& [slot, names] : op.outputs) NoteWrites(op, block, names);
      ++time_;
    }
    is_open_[block] = false;
  }

  std::map<const OpDesc*, SoftmaxChain> found;

 private:
  struct Write {
    const OpDesc* op;
    int block;
    int time;
  };

  template <class Names>
  void NoteWrites(const OpDesc& op, int block, const Names& names) {
    for (const std::string& name : names) last_writes_[name] = {&op, block, time_};
  }

  // Whether running the op again now would read what it read then.
  bool CanRepeat(const Write& write) const {
    BlockUsage usage;
    NoteUsage(*write.op, usage);
    return is_open_[write.block] && std::ranges::all_of(usage.reads, [&](const auto& read) {
             const auto last = last_writes_.find(read.first);
             return last == last_writes_.end() || last->second.time < write.time;
           });
  }

  SoftmaxChain ChainBehind(const OpDesc& loss) const {
    constexpr size_t kMaxOps = 16;  // It keeps the search linear in the size of the program.
    SoftmaxChain chain;
    for (const OpDesc* op = &loss; chain.size() < kMaxOps;) {
      const std::string* input = OnlyVariable(op->inputs, MainSlotsOf(*op).input);
      if (input == nullptr) break;
      if (op->type == "softmax") return chain;
      const auto write = last_writes_.find(*input);
      if (write == last_writes_.end()) break;
      op = write->second.op;
      const std::string* output = OnlyVariable(op->outputs, MainSlotsOf(*op).output);
      if (op->type != "softmax" && !OnlyMovesElements(*op)) break;
      if (output == nullptr || *output != *input || !CanRepeat(write->second)) break;
      chain.insert(chain.begin(), op);
    }
    return {};
  }

  const Program& program_;
  const std::vector<BlockUsage>& usage_;
  std::vector<bool> is_open_;  // By block: whether it is the one being visited, or one around that.
  std::unordered_map<std::string_view, Write> last_writes_;
  int time_ = 0;
};

int64_t ClassAxisOf(const OpDesc& op) {
  const auto axis = op.attrs.find("axis");
  return axis != op.attrs.end() && axis->second.ints.size() == 1 ? axis->second.ints[0] : -1;
}

// Returns the name of the logarithm of the chain's result.
std::string EmitLogarithms(Translation& translation, const SoftmaxChain& chain) {
  std::string logarithms =
      translation.Emit("log_softmax", chain[0]->inputs, {{"axis", ClassAxisOf(*chain[0])}});
  for (size_t i = 1; i < chain.size(); ++i) {
    OpDesc move = *chain[i];
    const MainSlots slots = MainSlotsOf(move);
    move.inputs[slots.input] = {logarithms};
    logarithms = translation.Temporary();
    move.outputs = {{slots.output, {logarithms}}};
    translation.Emit(move);
  }
  return logarithms;
}

}  // namespace

std::map<const OpDesc*, SoftmaxChain> FindSoftmaxLosses(const Program& program,
                                                        const std::vector<BlockUsage>& usage) {
  const auto has_loss = [](const Block& block) {
    return std::ranges::any_of(block.ops, TakesProbabilities);
  };
  SoftmaxLossFinder finder(program, usage);
  if (std::ranges::any_of(program.blocks, has_loss)) finder.Visit(0);
  return std::move(finder.found);
}

absl::Status TranslateSoftmaxLoss(Translation& translation, const SoftmaxChain& chain) {
  const OpDesc& op = translation.op();
  if (op.type == "log") {
    translation.Emit("assign", {{"X", {EmitLogarithms(translation, chain)}}}, {},
                     translation.Output("Out"));
    return translation.status();
  }
  OpDesc loss = {"softmax_with_cross_entropy",
                 {{"Label", {translation.Input("Label")}}},
                 op.outputs,
                 {{"axis", ClassAxisOf(op)}}};
  if (op.type != loss.type) loss.outputs = {{"Loss", {translation.Output("Y")}}};
  for (const char* name : {"soft_label", "ignore_index"}) {
    if (const auto attr = op.attrs.find(name); attr != op.attrs.end()) loss.attrs.insert(*attr);
  }
  std::string scores = chain[0]->inputs.at("X")[0];
  const Operand* logits = translation.TypeOf(scores);
  if (chain.size() > 1 || logits == nullptr ||
      WrapAxis(ClassAxisOf(op), logits->rank()) !=
          WrapAxis(ClassAxisOf(*chain[0]), logits->rank())) {
    scores = EmitLogarithms(translation, chain);
    loss.attrs["log_probabilities"] = true;
  }
  loss.inputs["Logits"] = {scores};
  translation.Emit(loss);
  return translation.status();
}

}  // namespace lode::internal
