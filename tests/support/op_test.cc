#include "tests/support/op_test.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "executor/plan.h"
#include "framework/op/registry.h"
#include "framework/op/signature.h"
#include "framework/op/support.h"
#include "tests/support/batch_rule_check.h"
#include "tests/support/fuzz_case.h"
#include "tests/support/gradient_check.h"

namespace lode::test {
namespace {

std::string ArgumentName(size_t index) { return Cat("in", index); }

void ExpectAllNear(const std::vector<Tensor>& got, const std::vector<Tensor>& expected,
                   const std::vector<std::string>& slots, Tolerance tolerance) {
  for (size_t i = 0; i < slots.size(); ++i) {
    EXPECT_TRUE(Near(got[i], expected[i], tolerance)) << "in output " << slots[i];
  }
}

}  // namespace

OpTest& OpTest::Input(const std::string& slot, const Tensor& tensor) {
  arguments_.push_back({slot, tensor, Role::kFeed});
  return *this;
}

OpTest& OpTest::Weight(const std::string& slot, const Tensor& tensor) {
  arguments_.push_back({slot, tensor, Role::kWeight});
  return *this;
}

OpTest& OpTest::PerSequence(const std::string& slot, const Tensor& tensor) {
  arguments_.push_back({slot, tensor, Role::kPerSequence});
  return *this;
}

OpTest& OpTest::VariableAttr(const std::string& name, const Tensor& tensor) {
  attrs_[name].type = AttrType::kVars;
  attrs_[name].strings.push_back(ArgumentName(arguments_.size()));
  arguments_.push_back({name, tensor, Role::kAttribute});
  return *this;
}

OpTest& OpTest::Attr(const std::string& name, Attribute value) {
  attrs_[name] = std::move(value);
  return *this;
}

OpTest& OpTest::Ints(const std::string& name, const std::vector<int32_t>& values) {
  return Attr(name, values);
}

OpTest& OpTest::Floats(const std::string& name, const std::vector<float>& values) {
  return Attr(name, values);
}

OpTest& OpTest::Within(Tolerance tolerance) {
  tolerance_ = tolerance;
  return *this;
}

OpTest& OpTest::WithNoDerivative() {
  has_no_derivative_ = true;
  return *this;
}

void OpTest::Expect(const Tensor& expected) const {
  ExpectOutputs({{FirstOutputSlot(), expected}});
}

void OpTest::ExpectOutputs(const Outputs& expected) const {
  const testing::ScopedTrace trace(where_.file, where_.line, type_);
  std::vector<std::string> slots;
  std::vector<Tensor> tensors;
  for (const auto& [slot, tensor] : expected) {
    slots.push_back(slot);
    tensors.push_back(tensor);
  }
  ExpectAllNear(Run(slots), tensors, slots, tolerance_);
}

void OpTest::ExpectError(const std::string& text) const {
  const testing::ScopedTrace trace(where_.file, where_.line, type_);
  EXPECT_ERROR(RunWith({FirstOutputSlot()}, {.optimize = false}), text);
  for (const auto& [name, options] : Paths()) {
    EXPECT_ERROR(RunWith({FirstOutputSlot()}, options), text) << "on the " << name;
  }
}

std::vector<Tensor> OpTest::Run(const std::vector<std::string>& slots) const {
  const testing::ScopedTrace trace(where_.file, where_.line, type_);
  std::vector<Tensor> reference = Must(RunWith(slots, {.optimize = false}));
  for (const auto& [name, options] : Paths()) {
    SCOPED_TRACE("on the " + name);
    ExpectAllNear(Must(RunWith(slots, options)), reference, slots, tolerance_);
  }
  if (AliasFor(MakeProgram(slots).blocks[0].ops[0]) == nullptr) {
    CheckBuildTimeInference(slots, reference);
    CheckFloat64(slots, reference);
    CheckRunsOnGpu(slots, reference);
    ExpectBatchRule(MakeProgram(slots), Inputs(/*with_weights=*/true), reference, tolerance_);
  }
  CheckGradients(slots, reference);
  return reference;
}

std::string OpTest::FirstOutputSlot() const {
  const OpDef* def = FindOp(type_);
  if (def != nullptr) return std::string(def->outputs[0].name);
  const AliasDef* composite = FindComposite(type_);
  return composite != nullptr ? std::string(composite->outputs[0].name) : "Out";
}

Program OpTest::MakeProgram(const std::vector<std::string>& slots) const {
  Program program;
  OpDesc op = {type_, {}, {}, attrs_};
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const auto& [slot, tensor, role] = arguments_[i];
    const std::string name = ArgumentName(i);
    program.blocks[0].vars[name] = {.name = name,
                                    .dtype = tensor.dtype(),
                                    .shape = tensor.shape(),
                                    .lod_level = tensor.lod().levels(),
                                    .persistable = role == Role::kWeight};
    if (role != Role::kWeight) program.feeds.push_back(name);
    if (role != Role::kAttribute) op.inputs[slot].push_back(name);
  }
  const auto add_output = [&](const std::string& slot) {
    const std::string name = Cat(slot, op.outputs[slot].size());
    program.blocks[0].vars[name] = {.name = name};
    return op.outputs[slot].emplace_back(name);
  };
  for (const std::string& slot : slots) program.fetches.push_back(add_output(slot));
  if (const OpDef* def = FindOp(type_)) {
    for (const SlotDef& slot : def->outputs) {
      if (!slot.optional && !op.outputs.contains(slot.name)) add_output(std::string(slot.name));
    }
  }
  program.blocks[0].ops.push_back(op);
  return program;
}

