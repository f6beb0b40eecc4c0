#include "framework/builder/program_builder.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "framework/base/status.h"
#include "framework/builder/random_state.h"
#include "framework/graph/evaluate.h"
#include "framework/op/registry.h"
#include "framework/op/signature.h"

namespace lode {
namespace {

std::string ListInputs(const ProgramBuilder::Inputs& inputs) {
  std::string text;
  for (const auto& [slot, vars] : inputs) {
    for (const Var& var : vars) {
      text += Cat(text.empty() ? " of " : ", ", slot, " '", var.name(), "' (", var.desc(), ")");
    }
  }
  return text;
}

// Paddle 2.6 refuses a double where an op takes a float, as the fills do. A double is kept only for
// an integer that saving it as a float would change.
Attribute AsPaddleReads(const Attribute& value) {
  if (value.type != AttrType::kFloat64) return value;
  const double number = value.floats[0];
  const bool long_integer = std::abs(number) < 0x1p63 && number == std::trunc(number) &&
                            number != static_cast<float>(number);
  return long_integer ? value : Attribute(value, AttrType::kFloat);
}

// A fill's number is saved as a float, so all the digits of a float64 go beside it as text.
void KeepDigitsAsText(const OpDef& def, AttrMap& attrs) {
  const auto value = attrs.find("value");
  const auto dtype = attrs.find("dtype");
  if (value == attrs.end() || value->second.type != AttrType::kFloat64 || dtype == attrs.end() ||
      dtype->second != Attribute(DType::kFloat64) ||
      std::ranges::count(def.attrs, "str_value", &AttrDef::name) == 0) {
    return;
  }
  Attribute& text = attrs["str_value"];
  if (text.strings.empty() || text.strings[0].empty()) {
    text = Initializer::Constant(value->second.floats[0]).attrs["str_value"];
  }
}

// The result of an op that reads nothing and gives one number.
std::optional<Tensor> ConstantOf(const OpDef& def, const OpDesc& op, const Var& result) {
  if (!op.inputs.empty() || def.traits.random || def.traits.control || result.shape().numel() != 1)
    return std::nullopt;
  Node node;
  node.def = &def;
  node.attrs = op.attrs;
  node.inputs.resize(def.inputs.size());
  node.outputs.assign(def.outputs.size(), {nullptr});
  const auto results = Evaluate(node, [](const Value&) { return Tensor(); });
  return results.ok() ? std::optional(results->front()) : std::nullopt;
}

}  // namespace

const VarDesc& Var::desc() const {
  static const auto& none = *new VarDesc;
  return valid() ? *desc_ : none;
}

ProgramBuilder::ProgramBuilder(Program program) : main_(std::move(program)), next_seed_(1) {
  for (int block = 1; block < std::ssize(main_.blocks); ++block) {
    for (const auto& [name, var] : main_.blocks[block].vars) sub_block_of_.emplace(name, block);
  }
}

Var ProgramBuilder::Input(const std::string& name, const Shape& shape, DType dtype, int lod_level,
                          SourceLocation where) {
  if (const absl::Status fresh = CheckNewName(name); !fresh.ok()) return Fail(fresh, where);
  if (shape.too_deep() || std::any_of(shape.begin(), shape.end(), [](auto n) { return n < -1; })) {
    return Fail(Invalid("input '", name, "' has shape ", shape, ", but a shape is at most ",
                        Shape::kMaxRank, " sizes, each a count or -1"),
                where);
  }
  if (lod_level < 0 || lod_level > LoD::kMaxLevels || (lod_level > 0 && shape.rank() == 0)) {
    return Fail(
        Invalid("input '", name, "' of shape ", shape, " cannot have lod_level ", lod_level,
                "; levels count from 0 to ", LoD::kMaxLevels, " and divide the first dimension"),
        where);
  }
  main_.feeds.push_back(name);
  return Declare({.name = name,
                  .dtype = dtype,
                  .shape = shape,
                  .lod_level = lod_level,
                  .stop_gradient = true,
                  .exact = true});
}

Var ProgramBuilder::HashedInput(const std::string& name, const Shape& shape, int lod_level,
                                SourceLocation where) {
  const Var input = Input(name, shape, DType::kInt64, lod_level, where);
  if (input.valid()) main_.blocks[0].vars.at(name).input_kind = InputKind::kText;
  return input;
}

Var ProgramBuilder::Parameter(const Shape& shape, DType dtype, const ParameterOptions& options,
                              SourceLocation where) {
  const absl::StatusOr<Var> parameter = TryParameter(shape, dtype, options, /*is_parameter=*/true);
  if (parameter.ok()) return *parameter;
  return Fail(InContext(parameter.status(), "parameter '", options.name, "'"), where);
}

Var ProgramBuilder::State(const std::string& name, const Shape& shape, DType dtype,
                          const Initializer& initializer, SourceLocation where) {
  const absl::StatusOr<Var> state =
      TryParameter(shape, dtype, {name, initializer, /*trainable=*/false}, /*is_parameter=*/false);
  return state.ok() ? *state : Fail(InContext(state.status(), "state '", name, "'"), where);
}

void ProgramBuilder::StopGradient(const Var& var, bool stop, SourceLocation where) {
  if (var.valid() && var.builder() == this) {
    const_cast<VarDesc&>(var.desc()).stop_gradient = stop;  // The builder owns it.
  } else {
    Fail(InContext(CheckOwn(var), "StopGradient"), where);
  }
}

absl::StatusOr<Var> ProgramBuilder::TryParameter(const Shape& shape, DType dtype,
                                                 const ParameterOptions& options,
                                                 bool is_parameter) {
  LODE_RETURN_IF_ERROR(ByteSize(dtype, shape).status());
  const VarDesc var = {.name = options.name.empty() ? NewName("param") : options.name,
                       .dtype = dtype,
                       .shape = shape,
                       .persistable = true,
                       .is_parameter = is_parameter,
                       .stop_gradient = !options.trainable};
  if (const VarDesc* shared = main_.FindVar(var.name);
      shared != nullptr && shared->persistable && shared->is_parameter == is_parameter) {
    LODE_REQUIRE(shared->dtype == dtype && shared->shape == shape, "it is already ", *shared,
                 ", so it cannot be shared as ", var);
    return Var(this, shared);
  }
  LODE_RETURN_IF_ERROR(CheckNewName(var.name));
  Initializer fill = options.initializer.value_or(Initializer::Xavier(shape));
  if (fill.for_shape) fill = fill.for_shape(shape);
  const OpDef* def = FindOp(fill.op_type);
  LODE_REQUIRE(def != nullptr, "its initializer names the unknown op '", fill.op_type, "'");
  OpDesc op = {fill.op_type, {}, {{"Out", {var.name}}}, fill.attrs};
  // Paddle reads the shape of assign_value as 32-bit integers, and the others' as 64-bit ones.
  op.attrs["shape"] = Attribute(std::vector<int64_t>(shape.begin(), shape.end()),
                                op.type == "assign_value" ? AttrType::kInts : AttrType::kLongs);
  op.attrs["dtype"] = dtype;
  if (def->traits.random) {
    const int seed = next_seed_++;
    op.attrs.emplace("seed", seed != 0 ? seed : INT_MAX);  // To the op, 0 means none.
  }
  LODE_RETURN_IF_ERROR(InferOutputs(startup_, 0, {}, *def, op, 1).status());
  startup_.blocks[0].vars[var.name] = var;
  Append(startup_, std::move(op));
  return Declare(var);
}

ProgramBuilder::Outputs ProgramBuilder::AppendOp(std::string_view type, const Inputs& inputs,
                                                 AttrMap attrs, int list_size,
                                                 SourceLocation where) {
  if (!status_.ok()) return {};
  absl::StatusOr<Outputs> outputs = TryAppendOp(type, inputs, std::move(attrs), list_size);
  if (outputs.ok()) return *std::move(outputs);
  Fail(InContext(outputs.status(), type, ListInputs(inputs)), where);
  return {};
}

absl::StatusOr<ProgramBuilder::Outputs> ProgramBuilder::TryAppendOp(std::string_view type,
                                                                    const Inputs& inputs,
                                                                    AttrMap attrs, int list_size) {
  const OpDef* def = FindOp(type);
  if (const AliasDef* composite = def == nullptr ? FindComposite(type) : nullptr)
    return Expand(*composite, inputs, std::move(attrs));
  LODE_REQUIRE(def != nullptr && !def->traits.internal,
               "the builder has no such op; docs/ops.md lists them");
  KeepDigitsAsText(*def, attrs);
  for (auto& [name, value] : attrs) value = AsPaddleReads(value);
  OpDesc op = {std::string(type), {}, {}, std::move(attrs)};
  for (const auto& [slot, vars] : inputs) {
    for (const Var& var : vars) {
      LODE_RETURN_IF_ERROR(CheckOwn(var));
      op.inputs[slot].push_back(var.name());
    }
  }
  LODE_ASSIGN_OR_RETURN(const OperandsBySlot types,
                        InferOutputs(main_, block_, constants_, *def, op, list_size));

  if (internal::NeedsSeed(*def, op)) {
    const DeviceGuard on_host(*this, "");
    const std::vector<std::string> state = {
        State(internal::kRandomState, {1}, DType::kInt64, Initializer::Constant(next_seed_))
            .name()};
    Append(main_, {internal::kNextSeedOp, {{"X", state}}, {{"Out", state}}});
    op.inputs[internal::kSeedSlot] = state;
  }

  const std::string stem = NewName(type) + ".tmp";
  const auto add_output = [&](std::string_view slot, const Operand& like) {
    const Var var = Declare({.name = NewName(stem),
                             .dtype = like.dtype,
                             .shape = like.shape,
                             .lod_level = like.lod.levels()});
    op.outputs[std::string(slot)].push_back(var.name());
    return var;
  };
  Outputs outputs(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    const SlotDef& slot = def->outputs[i];
    if (slot.updates < 0) {
      for (const Operand& like : types[i]) outputs[i].push_back(add_output(slot.name, like));
    } else if (const auto old = inputs.find(def->inputs[slot.updates].name); old != inputs.end()) {
      outputs[i] = old->second;
      op.outputs[std::string(slot.name)] = op.inputs[old->first];
    } else {
      outputs[i].emplace_back();
    }
  }
  for (const std::string_view slot : def->unused_outputs) {
    // Paddle wants an output such as MeanOut to be the very variable that Mean is.
    const auto updated = op.inputs.find(slot.substr(0, slot.rfind("Out")));
    if (updated != op.inputs.end()) {
      op.outputs[std::string(slot)] = updated->second;
    } else {
      add_output(slot, Operand());
    }
  }
  if (auto constant = ConstantOf(*def, op, outputs[0][0]))
    constants_[outputs[0][0].name()] = *std::move(constant);
  Append(main_, std::move(op));
  return outputs;
}

Var ProgramBuilder::Fail(const absl::Status& error, SourceLocation where) {
  status_.Update(InContext(error, where.file, ":", where.line));
  return {this, nullptr};
}

absl::Status ProgramBuilder::Attempt(absl::FunctionRef<void()> build) {
  const size_t blocks = main_.blocks.size();
  const size_t ops = main_.blocks[block_].ops.size();
  absl::Cleanup take_back = [&] {
    main_.blocks[block_].ops.resize(ops);
    // The blocks themselves stay, as a Var may point into one.
    for (size_t i = blocks; i < main_.blocks.size(); ++i) main_.blocks[i].ops.clear();
    status_ = absl::OkStatus();
  };
  build();
  if (status_.ok()) std::move(take_back).Cancel();
  return status_;
}

Var ProgramBuilder::Find(std::string_view name) {
  if (const VarDesc* var = main_.FindVar(name)) return {this, var};
  const auto block = sub_block_of_.find(std::string(name));
  return {this, block == sub_block_of_.end() ? nullptr : main_.FindVar(name, block->second)};
}

absl::StatusOr<Program> ProgramBuilder::Build(const std::vector<Var>& fetches) const {
  LODE_RETURN_IF_ERROR(status_);
  LODE_REQUIRE(block_ == 0, "Build was called inside a loop or a branch; call it afterwards");
  Program program = main_;
  for (const Var& fetch : fetches) {
    LODE_RETURN_IF_ERROR(InContext(CheckOwn(fetch), "fetch ", program.fetches.size()));
    program.fetches.push_back(fetch.name());
  }
  return program;
}

absl::Status ProgramBuilder::CheckOwn(const Var& var) const {
  LODE_REQUIRE(var.valid(), "an empty Var was given where a variable is needed");
  LODE_REQUIRE(var.builder() == this, "'", var.name(), "' belongs to another ProgramBuilder");
  LODE_REQUIRE(main_.FindVar(var.name(), block_) != nullptr, "'", var.name(),
               "' was made inside a loop or a branch that has ended; return it from there");
  return absl::OkStatus();
}

absl::Status ProgramBuilder::CheckNewName(const std::string& name) {
  LODE_REQUIRE(!name.empty(), "a variable needs a name");
  LODE_REQUIRE(name != "feed" && name != "fetch", "program files keep the name '", name,
               "' for themselves; choose another");
  LODE_REQUIRE(!Find(name).valid(), "the name '", name, "' is taken; choose another");
  return absl::OkStatus();
}

std::string ProgramBuilder::NewName(std::string_view stem) {
  int& count = name_counts_[std::string(stem)];
  std::string name;
  do {
    name = Cat(stem, "_", count++);
  } while (Find(name).valid());
  return name;
}

Var ProgramBuilder::Declare(VarDesc var) {
  // Feeds and weights belong to the whole program, wherever they are declared.
  const int block = var.exact || var.persistable ? 0 : block_;
  if (block > 0) sub_block_of_[var.name] = block;
  VarDesc& declared = main_.blocks[block].vars[var.name];
  declared = std::move(var);
  return {this, &declared};
}

void ProgramBuilder::Append(Program& program, OpDesc op) const {
  if (!device_.empty()) op.attrs[kDeviceAttr] = device_;
  program.blocks[&program == &main_ ? block_ : 0].ops.push_back(std::move(op));
}

DeviceGuard::DeviceGuard(ProgramBuilder& builder, std::string device, SourceLocation where)
    : builder_(builder) {
  const absl::Status valid = ParseGuard(device).status();
  if (!valid.ok()) builder.Fail(InContext(valid, "DeviceGuard"), where);
  outer_ = std::exchange(builder.device_, std::move(device));
}

DeviceGuard::~DeviceGuard() { builder_.device_ = std::move(outer_); }

ProgramBuilder::Outputs internal::AppendOp(
    ProgramBuilder* builder, const char* type, std::initializer_list<SlotArgument> inputs,
    std::initializer_list<std::pair<const char*, Attribute>> attrs, int list_size,
    SourceLocation where) {
  ProgramBuilder::Inputs given;
  for (const SlotArgument& input : inputs) {
    for (const Var& var : input.vars) {
      if (builder == nullptr) builder = var.builder();
      if (var.builder() != nullptr || input.vars.size() > 1) given[input.slot].push_back(var);
    }
  }
  Var failed;
  if (builder != nullptr) {
    AttrMap set;
    for (const auto& [name, value] : attrs) {
      if (value != Attribute()) set.emplace(name, value);
    }
    ProgramBuilder::Outputs outputs = builder->AppendOp(type, given, set, list_size, where);
    if (!outputs.empty()) return outputs;
    failed = builder->Fail(builder->status());
  }
  const OpDef* def = FindOp(type);
  return {(def != nullptr ? def->outputs : FindComposite(type)->outputs).size(),
          std::vector<Var>(std::max(list_size, 1), failed)};
}

}  // namespace lode
