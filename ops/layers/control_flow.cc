#include "ops/layers/control_flow.h"

#include <algorithm>
#include <optional>

#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "framework/op/control.h"
#include "framework/op/signature.h"

namespace lode {
namespace {

using internal::BlockWriter;

// The first result of an op, which is not valid() after an error.
Var AppendForResult(ProgramBuilder& builder, const char* type, const ProgramBuilder::Inputs& inputs,
                    AttrMap attrs, SourceLocation where) {
  const auto outputs = builder.AppendOp(type, inputs, std::move(attrs), 1, where);
  return outputs.empty() ? builder.Fail(builder.status()) : outputs[0][0];
}

// Variables of one block that the blocks inside it assign to.
class SharedVariables {
 public:
  explicit SharedVariables(ProgramBuilder& builder) : builder_(builder), writer_(builder) {}

  // They have no type until they are assigned.
  void Declare(size_t count) {
    while (vars_.size() < count) vars_.push_back(writer_.Declare("carried", {}));
  }

  absl::Status Assign(const Vars& values) {
    LODE_REQUIRE(values.size() == vars_.size(), "expected ", vars_.size(), " results, but got ",
                 values.size());
    Vars sources;
    for (size_t i = 0; i < values.size(); ++i) {
      LODE_RETURN_IF_ERROR(writer_.CheckVisible(values[i]));
      // All are read before any is written, or a swap would lose one.
      const bool is_shared = std::any_of(vars_.begin(), vars_.end(), [&](const Var& var) {
        return var.name() == values[i].name();
      });
      sources.push_back(is_shared ? BlockWriter(builder_).Declare("copy", values[i].desc())
                                  : values[i]);
      if (is_shared) Copy(values[i], sources[i]);
    }
    for (size_t i = 0; i < values.size(); ++i) {
      const VarDesc& given = sources[i].desc();
      const std::optional<Operand> common =
          CommonType(TypeOf(given), TypeOf(typed_ ? vars_[i].desc() : given));
      if (!common) {
        return Invalid("result ", i, " is ", given,
                       ", but must have the dtype, rank and LoD level of ", vars_[i].desc());
      }
      writer_.Retype(vars_[i],
                     {.dtype = given.dtype, .shape = common->shape, .lod_level = given.lod_level});
      Copy(sources[i], vars_[i]);
    }
    typed_ = true;
    return absl::OkStatus();
  }

  const Vars& vars() const { return vars_; }

 private:
  void Copy(const Var& from, const Var& to) {
    writer_.Append({"assign", {{"X", {from.name()}}}, {{"Out", {to.name()}}}});
  }