absl::StatusOr<std::vector<Tensor>> OpTest::RunWith(const std::vector<std::string>& slots,
                                                    const CompileOptions& options) const {
  const TensorMap inputs = Inputs(/*with_weights=*/true);
  const Program program = MakeProgram(slots);
  KeepAsSeed(program, inputs);
  Scope scope(inputs);
  return RunOnce(program, scope, Inputs(/*with_weights=*/false), options);
}

TensorMap OpTest::Inputs(bool with_weights) const {
  TensorMap inputs;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (with_weights || arguments_[i].role != Role::kWeight)
      inputs[ArgumentName(i)] = arguments_[i].tensor;
  }
  return inputs;
}

// An op that fell back to the host would agree with the reference path and prove nothing.
void OpTest::CheckRunsOnGpu(const std::vector<std::string>& slots,
                            const std::vector<Tensor>& results) const {
  const OpDef& def = *FindOp(type_);
  const auto first = std::ranges::find_if(arguments_, [&](const Argument& argument) {
    return def.InputIndex(argument.slot) == 0 && !def.inputs[0].host && !def.inputs[0].shape_only;
  });
  const DType dtype = (first != arguments_.end() ? first->tensor : results[0]).dtype();
  if (std::getenv("LODE_CUDA_PLUGIN") == nullptr || !def.cuda_dtypes.contains(dtype)) return;
  const Plan plan =
      Must(Plan::Compile(MakeProgram(slots), {.optimize = false, .place = CUDAPlace(0)}));
  const PlanReport report = Must(plan.Report(Inputs(/*with_weights=*/false)));
  const auto launch = std::ranges::find(report.steps, StepReport::Kind::kLaunch, &StepReport::kind);
  ASSERT_NE(launch, report.steps.end());
  EXPECT_TRUE(launch->place.is_gpu())
      << "it has a CUDA kernel, but ran on the host: " << launch->reason;
}

std::vector<std::pair<std::string, CompileOptions>> OpTest::Paths() const {
  std::vector<std::pair<std::string, CompileOptions>> paths = {{"optimised path", {.threads = 2}}};
  const OpDef* def = FindOp(type_);
  if (std::getenv("LODE_CUDA_PLUGIN") != nullptr && (def == nullptr || !def->cuda_dtypes.empty())) {
    paths.push_back({"GPU, op by op", {.optimize = false, .place = CUDAPlace(0)}});
    paths.push_back({"GPU, optimised", {.place = CUDAPlace(0)}});
  }
  return paths;
}

