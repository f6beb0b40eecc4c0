// Building and inspecting programs.
#include "bindings.h"
#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "framework/op/registry.h"
#include "ops/application/op_library.h"

namespace lode::python {
namespace {

using Slots = std::map<std::string, Names>;

// As the type that program files give it, so that Paddle can run what is saved.
Attribute ToAttribute(const std::string& op_type, const std::string& name, nb::handle value) {
  const std::optional<AttrType> type = FileTypeOf(op_type, name);
  if (!type) Check(Invalid(op_type, " has no attribute ", name));
  using enum AttrType;
  Attribute attr;
  attr.type = *type;
  if (attr.type == kInt && nb::isinstance<nb::str>(value) && name.ends_with("dtype")) {
    return DTypeNamed(nb::cast<std::string>(value));
  }
  if (attr.type == kBool) return static_cast<bool>(nb::bool_(value));
  const nb::object items = attr.is_list() ? nb::borrow(value) : nb::object(nb::make_tuple(value));
  const bool floats = attr.type == kFloat || attr.type == kFloat64 || attr.type == kFloats ||
                      attr.type == kFloat64s;
  const bool converted = attr.type == kString ? nb::try_cast(items, attr.strings)
                         : floats             ? nb::try_cast(items, attr.floats)
                                              : nb::try_cast(items, attr.ints);
  if (!converted) {
    throw nb::type_error(Cat(op_type, ": '", name, "' is ", nb::repr(value).c_str(),
                             ", but must be ", attr.is_list() ? "a list, each item " : "",
                             attr.type == kString ? "text"
                             : floats             ? "a number"
                                                  : "an integer")
                             .c_str());
  }
  return attr;
}

nb::object FromAttribute(const Attribute& attr) {
  nb::list items;
  const bool truths = attr.type == AttrType::kBool || attr.type == AttrType::kBools;
  for (const int64_t number : attr.ints)
    items.append(truths ? nb::cast(number != 0) : nb::cast(number));
  for (const double number : attr.floats) items.append(number);
  for (const std::string& text : attr.strings) items.append(text);
  return attr.is_list() || items.size() != 1 ? nb::object(items) : nb::object(items[0]);
}

std::vector<Names> AppendOp(ProgramBuilder& builder, const std::string& type, const Slots& inputs,
                            const std::map<std::string, nb::object>& attrs, int count) {
  ProgramBuilder::Inputs vars;
  for (const auto& [slot, names] : inputs) vars[slot] = VarsOf(builder, names);
  AttrMap converted;
  for (const auto& [name, value] : attrs) converted[name] = ToAttribute(type, name, value);
  std::vector<Names> outputs;
  for (const Vars& slot : builder.AppendOp(type, vars, std::move(converted), count)) {
    outputs.push_back(NamesOf(slot));
  }
  return outputs;
}

// `caller` gives the user's file and line, to stand in an error for those of the bindings.
void Attempt(ProgramBuilder& builder, const std::string& device, const nb::callable& build,
             const nb::callable& caller) {
  const DeviceGuard guard(builder, device);
  const absl::Status status = builder.Attempt([&] { CallBack<nb::object>(build); });
  if (status.ok()) return;
  const absl::string_view message = status.message();
  Check(Error(status.code(), CallBack<std::string>(caller), message.substr(message.find(": "))));
}

void BindControlFlow(nb::module_& module) {
  module.def("while_loop", [](ProgramBuilder& b, const nb::callable& condition,
                              const nb::callable& body, const Names& initial) {
    return NamesOf(While(
        [&](const Vars& state) {
          return Named(b, CallBack<std::string>(condition, NamesOf(state)));
        },
        [&](const Vars& state) { return VarsOf(b, CallBack<Names>(body, NamesOf(state))); },
        VarsOf(b, initial)));
  });
  // `build` takes the number of a branch. The one after the last is for when no condition holds.
  module.def("branches", [](ProgramBuilder& b, const Names& conditions, const nb::callable& build) {
    const auto body = [&](size_t i) {
      return [&, i] { return VarsOf(b, CallBack<Names>(build, i)); };
    };
    if (conditions.size() == 1) return NamesOf(Cond(Named(b, conditions[0]), body(0), body(1)));
    std::vector<Branch> branches;
    branches.reserve(conditions.size());
    for (const std::string& name : conditions)
      branches.push_back({Named(b, name), body(branches.size())});
    return NamesOf(Case(branches, body(conditions.size())));
  });
  // `step` takes the names of the inputs, states and contexts, and gives those of the outputs and
  // states.
  const auto step_of = [](ProgramBuilder& b, const nb::callable& step) -> StepFunction {
    return [&](const Step& given) -> StepResult {
      const auto names = CallBack<std::vector<Names>>(
          step, NamesOf(given.inputs), NamesOf(given.states), NamesOf(given.contexts));
      return {VarsOf(b, names.at(0)), VarsOf(b, names.at(1))};
    };
  };
  module.def("dynamic_rnn", [=](ProgramBuilder& b, const nb::callable& step, const Names& inputs,
                                const Names& states, const Names& contexts) {
    return NamesOf(
        DynamicRnn({VarsOf(b, inputs), VarsOf(b, states), VarsOf(b, contexts)}, step_of(b, step)));
  });
  module.def("beam_search", [=](ProgramBuilder& b, const nb::callable& step, const Names& states,
                                const Names& contexts, int64_t start_id, int64_t end_id,
                                int64_t beam_size, int64_t max_length) {
    const auto [ids, scores] = BeamSearch(VarsOf(b, states), VarsOf(b, contexts), step_of(b, step),
                                          {start_id, end_id, beam_size, max_length});
    return NamesOf({ids, scores});
  });
  nb::class_<TensorArray>(module, "Array")
      .def(nb::init<ProgramBuilder&>(), nb::keep_alive<1, 2>())
      .def("write", [](TensorArray& array, ProgramBuilder& b, const std::string& index,
                       const std::string& x) { array.Write(Named(b, index), Named(b, x)); })
      .def("read", [](const TensorArray& array, ProgramBuilder& b,
                      const std::string& index) { return array.Read(Named(b, index)).name(); })
      .def("length", [](const TensorArray& array) { return array.Length().name(); })
      .def("join", [](const TensorArray& array, int axis, bool stack) {
        return (stack ? array.Stack(axis) : array.Concat(axis)).name();
      });
}

void BindDescriptions(nb::module_& module) {
  nb::class_<VarDesc>(module, "VarDesc")
      .def_ro("name", &VarDesc::name)
      .def_prop_ro("dtype", [](const VarDesc& var) { return std::string(DTypeName(var.dtype)); })
      .def_prop_ro("shape",
                   [](const VarDesc& var) { return Sizes(var.shape.begin(), var.shape.end()); })
      .def_ro("lod_level", &VarDesc::lod_level)
      .def_ro("persistable", &VarDesc::persistable)
      .def_ro("is_parameter", &VarDesc::is_parameter)
      .def_prop_ro("hashed", [](const VarDesc& var) { return var.input_kind == InputKind::kText; })
      .def_prop_ro("holds_keys",
                   [](const VarDesc& var) { return var.input_kind != InputKind::kNumbers; })
      .def("__str__", [](const VarDesc& var) { return Cat(var); });
  nb::class_<OpDesc>(module, "OpDesc")
      .def_ro("type", &OpDesc::type)
      .def_ro("inputs", &OpDesc::inputs)
      .def_ro("outputs", &OpDesc::outputs)
      .def_prop_ro("attrs", [](const OpDesc& op) {
        std::map<std::string, nb::object> attrs;
        for (const auto& [name, value] : op.attrs) attrs[name] = FromAttribute(value);
        return attrs;
      });
}

void SetPersistable(ProgramBuilder& builder, const std::string& name, bool persistable) {
  const VarDesc& var = Named(builder, name).desc();
  if (var.persistable == persistable) return;
  if (builder.program().FindVar(name) == nullptr) {
    Check(Invalid("'", name, "' belongs to a loop or a branch, so it cannot be persistable; ",
                  "return it from there, and mark that result"));
  }
  if (!persistable && (var.is_parameter || builder.startup().FindVar(name) != nullptr)) {
    Check(Invalid("'", name, "' gets its value from the scope, so it must stay persistable"));
  }
  const_cast<VarDesc&>(var).persistable = persistable;  // The builder owns it.
}

const Block& BlockOf(const ProgramBuilder& builder, size_t index, bool startup) {
  return (startup ? builder.startup() : builder.program()).blocks.at(index);
}

}  // namespace

void BindBuilder(nb::module_& module) {
  BindDescriptions(module);
  nb::class_<ProgramBuilder>(module, "Builder")
      .def(nb::init<>())
      .def("clone",
           [](const ProgramBuilder& b, bool for_test) {
             return std::make_unique<ProgramBuilder>(for_test ? ForTest(b.program()) : b.program());
           })
      .def("with_input_shapes",
           [](const ProgramBuilder& b, const std::map<std::string, Sizes>& shapes) {
             Program program = b.program();
             for (const auto& [name, sizes] : shapes)
               program.blocks[0].vars.at(name).shape = Shape(sizes);
             return std::make_unique<ProgramBuilder>(std::move(program));
           })
      .def("attempt", Attempt)
      .def("keep_only_startup", [](ProgramBuilder& b) { internal::BlockWriter(b).program() = {}; })
      .def("reseed", &ProgramBuilder::Reseed)
      .def("input",
           [](ProgramBuilder& b, const std::string& name, const Sizes& shape,
              const std::string& dtype,
              int lod_level) { b.Input(name, Shape(shape), DTypeNamed(dtype), lod_level); })
      .def("append_op", AppendOp)
      .def("set_persistable", SetPersistable)
      .def("overwrite",
           [](ProgramBuilder& b, const std::string& target, const std::string& value) {
             Overwrite(Named(b, target), Named(b, value));
           })
      .def("describe",
           [](ProgramBuilder& b, const std::string& name) { return Named(b, name).desc(); })
      .def_prop_ro("feeds", [](const ProgramBuilder& b) { return b.program().feeds; })
      .def_prop_ro("fetches", [](const ProgramBuilder& b) { return b.program().fetches; })
      .def_prop_ro("block_count", [](const ProgramBuilder& b) { return b.program().blocks.size(); })
      .def("ops", [](const ProgramBuilder& b, size_t block,
                     bool startup) { return BlockOf(b, block, startup).ops; })
      .def("has_var",
           [](const ProgramBuilder& b, size_t block, const std::string& name) {
             return BlockOf(b, block, false).vars.contains(name);
           })
      .def("var_count", [](const ProgramBuilder& b) { return BlockOf(b, 0, false).vars.size(); })
      .def("var_names", [](const ProgramBuilder& b, size_t block) {
        Names names;
        for (const auto& [name, var] : BlockOf(b, block, false).vars) names.push_back(name);
        return names;
      });
  BindControlFlow(module);
  module.def("is_random", [](const std::string& type) {
    const OpDef* def = FindOp(type);
    return def != nullptr && def->traits.random;
  });
  module.def("load_op_library", [](const std::filesystem::path& file) {
    std::map<std::string, Names> inputs_by_type;
    for (const std::string& type : Check(LoadOpLibrary(file))) {
      Names& inputs = inputs_by_type[type];
      for (const SlotDef& slot : FindOp(type)->inputs) inputs.emplace_back(slot.name);
    }
    return inputs_by_type;
  });
}

}  // namespace lode::python
