// Checks a caller's feeds against a program's declarations.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "executor/compile/routine.h"
#include "framework/program/program.h"

namespace lode::internal {

class FeedBinder {
 public:
  FeedBinder(const Program& program, const Routine& routine);

  // In the program's order.
  const std::vector<VarDesc>& needed() const { return needed_; }

  // Calls take(index among the graph's feeds, tensor) for each needed feed. With
  // `allow_missing`, one that is not in `feeds` is passed over.
  absl::Status Bind(const TensorMap& feeds, bool allow_missing,
                    absl::FunctionRef<absl::Status(int, const Tensor&)> take) const;

 private:
  struct Entry {
    VarDesc var;
    int index;  // Or -1 if it is not needed.
  };

  std::string NeededNames() const;

  bool is_one_rank_;  // Of a job. Its share of a batch may be empty.
  std::vector<Entry> by_name_;
  std::vector<VarDesc> needed_;
};

}  // namespace lode::internal