void OpTest::CheckBuildTimeInference(const std::vector<std::string>& slots,
                                     const std::vector<Tensor>& results) const {
  const OpDef& def = *FindOp(type_);
  const Program program = MakeProgram(slots);
  const OpDesc& op = program.blocks[0].ops[0];
  const auto input_names = Must(InputNames(def, op));
  for (const int hidden_axes : {0, 1, Shape::kMaxRank}) {
    SCOPED_TRACE(Cat("while building, with up to ", hidden_axes, " leading sizes unknown"));
    Signature signature;
    for (size_t slot = 0; slot < input_names.size(); ++slot) {
      signature.inputs.emplace_back();
      for (const std::string& name : input_names[slot]) {
        const VarDesc& var = *program.FindVar(name);
        Operand& type = signature.inputs.back().emplace_back(TypeOf(var));
        if (var.persistable || def.inputs[slot].host) continue;
        for (int axis = 0; axis < std::min(hidden_axes, type.rank()); ++axis) type.shape[axis] = -1;
      }
    }
    for (const SlotDef& slot : def.outputs) {
      const auto named = op.outputs.find(slot.name);
      signature.outputs.emplace_back(named == op.outputs.end() ? 0 : named->second.size());
    }
    const absl::Status inferred = signature.Infer(def, op.attrs);
    // An op whose rank follows from a size, as squeeze's may, says so with this code.
    if (absl::IsFailedPrecondition(inferred)) continue;
    ASSERT_OK(inferred);
    std::map<std::string, int> taken;
    for (size_t i = 0; i < slots.size(); ++i) {
      const Operand& type = signature.outputs[def.OutputIndex(slots[i])][taken[slots[i]]++];
      const bool sizes_agree = def.traits.data_dependent
                                   ? type.rank() == results[i].shape().rank()
                                   : Compatible(type.shape, results[i].shape());
      EXPECT_TRUE(sizes_agree && type.dtype == results[i].dtype() &&
                  type.lod.levels() == results[i].lod().levels())
          << slots[i] << " is declared " << type.dtype << ' ' << type.shape << " with "
          << type.lod.levels() << " LoD levels, but is " << results[i];
    }
  }
}

void OpTest::CheckFloat64(const std::vector<std::string>& slots,
                          const std::vector<Tensor>& results) const {
  const OpDef& def = *FindOp(type_);
  if (def.inputs.empty() || !def.inputs[0].dtypes.contains(DType::kFloat64)) return;
  SCOPED_TRACE("in float64");
  OpTest wide = *this;
  for (Argument& argument : wide.arguments_) {
    const DTypeSet allowed = def.inputs[def.InputIndex(argument.slot)].dtypes;
    if (argument.tensor.dtype() == DType::kFloat32 &&
        (allowed.empty() || allowed.contains(DType::kFloat64))) {
      argument.tensor = Converted(argument.tensor, DType::kFloat64);
    }
  }
  std::vector<Tensor> got = Must(wide.RunWith(slots, {}));
  for (size_t i = 0; i < got.size(); ++i) got[i] = Converted(got[i], results[i].dtype());
  ExpectAllNear(got, results, slots, tolerance_);
}

void OpTest::CheckGradients(const std::vector<std::string>& slots,
                            const std::vector<Tensor>& results) const {
  const OpDef* def = FindOp(type_);
  GradientCase test = {.program = MakeProgram(slots),
                       .tolerance = tolerance_,
                       .may_have_no_derivative = has_no_derivative_};
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const int index = def != nullptr ? def->InputIndex(arguments_[i].slot) : -1;
    const SlotDef slot = index >= 0 ? def->inputs[index] : SlotDef();
    test.inputs[ArgumentName(i)] = arguments_[i].tensor;
    const DTypeSet allowed =
        slot.dtypes.empty() && def != nullptr ? def->inputs[0].dtypes : slot.dtypes;
    if (slot.attr >= 0 || (!allowed.empty() && !allowed.contains(DType::kFloat64))) {
      test.settings.insert(ArgumentName(i));
    }
  }
  for (size_t i = 0; i < results.size(); ++i) {
    test.program.blocks[0].vars[test.program.fetches[i]].dtype = results[i].dtype();
  }
  // The next value of a piece of state is by definition a constant to gradients.
  for (size_t i = slots.size(); def != nullptr && i-- > 0;) {
    const int index = def->OutputIndex(slots[i]);
    if (index >= 0 && def->outputs[index].updates >= 0) {
      test.program.fetches.erase(test.program.fetches.begin() + i);
    }
  }
  const auto is_wide = [&](const std::string& name) {
    const DType dtype = test.program.FindVar(name)->dtype;
    return (dtype == DType::kFloat32 || dtype == DType::kFloat64) && !test.settings.contains(name);
  };
  // test_gradient_coverage.py says which ops may lack a gradient.
  const bool has_gradient = def == nullptr || def->backward != nullptr ||
                            def->differentiate != nullptr || def->traits.view || def->traits.flat;
  if (has_gradient &&
      std::ranges::any_of(test.inputs, [&](const auto& input) { return is_wide(input.first); }) &&
      std::ranges::any_of(test.program.fetches, is_wide)) {
    ExpectGradients(test);
  }
}

}  // namespace lode::test
