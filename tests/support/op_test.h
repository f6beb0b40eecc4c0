// The one harness for op unit tests.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "executor/options.h"
#include "framework/builder/program_builder.h"
#include "tests/support/tensors.h"

namespace lode::test {

// A program of one op, which may be an alias. Each Expect runs it on the reference path, on the
// optimised path, in float64 if the op takes that, and on the GPU if it has a kernel there. It also
// checks what inference says while building, with sizes known and unknown, against what came,
// and the gradients of those outputs against finite differences; see gradient_check.h. And it
// holds the op's batch rule to what parts of the inputs give; see batch_rule_check.h.
//
//   OpTest("relu").Input("X", Vector({-1, 2})).Expect(Vector({0, 2}));
class OpTest {
 public:
  using Outputs = std::vector<std::pair<std::string, Tensor>>;  // A list slot is named repeatedly.

  explicit OpTest(std::string type, SourceLocation where = {})
      : type_(std::move(type)), where_(where) {}

  // Each of these appends to the slot. A weight comes from the scope, so rewrites can pack it.
  OpTest& Input(const std::string& slot, const Tensor& tensor);
  OpTest& Weight(const std::string& slot, const Tensor& tensor);
  // An input that has one row for each sequence, which ExpectBatchLaw must split.
  OpTest& PerSequence(const std::string& slot, const Tensor& tensor);
  // Makes the attribute `name` a list of variables, and appends one.
  OpTest& VariableAttr(const std::string& name, const Tensor& tensor);

  OpTest& Attr(const std::string& name, Attribute value);
  OpTest& Ints(const std::string& name, const std::vector<int32_t>& values);
  OpTest& Floats(const std::string& name, const std::vector<float>& values);
  OpTest& Within(Tolerance tolerance);
  // For a case whose every input is at a jump or is not finite, so that no gradient can be checked.
  OpTest& WithNoDerivative();

  // The op's first output.
  void Expect(const Tensor& expected) const;
  void ExpectOutputs(const Outputs& expected) const;
  void ExpectError(const std::string& text) const;
  // Returns these outputs from the reference path, having checked that all other paths agree.
  std::vector<Tensor> Run(const std::vector<std::string>& slots) const;

  // Checks that a batch gives what its sequences give one by one, joined along the rows, with empty
  // sequences first, in the middle, last and throughout. `make` gives the op for some lengths.
  static void ExpectBatchLaw(const std::function<OpTest(const Lengths&)>& make,
                             const std::vector<std::string>& slots = {"Out"});

 private:
  enum class Role { kFeed, kWeight, kPerSequence, kAttribute };
  struct Argument {
    std::string slot;
    Tensor tensor;
    Role role;
  };

  Program MakeProgram(const std::vector<std::string>& slots) const;
  absl::StatusOr<std::vector<Tensor>> RunWith(const std::vector<std::string>& slots,
                                              const CompileOptions& options) const;
  std::vector<std::pair<std::string, CompileOptions>> Paths() const;
  void CheckBuildTimeInference(const std::vector<std::string>& slots,
                               const std::vector<Tensor>& results) const;
  void CheckFloat64(const std::vector<std::string>& slots,
                    const std::vector<Tensor>& results) const;
  void CheckGradients(const std::vector<std::string>& slots,
                      const std::vector<Tensor>& results) const;
  void CheckRunsOnGpu(const std::vector<std::string>& slots,
                      const std::vector<Tensor>& results) const;
  TensorMap Inputs(bool with_weights) const;
  std::string FirstOutputSlot() const;

  std::string type_;
  SourceLocation where_;
  std::vector<Argument> arguments_;
  AttrMap attrs_;
  Tolerance tolerance_;
  bool has_no_derivative_ = false;
};

}  // namespace lode::test
