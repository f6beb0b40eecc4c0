// The values of one input, gathered from the text of a batch's rows.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/data/read_options.h"
#include "framework/tensor/tensor.h"

namespace lode::data {

class Column {
 public:
  Column(const VarDesc& input, const RowSpec& spec);

  const VarDesc& input() const { return *input_; }

  absl::Status AddValue(std::string_view text);
  // Values with spaces between.
  absl::Status AddValues(std::string_view text);

  // Whether the example has no value yet.
  bool is_empty() const { return count() == offsets_.back(); }
  // Whether the values since the last example make up one. If there are none, it may fill them in.
  absl::Status CompleteExample();
  void KeepExample() { offsets_.push_back(count()); }
  void DropExample();

  // Gives the examples so far, and starts again.
  absl::StatusOr<Tensor> Take(bool pin_memory);

 private:
  int64_t count() const { return is_real_ ? std::ssize(reals_) : std::ssize(integers_); }
  bool AddNumber(std::string_view text);
  absl::Status AddUnusualNumber(std::string_view text);
  absl::Status AddMissing(std::string_view text);
  bool Add(double number);
  absl::Status AddId(std::string_view text);

  const VarDesc* input_;
  const RowSpec* spec_;
  std::optional<double> missing_;
  bool has_warned_ = false;
  int64_t width_;
  bool is_real_;
  int64_t least_ = 0;  // Of an integer dtype.
  int64_t most_ = 0;
  double overflow_ = 0;  // The least size that a real dtype would round to infinity.
  std::vector<int64_t> integers_;
  std::vector<double> reals_;
  std::vector<int64_t> offsets_ = {0};  // Of the examples, in values.
};

}  // namespace lode::data
