#include "tests/fuzz/mutate.h"

#include <algorithm>
#include <limits>
#include <random>

#include "absl/strings/str_split.h"
#include "framework/base/status.h"
#include "framework/io/program_desc.h"
#include "framework/op/registry.h"
#include "tests/support/fuzz_case.h"

namespace lode::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int64_t kEdgeIntegers[] = {15,        16,           17,        64,        65,
                                     1000,      -1000,        1 << 16,   1 << 20,   INT32_MAX,
                                     INT32_MIN, 1LL << 32,    1LL << 40, 1LL << 62, INT64_MAX,
                                     INT64_MIN, INT64_MIN + 1};
constexpr double kEdgeReals[] = {
    0,     -0.0, 1e-30, 1e-3,      1e3,        1e10,
    -1e10, 1e30, -1e30, kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN()};

class ProgramMutator {
 public:
  ProgramMutator(Program& program, unsigned seed) : program_(program), random_(seed) {}

  void Mutate(const std::string& donor) {
    do {
      if (OneIn(30)) {
        Append(donor);
      } else if (OneIn(3)) {
        ChangeVariables();
      } else if (Block& block = Pick(program_.blocks); !block.ops.empty()) {
        ChangeOp(block);
      }
    } while (OneIn(2));
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }
  bool OneIn(size_t count) { return Below(count) == 0; }
  template <class Items>
  auto Pick(Items& items) -> decltype(*std::begin(items)) {
    return *std::next(std::begin(items), Below(std::size(items)));
  }

  int64_t Integer() { return OneIn(3) ? Pick(kEdgeIntegers) : static_cast<int64_t>(Below(13)) - 3; }
  double Real() { return OneIn(2) ? Pick(kEdgeReals) : static_cast<double>(Below(41)) / 4 - 4; }
  int64_t Size() { return OneIn(5) ? 0 : OneIn(4) ? Pick(kEdgeIntegers) : Below(10); }

  template <class T, class Make>
  void ChangeList(std::vector<T>& list, bool may_resize, const Make& make) {
    if (list.empty() || (may_resize && OneIn(6))) {
      list.insert(list.begin() + Below(list.size() + 1), make());
    } else if (may_resize && OneIn(6)) {
      list.resize(Below(list.size()));
    } else if (OneIn(4)) {
      std::fill(list.begin(), list.end(), make());
    } else {
      Pick(list) = make();
    }
  }

  void ChangeValue(Attribute& value) {
    if (!value.floats.empty()) {
      ChangeList(value.floats, value.is_list(), [&] { return Real(); });
    } else if (value.type == AttrType::kBool) {
      value.ints = {OneIn(2)};
    } else if (value.type == AttrType::kBlock) {
      value.ints = {static_cast<int64_t>(Below(program_.blocks.size() + 1))};
    } else if (!value.ints.empty()) {
      value.type = value.is_list() ? AttrType::kLongs : AttrType::kLong;
      ChangeList(value.ints, value.is_list(), [&] { return Integer(); });
    } else if (!value.strings.empty() && !value.strings[0].empty()) {
      std::string& text = value.strings[0];
      text[Below(text.size())] = OneIn(2) ? Pick(text) : Pick(",.->ijk");
    }
  }

  Attribute NewValue(const AttrDef& attr) {
    switch (attr.type) {
      case FieldType::kBool:
        return OneIn(2);
      case FieldType::kFloat:
      case FieldType::kDouble:
        return Real();
      case FieldType::kInt64s:
        return std::vector<int64_t>(Below(5), Integer());
      case FieldType::kFloats:
      case FieldType::kDoubles:
        return std::vector<double>(Below(5), Real());
      case FieldType::kDType:
      case FieldType::kOptionalDType:
        return Pick(kAllDTypes);
      case FieldType::kEnum:
        return std::string(*absl::StrSplit(std::string(Pick(attr.choices)), '|').begin());
      default:
        return Integer();
    }
  }

