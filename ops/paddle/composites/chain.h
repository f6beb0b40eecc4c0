// The plain ops that one fused op stands for, in a row.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "framework/graph/translation.h"

namespace lode::kernels {

// Each op takes the result of the one before as X. A step whose attribute is absent or neutral adds
// nothing, and the last op writes the fused op's own output, so no copy is left behind.
class PlainChain {
 public:
  // The result of `first` is in the slot `result`.
  PlainChain(Translation& translation, OpDesc first, const char* result = "Out");

  PlainChain& Then(const char* type, AttrMap attrs = {}, SlotMap others = {});
  // `type` with the list in the fused op's attribute `from` as its attribute `to`.
  PlainChain& ThenWith(const char* type, const char* to, const char* from);
  PlainChain& Add(const std::vector<std::string>& term, int axis = -1);
  PlainChain& Scale(double factor);
  // One of oneDNN's activations, whose parameters are `fuse_alpha` and `fuse_beta`.
  PlainChain& Activate(const char* attr);
  // Paddle's order: `fuse_activation`, `fused_output_scale`, and a change of shape.
  PlainChain& PostOps();

  // Emits the last op, which writes the fused op's output `slot`.
  absl::Status Finish(const char* slot = "Out");

 private:
  void EmitLast(const std::string& out);

  Translation& t_;
  OpDesc last_;
  const char* result_;
  absl::Status status_;
};

}  // namespace lode::kernels
