// Joins one feed's values in several examples into a batch.
#pragma once

#include <string>
#include <vector>

#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode::cli {

// Whether the feed is declared with no room for more rows than this value has, as a rate is.
bool IsSetting(const VarDesc& feed, const Tensor& value);

// The inverse of joining: one row of a batch, or one of its outermost sequences.
absl::StatusOr<Tensor> ExampleOf(const Tensor& batch, int64_t index);

// Rows follow rows, and sequences follow sequences. All the examples must agree on a setting.
class Joiner {
 public:
  explicit Joiner(const VarDesc& feed) : feed_(&feed) {}

  // `label` names the example, such as "line 3".
  absl::Status Add(const TensorMap& example, const std::string& label);
  // With no examples it has no rows.
  absl::StatusOr<Tensor> Join() const;

 private:
  const VarDesc* feed_;
  std::vector<Tensor> values_;
  std::string first_label_;
};

}  // namespace lode::cli
