// Turns an application's OpDefinition into the OpDef that the rest of Lode knows.
#include <algorithm>
#include <memory>
#include <set>

#include "absl/strings/ascii.h"
#include "framework/base/status.h"
#include "framework/op/batch_rule.h"
#include "framework/op/call.h"
#include "framework/op/registry.h"
#include "ops/application/op_library.h"
#include "ops/transforms/gradients/gradient.h"

namespace lode {
namespace {

constexpr size_t kMaxAttrs = 32;

// An OpDef, and all that it points to.
struct ApplicationOp : OpDef {
  OpDefinition definition;
  std::vector<SlotDef> input_slots;
  std::vector<SlotDef> output_slots;
  std::vector<AttrDef> attr_defs;
};

// The Attrs struct of every such op. Kernels get no OpDef, so they find theirs here.
struct ApplicationAttrs {
  Attribute values[kMaxAttrs];  // First, so that their offsets count from the struct.
  const ApplicationOp* op;
  AttrMap by_name;  // The same values, once inference has checked them.
};

void* NewAttrs(const OpDef& def) {
  auto* attrs = new ApplicationAttrs{{}, static_cast<const ApplicationOp*>(&def), {}};
  Attribute* value = attrs->values;
  for (const auto& [name, fallback] : attrs->op->definition.attrs) *value++ = fallback;
  return attrs;
}

// A file may hold anything, and a kernel that expects one float must find one.
absl::StatusOr<AttrMap> CheckedAttrs(const ApplicationAttrs& attrs) {
  AttrMap checked;
  const Attribute* given = attrs.values;
  for (const auto& [name, fallback] : attrs.op->definition.attrs) {
    Attribute value = *given++;
    using enum AttrType;
    const AttrType type = value.type = fallback.type;
    const bool real = type == kFloat || type == kFloats || type == kFloat64 || type == kFloat64s;
    if (real) {
      value.floats.insert(value.floats.end(), value.ints.begin(), value.ints.end());
      value.ints.clear();
    }
    const size_t count = value.ints.size() + value.floats.size() + value.strings.size();
    const size_t fitting = real                                  ? value.floats.size()
                           : type == kString || type == kStrings ? value.strings.size()
                                                                 : value.ints.size();
    LODE_REQUIRE(fitting == count && (count == 1 || fallback.is_list()), "attribute '", name,
                 "' is '", given[-1], "', but must be of the same kind as its default, '", fallback,
                 "'");
    checked[name] = std::move(value);
  }
  return checked;
}

absl::Status CallApplication(const std::function<absl::Status(const KernelCall&)>& function,
                             const OpCall& call) try {
  const auto& attrs = *static_cast<const ApplicationAttrs*>(call.attrs);
  return function({absl::MakeConstSpan(call.operands, attrs.op->inputs.size()),
                   AllOutputs(*attrs.op, call), attrs.by_name});
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::domain_error&) {
  throw;  // From RefuseDType.
} catch (const std::exception& error) {
  return Invalid("the op threw an exception: ", error.what());
}

absl::Status InferApplicationOp(const OpCall& call) {
  auto& attrs = *static_cast<ApplicationAttrs*>(call.attrs);
  if (attrs.by_name.size() != attrs.op->attr_defs.size()) {
    LODE_ASSIGN_OR_RETURN(attrs.by_name, CheckedAttrs(attrs));
  }
  return CallApplication(attrs.op->definition.infer, call);
}

absl::Status RunApplicationOp(const OpCall& call) {
  return CallApplication(static_cast<const ApplicationAttrs*>(call.attrs)->op->definition.run,
                         call);
}

void DifferentiateApplicationOp(const GradientCall& call) {
  const auto& attrs = *static_cast<const ApplicationAttrs*>(call.attrs);
  const absl::StatusOr<AttrMap> checked = CheckedAttrs(attrs);
  if (!checked.ok()) return call.Refuse(Cat("as ", checked.status().message()));
  GradientInputs forward = {{}, {}, {}, *checked};
  for (const auto& slot : call.inputs) forward.inputs.push_back(slot[0]);
  for (const auto& slot : call.outputs) {
    forward.outputs.push_back(slot[0]);
    forward.output_gradients.push_back(slot[0].grad());
  }
  const std::vector<Var> gradients = attrs.op->definition.gradient(forward);
  if (gradients.size() != call.inputs.size())
    return call.Refuse(
        Cat("for each of its ", call.inputs.size(), " inputs, but gives ", gradients.size()));
  for (size_t i = 0; i < gradients.size(); ++i) {
    const ForwardInput& input = call.inputs[i][0];
    if (!gradients[i].valid()) continue;
    if (gradients[i].dtype() != input.dtype() || !Compatible(gradients[i].shape(), input.shape()))
      return call.Refuse(Cat("that fits '", input.name(), "', ", input.desc(), ", but gives ",
                             gradients[i].desc()));
    input.Give(gradients[i]);
  }
}

absl::Status CheckDefinition(const OpDefinition& op) {
  const auto is_word = [](const std::string& name) {
    return !name.empty() &&
           std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  };
  LODE_REQUIRE(is_word(op.type), "its type must be made of letters, digits and underscores");
  LODE_REQUIRE(op.infer && op.run, "it needs both `infer` and `run`");
  LODE_REQUIRE(!op.inputs.empty() && !op.outputs.empty(), "it needs an input and an output");
  LODE_REQUIRE(op.attrs.size() <= kMaxAttrs, "it has ", op.attrs.size(),
               " attributes, but may have ", kMaxAttrs);
  std::set<std::string> slots(op.outputs.begin(), op.outputs.end());
  for (const OpDefinition::Input& input : op.inputs) {
    LODE_REQUIRE(!input.dtypes.empty(), "input ", input.name, " needs at least one dtype");
    slots.insert(input.name);
  }
  LODE_REQUIRE(
      slots.size() == op.inputs.size() + op.outputs.size() && std::ranges::all_of(slots, is_word),
      "each input and output needs a name of its own, of letters, digits and underscores");
  return absl::OkStatus();
}

std::unique_ptr<ApplicationOp> Describe(OpDefinition definition) {
  auto op = std::make_unique<ApplicationOp>();
  const OpDefinition& own = op->definition = std::move(definition);
  for (const OpDefinition::Input& input : own.inputs) {
    SlotDef& slot = op->input_slots.emplace_back(
        SlotDef{.name = input.name, .dtypes = {}, .rows = own.row_by_row});
    for (const DType dtype : input.dtypes)
      slot.dtypes.bits |= uint64_t{1} << static_cast<int>(dtype);
  }
  for (const std::string& name : own.outputs)
    op->output_slots.push_back({.name = name, .dtypes = {}});
  for (const auto& [name, fallback] : own.attrs) {
    const size_t offset = op->attr_defs.size() * sizeof(Attribute);
    op->attr_defs.push_back(
        {name, FieldType::kAttribute, fallback.type, offset, sizeof(Attribute), false, false, {}});
  }
  op->type = op->entry = own.type;
  op->inputs = op->input_slots;
  op->outputs = op->output_slots;
  op->attrs = op->attr_defs;
  op->new_attrs = NewAttrs;
  op->delete_attrs = [](void* attrs) { delete static_cast<ApplicationAttrs*>(attrs); };
  op->infer = InferApplicationOp;
  op->run_cpu = RunApplicationOp;
  if (own.gradient) op->differentiate = DifferentiateApplicationOp;
  if (own.row_by_row) op->follow_batch = kernels::FollowRows;
  return op;
}

}  // namespace

absl::Status RegisterOp(OpDefinition definition) {
  LODE_RETURN_IF_ERROR(InContext(CheckDefinition(definition), "the op '", definition.type, "'"));
  std::unique_ptr<ApplicationOp> op = Describe(std::move(definition));
  LODE_RETURN_IF_ERROR(AddOp(*op));
  static_cast<void>(op.release());  // The registry points to it from now on.
  return absl::OkStatus();
}

}  // namespace lode