  // Sizes and dtypes must mostly agree between inputs, so a change often reaches all alike.
  void ChangeVariables() {
    Block& block = Pick(program_.blocks);
    if (block.vars.empty()) return;
    VarDesc& picked = Pick(block.vars).second;
    const VarDesc before = picked;
    const size_t kind = Below(10);
    const int64_t old_size =
        before.shape.rank() > 0 ? before.shape[static_cast<int>(Below(before.shape.rank()))] : 1;
    const int64_t size = Size();
    const DType dtype = Pick(kAllDTypes);
    std::vector<int64_t> dims(before.shape.begin(), before.shape.end());
    ChangeList(dims, /*may_resize=*/true, [&] { return size; });
    const bool all = !OneIn(3);
    for (auto& [name, var] : block.vars) {
      if (&var != &picked && (!all || kind > 6)) continue;
      for (int axis = 0; kind < 4 && axis < var.shape.rank(); ++axis) {
        if (var.shape[axis] == old_size) var.shape[axis] = size;
      }
      if ((kind == 4 || kind == 5) && var.shape == before.shape) var.shape = Shape(dims);
      if (kind == 6 && var.dtype == before.dtype) var.dtype = dtype;
    }
    if (kind == 7) picked.lod_level = static_cast<int>(Below(4));
    if (kind == 8) ToggleWeight(picked);
    if (kind == 9 && OneIn(4)) picked.kind = OneIn(2) ? VarKind::kTensorArray : VarKind::kTensor;
    if (kind == 9) program_.fetches.push_back(picked.name);
  }

  void ToggleWeight(VarDesc& var) {
    var.persistable = !var.persistable;
    if (std::erase(program_.feeds, var.name) == 0) program_.feeds.push_back(var.name);
  }

  std::string NewVariable(Block& block, VarDesc like) {
    like.name = Cat("v", Below(1000));
    return block.vars.insert_or_assign(like.name, like).first->first;
  }

  // One that exists, or a new feed with values of its own.
  std::string Input(const SlotDef& slot) {
    Block& block = program_.blocks[0];
    VarDesc var = block.vars.empty() ? VarDesc() : Pick(block.vars).second;
    if (OneIn(2) && slot.attr < 0) return var.name;
    if (slot.attr >= 0) var.shape = {static_cast<int64_t>(Below(4) + 1)};
    while (!slot.dtypes.empty() && !slot.dtypes.contains(var.dtype)) var.dtype = Pick(kAllDTypes);
    std::string name = NewVariable(block, var);
    if (!var.persistable) program_.feeds.push_back(name);
    const Attribute values = IsFloating(var.dtype) ? Attribute(std::vector{Real(), Real()})
                                                   : Attribute(std::vector{Integer(), Integer()});
    added_.push_back({kGivenOp, {}, {{"Out", {name}}}, {{"values", values}}});
    return name;
  }

  std::string Output(Block& block) { return program_.fetches.emplace_back(NewVariable(block, {})); }

  // Keeps the variables in their order, so that any op can turn into any other.
  void Retype(Block& block, OpDesc& op) {
    if (OneIn(5)) {
      op.type = Pick(BuiltinOps().aliases).type;
      return;
    }
    const OpDef& def = *Pick(BuiltinOps().ops);
    std::vector<std::string> inputs;
    for (const auto& [slot, names] : op.inputs)
      inputs.insert(inputs.end(), names.begin(), names.end());
    OpDesc changed = {std::string(def.type), {}, {}, op.attrs};
    for (const SlotDef& slot : def.inputs) {
      const size_t taken = changed.inputs.size();
      if (slot.optional) continue;
      changed.inputs[std::string(slot.name)] = {taken < inputs.size() ? inputs[taken]
                                                                      : Input(slot)};
    }
    for (const SlotDef& slot : def.outputs) {
      const bool keeps = changed.outputs.empty() && !op.outputs.empty();
      changed.outputs[std::string(slot.name)] =
          keeps ? op.outputs.begin()->second : std::vector{Output(block)};
    }
    for (const AttrDef& attr : def.attrs) {
      if (attr.required) changed.attrs.emplace(attr.name, NewValue(attr));
    }
    op = changed;
  }

