// The ops that give a program its form: inputs, outputs, lists, arrays and regions.
#include <algorithm>
#include <map>
#include <set>

#include "framework/io/pir/translator.h"

namespace lode::pir {
namespace {

constexpr char kSubBlock[] = "sub_block";

void Source(const Op& op, Translator& t) {
  const auto& [id, type] = t.ResultOf(op);
  const std::string name = t.Text(op, "name");
  if (type.kind != Type::Kind::kTensor || type.lacks_dtype) {
    t.Fail(Invalid("'", name, "' is not a dense tensor of a dtype that Lode has"));
  }
  t.Bind(id, {.names = {name}, .type = type});
  auto& vars = t.program().blocks[0].vars;
  const bool is_parameter = op.name == "builtin.parameter";
  if (vars.contains(name)) return;  // Layers may share a parameter.
  // Wherever the op is, feeds and weights belong to the entry block.
  vars[name] = {.name = name,
                .dtype = type.dtype,
                .shape = type.shape,
                .persistable = op.persistable,
                .is_parameter = is_parameter && op.persistable};
  if (!is_parameter && !op.persistable) t.program().feeds.push_back(name);
}

void Fetch(const Op& op, Translator& t) {
  constexpr int64_t kMaxFetches = 1 << 16;
  std::vector<std::string>& fetches = t.program().fetches;
  const std::vector<int64_t> column = t.Attr(op, "col", std::ssize(fetches)).ints;
  if (column.empty() || column[0] < 0 || column[0] >= kMaxFetches) {
    return t.Fail(Invalid("`col` must be the position of the output"));
  }
  fetches.resize(std::max<size_t>(fetches.size(), column[0] + 1));
  const std::string name = t.Text(op, "name");
  std::string value = t.Input(op, 0);
  if (t.program().FindVar(name) == nullptr) {
    value = t.Assign(value, t.Declare(name, t.Operand(op, 0).type).name);
  }
  fetches[column[0]] = value;
  if (!op.results.empty()) t.Bind(op.results[0].id, t.Operand(op, 0));
}

void SetParameter(const Op& op, Translator& t) {
  const std::string name = t.Text(op, "parameter_name");
  if (t.program().FindVar(name) == nullptr)
    t.Declare(name, t.Operand(op, 0).type).persistable = true;
  t.Assign(t.Input(op, 0), name);
}

void Combine(const Op& op, Translator& t) {
  Binding list = {.type = t.ResultOf(op).type, .members = op.operands};
  for (size_t i = 0; i < op.operands.size(); ++i) list.names.push_back(t.Input(op, i));
  t.Bind(t.ResultOf(op).id, std::move(list));
}

// builtin.split gives all the members of a list, and builtin.slice the one at `index`.
void TakeMembers(const Op& op, Translator& t) {
  const std::vector<std::string> names = t.Operand(op, 0).names;
  const std::vector<int64_t> first = t.Attr(op, "index", 0).ints;
  if (first.empty() || first[0] < 0 || first[0] > std::ssize(names) - std::ssize(op.results)) {
    return t.Fail(Invalid("it takes members that a list of ", names.size(), " does not have"));
  }
  for (size_t i = 0; i < op.results.size(); ++i) {
    t.Bind(op.results[i].id, {.names = {names[first[0] + i]}, .type = op.results[i].type});
  }
}

// Translates a region and returns what it yields, which must be `count` values.
std::vector<Binding> TranslateRegion(const Region& region, size_t count, Translator& t) {
  TranslateOps(region, t);
  std::vector<Binding> yielded;
  if (!region.ops.empty() && region.ops.back().name == "cf.yield") {
    for (const ValueId id : region.ops.back().operands) yielded.push_back(t.ValueOf(id));
  }
  if (yielded.size() != count) {
    t.Fail(Invalid("a region yields ", yielded.size(), " values, but must yield ", count));
  }
  yielded.resize(count);
  return yielded;
}

void EmitWithBlock(OpDesc op, const char* scope_slot, int block, Translator& t) {
  const std::string scope = t.Temporary({});
  t.program().blocks[t.program().blocks[block].parent].vars[scope].kind = VarKind::kStepScopes;
  op.outputs[scope_slot] = {scope};
  op.attrs[kSubBlock] = Attribute(block, AttrType::kBlock);
  t.Emit(std::move(op));
}

void If(const Op& op, Translator& t) {
  if (op.regions.size() != 2) return t.Fail(Invalid("it needs two regions"));
  const std::string condition = t.As(t.Input(op, 0), DType::kBool);
  const Type condition_type = TensorType(DType::kBool, t.Operand(op, 0).type.shape);
  const std::string conditions[] = {
      condition, t.Emit("logical_not", {{"X", {condition}}}, {}, t.Temporary(condition_type))};
  const std::string mask = op.results.empty() ? "" : t.As(condition, DType::kInt32);

  std::vector<std::string> results[2];
  for (const int side : {0, 1}) {
    for (const Result& result : op.results) results[side].push_back(t.Temporary(result.type));
    const int block = t.InNewBlock([&] {
      const std::vector<Binding> yielded = TranslateRegion(op.regions[side], op.results.size(), t);
      for (size_t i = 0; i < yielded.size(); ++i) {
        if (!yielded[i].names.empty()) t.Assign(yielded[i].names[0], results[side][i]);
      }
    });
    EmitWithBlock(
        {"conditional_block", {{"Cond", {conditions[side]}}}, {}, {{"is_scalar_condition", true}}},
        "Scope", block, t);
  }
  for (size_t i = 0; i < op.results.size(); ++i) {
    for (const std::string& out : t.Outputs(op, i)) {
      t.Emit("select_input", {{"X", {results[1][i], results[0][i]}}, {"Mask", {mask}}}, {}, out);
    }
  }
}

// The condition and the carried values become outer variables, which each iteration assigns anew.
void While(const Op& op, Translator& t) {
  const size_t count = op.results.size();
  if (op.regions.size() != 1 || op.regions[0].arguments.size() != count ||
      op.operands.size() != count + 1) {
    return t.Fail(
        Invalid("it needs a condition, one region, and for each result one starting "
                "value and one argument"));
  }
  std::vector<std::string> carried = {t.Assign(t.Input(op, 0), t.Temporary(t.Operand(op, 0).type))};
  for (size_t i = 0; i < count; ++i) {
    const auto& [id, type] = op.results[i];
    const std::string start = t.Input(op, i + 1);
    // An array is changed where it is.
    carried.push_back(type.kind == Type::Kind::kArray
                          ? start
                          : t.Assign(start, t.Declare(Cat("while%", id), type).name));
    t.Bind(id, {.names = {carried.back()}, .type = type});
    t.Bind(op.regions[0].arguments[i].id, {.names = {carried.back()}, .type = type});
  }
  const int block = t.InNewBlock([&] {
    std::vector<Binding> next = TranslateRegion(op.regions[0], count + 1, t);
    // Values that change places must all be read before any is assigned.
    const std::set<std::string_view> assigned(carried.begin(), carried.end());
    for (size_t i = 0; i <= count; ++i) {
      std::vector<std::string>& names = next[i].names;
      if (names.size() != 1) return t.Fail(Invalid("its region must yield one tensor at ", i));
      if (names[0] != carried[i] && assigned.contains(names[0])) {
        names[0] = t.Assign(names[0], t.Temporary(next[i].type));
      }
    }
    for (size_t i = 0; i <= count; ++i) t.Assign(next[i].names[0], carried[i]);
  });
  EmitWithBlock({"while", {{"Condition", {carried[0]}}}, {}, {}}, "StepScopes", block, t);
}

}  // namespace

bool TranslateStructure(std::string_view name, const Op& op, Translator& translator) {
  static const auto& functions = *new std::map<std::string_view, void (*)(const Op&, Translator&)>{
      {"builtin.parameter", Source},
      {"data", Source},
      {"feed", Source},
      {"fetch", Fetch},
      {"builtin.set_parameter", SetParameter},
      {"builtin.shadow_output", [](const Op&, Translator&) {}},
      {"builtin.combine", Combine},
      {"builtin.split", TakeMembers},
      {"builtin.slice", TakeMembers},
      {"create_array", [](const Op& array, Translator& t) { t.Output(array); }},
      {"if", If},
      {"while", While}};
  const auto found = functions.find(name);
  if (found != functions.end()) found->second(op, translator);
  return found != functions.end();
}

void ListOuterVariables(Program& program) {
  // A block comes after the one that holds its op, so inner lists are ready first.
  for (auto outer = program.blocks.rbegin(); outer != program.blocks.rend(); ++outer) {
    for (OpDesc& op : outer->ops) {
      if (op.type != "while" && op.type != "conditional_block") continue;
      const Block& block = program.blocks[op.attrs[kSubBlock].ints[0]];
      std::set<std::string> read;
      std::set<std::string> written;
      for (const OpDesc& inner : block.ops) {
        for (const auto& [slot, names] : inner.inputs) read.insert(names.begin(), names.end());
        for (const auto& [slot, names] : inner.outputs) written.insert(names.begin(), names.end());
        for (const auto& [attr, value] : inner.attrs) {
          if (value.names_variables()) read.insert(value.strings.begin(), value.strings.end());
        }
      }
      const auto is_own = [&](const std::string& name) { return block.vars.contains(name); };
      std::erase_if(read, is_own);
      std::erase_if(written, is_own);
      op.inputs[op.type == "while" ? "X" : "Input"].assign(read.begin(), read.end());
      op.outputs["Out"].assign(written.begin(), written.end());
    }
  }
}

}  // namespace lode::pir