  ProgramBuilder& builder_;
  BlockWriter writer_;
  Vars vars_;
  bool typed_ = false;
};

absl::Status CheckCondition(const Var& condition) {
  LODE_REQUIRE(condition.dtype() == DType::kBool && Compatible(condition.shape().numel(), 1),
               "the condition is ", condition.desc(), ", but must be one bool");
  return absl::OkStatus();
}

// The blocks stand side by side, under conditions of which just one holds. Those are all computed
// first, since a branch may overwrite what they are made of.
Vars AppendBranches(const char* name, std::vector<Branch> branches,
                    const std::function<Vars()>& otherwise, SourceLocation where) {
  ProgramBuilder* builder = branches[0].condition.builder();
  if (builder == nullptr) return Vars(branches[0].body().size());
  const auto both = [&](const Var& x, const Var& y) {
    return AppendForResult(*builder, "logical_and", {{"X", {x}}, {"Y", {y}}}, {}, where);
  };
  std::optional<Var> none_yet;
  for (Branch& branch : branches) {
    builder->Fail(InContext(CheckCondition(branch.condition), name), where);
    const Var fails =
        AppendForResult(*builder, "logical_not", {{"X", {branch.condition}}}, {}, where);
    if (none_yet) branch.condition = both(*none_yet, branch.condition);
    none_yet = none_yet ? both(*none_yet, fails) : fails;
  }
  branches.push_back({none_yet.value_or(Var()), otherwise});

  SharedVariables results(*builder);
  for (const Branch& branch : branches) {
    const OpDesc op = {"conditional_block",
                       {{"Cond", {branch.condition.name()}}},
                       {},
                       {{"is_scalar_condition", true}}};
    BlockWriter(*builder).AppendWithBody(op, "Input", "Scope", [&] {
      const Vars values = branch.body();
      if (&branch == &branches.front()) results.Declare(values.size());
      builder->Fail(InContext(results.Assign(values), name), where);
    });
  }
  return builder->status().ok() ? results.vars() : Vars(results.vars().size(), builder->Fail({}));
}

}  // namespace

Vars While(const std::function<Var(const Vars&)>& condition,
           const std::function<Vars(const Vars&)>& body, const Vars& initial,
           SourceLocation where) {
  ProgramBuilder* builder = initial.empty() ? condition({}).builder() : initial[0].builder();
  if (builder == nullptr) return Vars(initial.size());
  const auto check = [&](const absl::Status& status) {
    builder->Fail(InContext(status, "While"), where);
    return builder->status().ok();
  };
  SharedVariables state(*builder);
  SharedVariables goes_on(*builder);
  state.Declare(initial.size());
  goes_on.Declare(1);
  const auto advance = [&](const Vars& values) {
    if (!check(state.Assign(values))) return false;
    const Var holds = condition(state.vars());
    return check(goes_on.Assign({holds})) && check(CheckCondition(holds));
  };
  if (advance(initial)) {
    BlockWriter(*builder).AppendWithBody({"while", {{"Condition", {goes_on.vars()[0].name()}}}},
                                         "X", "StepScopes", [&] { advance(body(state.vars())); });
  }
  return builder->status().ok() ? state.vars() : Vars(initial.size(), builder->Fail({}));
}

Vars Cond(const Var& condition, const std::function<Vars()>& if_true,
          const std::function<Vars()>& if_false, SourceLocation where) {
  return AppendBranches("Cond", {{condition, if_true}}, if_false, where);
}

Vars Case(const std::vector<Branch>& branches, const std::function<Vars()>& otherwise,
          SourceLocation where) {
  return branches.empty() ? otherwise() : AppendBranches("Case", branches, otherwise, where);
}

void Overwrite(const Var& target, const Var& value, SourceLocation where) {
  if (target.builder() == nullptr) return;
  BlockWriter writer(*target.builder());
  const absl::Status status = [&] {
    for (const Var& var : {target, value}) LODE_RETURN_IF_ERROR(writer.CheckVisible(var));
    LODE_REQUIRE(target.dtype() == value.dtype() && target.shape().rank() == value.shape().rank(),
                 "'", target.name(), "' is ", target.desc(), ", so it cannot take a value that is ",
                 value.desc());
    return absl::OkStatus();
  }();
  target.builder()->Fail(status, where);
  writer.Append({"assign", {{"X", {value.name()}}}, {{"Out", {target.name()}}}});
}

TensorArray::TensorArray(ProgramBuilder& builder, const Shape& element_shape, DType dtype,
                         int lod_level)
    : array_(BlockWriter(builder).Declare("array", {.kind = VarKind::kTensorArray,
                                                    .dtype = dtype,
                                                    .shape = element_shape,
                                                    .lod_level = lod_level})) {}

TensorArray::TensorArray(ProgramBuilder& builder) : TensorArray(builder, {}) {
  typed_ = exact_ = false;
}

void TensorArray::Write(const Var& index, const Var& element, SourceLocation where) {
  BlockWriter writer(*array_.builder());
  const absl::Status status = [&] {
    for (const Var& var : {array_, index, element}) LODE_RETURN_IF_ERROR(writer.CheckVisible(var));
    if (!std::exchange(typed_, true)) writer.Retype(array_, element.desc());
    if (const auto common = CommonType(TypeOf(array_.desc()), TypeOf(element.desc()));
        common && !exact_) {
      writer.Retype(
          array_,
          {.dtype = common->dtype, .shape = common->shape, .lod_level = element.lod_level()});
    }
    LODE_REQUIRE(element.dtype() == array_.dtype() && element.lod_level() == array_.lod_level() &&
                     Compatible(element.shape(), array_.shape()),
                 "the element is ", element.desc(), ", but the array holds ", array_.desc());
    return absl::OkStatus();
  }();
  array_.builder()->Fail(InContext(status, "TensorArray::Write"), where);
  writer.Append({"write_to_array",
                 {{"X", {element.name()}}, {"I", {index.name()}}},
                 {{"Out", {array_.name()}}}});
}

Var TensorArray::Read(const Var& index, SourceLocation where) const {
  return AppendForResult(*array_.builder(), "read_from_array", {{"X", {array_}}, {"I", {index}}},
                         {}, where);
}

Var TensorArray::Length(SourceLocation where) const {
  return AppendForResult(*array_.builder(), "lod_array_length", {{"X", {array_}}}, {}, where);
}

Var TensorArray::Join(int axis, bool stack, SourceLocation where) const {
  return AppendForResult(*array_.builder(), "tensor_array_to_tensor", {{"X", {array_}}},
                         {{"axis", axis}, {"use_stack", stack}}, where);
}

}  // namespace lode
