// Joins one feed's values in several examples into a batch.
#pragma once

#include <vector>

#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode::cli {

// Rows follow rows, and sequences follow sequences. A feed that is declared with no room for more
// rows than one example has, such as a rate, is a setting that all the examples must agree on.
class Joiner {
 public:
  explicit Joiner(const VarDesc& feed) : feed_(&feed) {}

  absl::Status Add(const TensorMap& example, int64_t line);
  // With no examples it has no rows.
  absl::StatusOr<Tensor> Join() const;

 private:
  bool IsSetting(const Tensor& value) const;

  const VarDesc* feed_;
  std::vector<Tensor> values_;
  int64_t first_line_ = 0;
};

}  // namespace lode::cli
