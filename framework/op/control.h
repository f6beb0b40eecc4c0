// What the executor does for an op with the trait CONTROL, whose results are whole tensors that
// cannot be sized beforehand.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "framework/op/operand.h"
#include "framework/program/attribute.h"
#include "framework/tensor/tensor.h"

namespace lode {

class Control {
 public:
  // An input as a tensor that may be kept. It shares the input's bytes where it can. Unless the
  // slot is a `host` one, it may be on a GPU, and the operand's own data must not be read.
  virtual absl::StatusOr<Tensor> Hold(const Operand& input) = 0;
  virtual void Give(Operand& output, const Tensor& tensor) = 0;

  // Runs the op's sub-block. `values` are first those of the variables that it writes, which it
  // replaces, and then those that it only reads.
  virtual absl::Status RunBody(absl::Span<Tensor> values) = 0;

  // Runs the CUDA kernel of an op that takes a list of tensors and gives one, and waits for that.
  virtual absl::StatusOr<Tensor> RunOnGpu(std::string_view type, absl::Span<const Tensor> inputs,
                                          const AttrMap& attrs, Place gpu) = 0;

 protected:
  ~Control() = default;
};

// What two types have in common: the sizes that differ are unknown, and so are the offsets and the
// elements. None if their dtypes, ranks or LoD depths differ.
std::optional<Operand> CommonType(const Operand& a, const Operand& b);

}  // namespace lode
