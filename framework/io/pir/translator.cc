#include "framework/io/pir/translator.h"

#include <algorithm>

#include "framework/base/status.h"
#include "framework/io/load_limits.h"
#include "framework/op/registry.h"

namespace lode::pir {
namespace {

// PIR stores numbers as any kind that holds them; Paddle 2.6 wants the type that its op declares.
void Conform(Attribute& value, const AttrDef* declared) {
  if (!value.strings.empty()) return;
  const FieldType field = declared != nullptr ? declared->type : FieldType::kAttribute;
  const bool wide = field == FieldType::kDouble || field == FieldType::kDoubles;
  if (wide || field == FieldType::kFloat || field == FieldType::kFloats) {
    value.floats.insert(value.floats.end(), value.ints.begin(), value.ints.end());
    value.ints.clear();
    value.type = value.is_list() ? AttrType::kFloat64s : AttrType::kFloat64;
  }
  if (field == FieldType::kDoubles ||
      (value.type != AttrType::kFloat64 && value.type != AttrType::kFloat64s)) {
    return;
  }
  if (wide && !value.floats.empty() && static_cast<float>(value.floats[0]) != value.floats[0])
    return;
  for (double& number : value.floats) number = static_cast<float>(number);
  value.type = value.is_list() ? AttrType::kFloats : AttrType::kFloat;
}

size_t BytesOf(const Binding& value) {
  size_t bytes = sizeof value + value.type.members.size() * sizeof(Type) +
                 value.members.size() * sizeof(ValueId);
  for (const std::string& name : value.names) bytes += sizeof(std::string) + name.size();
  return bytes;
}

}  // namespace

Type TensorType(DType dtype, const Shape& shape) {
  return {.kind = Type::Kind::kTensor, .dtype = dtype, .shape = shape};
}

std::optional<size_t> OverwrittenOperand(const Op& op) {
  // These write over statistics or a state, which inference leaves as they are.
  if (!op.name.ends_with('_') || op.name.ends_with("batch_norm_") || op.name == "rnn_") return {};
  const size_t index = op.name == "where_" || op.name == "assign_out_" ? 1 : 0;
  return index < op.operands.size() ? std::optional(index) : std::nullopt;
}

const Binding& Translator::ValueOf(ValueId id) {
  static const auto& absent = *new Binding;
  if (id == kNoValue || !status_.ok()) return absent;
  const auto found = bindings_.find(id);
  if (found == bindings_.end()) {
    Fail(Invalid("it reads the value %", id, ", which no earlier op defines"));
  } else {
    Count(BytesOf(found->second));
  }
  return status_.ok() ? found->second : absent;
}

std::string Translator::NameOf(ValueId id) {
  const std::vector<std::string>& names = ValueOf(id).names;
  return status_.ok() ? names.front() : "";
}

const Binding& Translator::Operand(const Op& op, size_t index) {
  return ValueOf(index < op.operands.size() ? op.operands[index] : kNoValue);
}

std::string Translator::Input(const Op& op, size_t index) {
  const std::vector<std::string>& names = Operand(op, index).names;
  if (names.size() == 1) return names[0];
  Fail(Invalid("operand ", index, " is ", names.empty() ? "missing" : "a list",
               ", but must be one tensor"));
  return {};
}

const Result& Translator::ResultOf(const Op& op, size_t index) {
  static const auto& none = *new Result{};
  if (index < op.results.size()) return op.results[index];
  Fail(Invalid("it has ", op.results.size(), " results, but needs at least ", index + 1));
  return none;
}

Attribute Translator::Attr(const Op& op, std::string_view name, const Attribute& fallback) {
  const auto found = op.attrs.find(name);
  if (found == op.attrs.end()) return fallback;
  const Attribute& value = found->second;
  if (fallback.is_list() || value.ints.size() + value.floats.size() == 1) return value;
  Fail(Invalid("attribute '", name, "' is '", value, "', but must be a number"));
  return fallback;
}

std::string Translator::Text(const Op& op, std::string_view name) {
  const std::vector<std::string> texts = Attr(op, name, {}).strings;
  if (texts.size() == 1) return texts[0];
  Fail(Invalid("it needs the text attribute '", name, "'"));
  return {};
}

VarDesc& Translator::Declare(std::string name, const Type& type) {
  if (program_.FindVar(name, block_) != nullptr) Fail(Invalid("'", name, "' is declared twice"));
  if (type.shape.too_deep()) Fail(InContext(ByteSize(type.dtype, type.shape).status(), name));
  constexpr size_t kCopiesOfName = 4;  // In the table, the declaration, a binding and an op.
  Count(sizeof(VarDesc) + kCopiesOfName * (sizeof(std::string) + name.size()));
  VarDesc& var = program_.blocks[block_].vars[name];
  var.name = std::move(name);
  var.kind = type.kind == Type::Kind::kArray ? VarKind::kTensorArray : VarKind::kTensor;
  var.dtype = type.dtype;
  var.shape = type.shape;
  return var;
}

std::string Translator::Temporary(const Type& type) {
  return Declare(Cat("tmp%", temporaries_++), type).name;
}

void Translator::Bind(ValueId id, Binding binding) {
  if (id == kNoValue) return;
  if (!bindings_.emplace(id, std::move(binding)).second) {
    Fail(Invalid("it defines the value %", id, " a second time"));
  }
}

void Translator::NoteConstant(ValueId id, Attribute numbers) {
  if (id != kNoValue && !Changes(id)) bindings_[id].constant = std::move(numbers);
}

void Translator::NoteMembers(ValueId id, std::vector<ValueId> members) {
  if (id != kNoValue && !Changes(id)) bindings_[id].members = std::move(members);
}

std::vector<std::string> Translator::Outputs(const Op& op, size_t index) {
  const auto& [id, type] = ResultOf(op, index);
  std::vector<std::string> names;
  if (const std::optional<size_t> overwritten = OverwrittenOperand(op); overwritten && index == 0) {
    names = Operand(op, *overwritten).names;
  } else if (type.kind == Type::Kind::kList) {
    for (const Type& member : type.members) {
      if (!status_.ok()) return {};
      names.push_back(Declare(Cat(op.name, "%", id, ".", names.size()), member).name);
    }
  } else if (type.kind != Type::Kind::kNone && id != kNoValue) {
    names.push_back(Declare(Cat(op.name, "%", id), type).name);
  }
  Bind(id, {.names = names, .type = type});
  return names;
}

std::string Translator::Output(const Op& op) {
  const std::vector<std::string> names = Outputs(op, 0);
  if (names.size() == 1) return names[0];
  Fail(Invalid("its result must be one tensor"));
  return {};
}

void Translator::Emit(OpDesc op) {
  const OpDef* def = FindOp(op.type);
  for (auto& [name, value] : op.attrs) Conform(value, def ? def->FindAttr(name) : nullptr);
  // Paddle 2.6 will not run an op without these.
  for (const std::string_view slot : def ? def->unused_outputs : decltype(def->unused_outputs)()) {
    std::vector<std::string>& names = op.outputs[std::string(slot)];
    if (names.empty()) names = {Temporary({})};
  }
  program_.blocks[block_].ops.push_back(std::move(op));
}

std::string Translator::Emit(std::string type, SlotMap inputs, AttrMap attrs, std::string out) {
  Emit({std::move(type), std::move(inputs), {{"Out", {out}}}, std::move(attrs)});
  return out;
}

OpDesc Translator::TakeLastOp() {
  OpDesc op = std::move(program_.blocks[block_].ops.back());
  program_.blocks[block_].ops.pop_back();
  return op;
}

std::string Translator::Assign(const std::string& from, const std::string& to) {
  return from == to ? to : Emit("assign", {{"X", {from}}}, {}, to);
}

std::string Translator::As(const std::string& name, DType dtype) {
  const VarDesc* var = program_.FindVar(name, block_);
  if (var == nullptr || var->dtype == dtype) return name;
  return Emit("cast", {{"X", {name}}}, {{"in_dtype", var->dtype}, {"out_dtype", dtype}},
              Temporary(TensorType(dtype, var->shape)));
}

std::string Translator::Joined(const Binding& list) {
  std::vector<std::string> parts;
  parts.reserve(list.names.size());
  for (const std::string& name : list.names) parts.push_back(As(name, DType::kInt64));
  return Emit("concat", {{"X", parts}}, {}, Temporary(TensorType(DType::kInt64, {kUnknown})));
}

int Translator::InNewBlock(absl::FunctionRef<void()> fill) {
  const int outer = block_;
  const int inner = block_ = static_cast<int>(program_.blocks.size());
  program_.blocks.emplace_back().parent = outer;
  fill();
  block_ = outer;
  return inner;
}

void Translator::Count(size_t bytes) { Fail(CheckParsedSize(bytes_ += bytes, limits_)); }

}  // namespace lode::pir