  void ChangeOp(Block& block) {
    const size_t index = Below(block.ops.size());
    OpDesc& op = block.ops[index];
    const OpDef* def = FindOp(op.type);
    const size_t kind = op.type == kGivenOp ? 0 : Below(20);
    if (kind < 7) {
      if (!op.attrs.empty()) ChangeValue(Pick(op.attrs).second);
    } else if (kind < 12 && def != nullptr && !def->attrs.empty()) {
      const AttrDef& attr = Pick(def->attrs);
      op.attrs[std::string(attr.name)] = NewValue(attr);
    } else if (kind < 14 && def != nullptr && !def->inputs.empty()) {
      const SlotDef& slot = Pick(def->inputs);
      ChangeList(op.inputs[std::string(slot.name)], slot.list, [&] { return Input(slot); });
    } else if (kind < 15 && def != nullptr && !def->outputs.empty()) {
      const SlotDef& slot = Pick(def->outputs);
      ChangeList(op.outputs[std::string(slot.name)], slot.list, [&] { return Output(block); });
    } else if (kind < 17) {
      SlotMap& slots = OneIn(3) ? op.outputs : op.inputs;
      if (slots.empty() || block.vars.empty()) return;
      ChangeList(Pick(slots).second, /*may_resize=*/true, [&] { return Pick(block.vars).first; });
    } else if (kind < 18) {
      Retype(block, op);
    } else if (kind < 19) {
      if (!op.attrs.empty()) op.attrs.erase(Pick(op.attrs).first);
      if (OneIn(2)) op.attrs[kDeviceAttr] = OneIn(2) ? "cpu" : "gpu";
    } else if (OneIn(2)) {
      block.ops.erase(block.ops.begin() + index);
    } else {
      block.ops.insert(block.ops.begin() + Below(block.ops.size()), OpDesc(op));
    }
    std::vector<OpDesc>& ops = program_.blocks[0].ops;
    ops.insert(ops.end(), added_.begin(), added_.end());
    added_.clear();
  }

  // Adds another program's ops, with one of this program's results as one of their feeds.
  void Append(const std::string& donor) {
    absl::StatusOr<Program> other = ParseProgram(donor, ProgramFormat::kBinary);
    if (!other.ok() || other->feeds.empty() || program_.fetches.empty()) return;
    const std::string prefix = Cat(Below(100), ".");
    const std::string joint = Pick(other->feeds);
    const std::string result = Pick(program_.fetches);
    const auto rename = [&](const std::string& name) {
      return name == joint ? result : prefix + name;
    };
    Block& block = program_.blocks[0];
    for (auto& [name, var] : other->blocks[0].vars) {
      var.name = rename(name);
      block.vars.emplace(var.name, var);
    }
    for (OpDesc& op : other->blocks[0].ops) {
      for (SlotMap* slots : {&op.inputs, &op.outputs}) {
        for (auto& [slot, names] : *slots) std::ranges::transform(names, names.begin(), rename);
      }
      block.ops.push_back(op);
    }
    std::erase(other->feeds, joint);
    std::ranges::transform(other->feeds, std::back_inserter(program_.feeds), rename);
    std::erase(program_.fetches, result);
    std::ranges::transform(other->fetches, std::back_inserter(program_.fetches), rename);
  }

  Program& program_;
  std::mt19937 random_;
  std::vector<OpDesc> added_;  // Held back while an op is being changed through a reference.
};

}  // namespace

std::string MutateProgram(const std::string& bytes, const std::string& donor, unsigned seed) {
  absl::StatusOr<Program> program = ParseProgram(bytes, ProgramFormat::kBinary);
  if (!program.ok()) return donor;
  ProgramMutator(*program, seed).Mutate(donor);
  const absl::StatusOr<std::string> mutated = SerializeProgram(*program, ProgramFormat::kBinary);
  return mutated.ok() && ParseProgram(*mutated, ProgramFormat::kBinary).ok() ? *mutated : bytes;
}

std::string MutateBytes(std::string bytes, unsigned seed) {
  std::mt19937 random(seed);
  for (size_t changes = random() % 3 + 1; changes > 0 && !bytes.empty(); --changes) {
    const size_t at = random() % bytes.size();
    const size_t kind = random() % 8;
    if (kind < 3) bytes[at] = static_cast<char>(random());
    if (kind == 3 || kind == 4) bytes[at] = bytes[random() % bytes.size()];
    if (kind == 5) bytes.insert(at, bytes.substr(at, random() % 16));
    if (kind == 6) bytes.erase(at, random() % 16);
    if (kind == 7) bytes.resize(at);
  }
  return bytes;
}

}  // namespace lode::test
