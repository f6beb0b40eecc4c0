// Public API: comparing results, and finding the op at which a fast path goes wrong.
#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/options.h"
#include "executor/report.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode {

// A float passes when |got - expected| <= atol + rtol * |expected|. NaN equals NaN.
struct Tolerances {
  double atol = 1e-5;
  double rtol = 1e-4;
  // All the floats of a tensor also pass when the root mean square of their errors is at most this
  // share of the expected values'. It suits a lower precision, which moves a few values far at a
  // sharp edge.
  double rms = 0;
};

// How two host tensors differ, if they do. Dtype, shape, LoD and integers must be equal.
std::optional<std::string> Difference(const Tensor& got, const Tensor& expected,
                                      Tolerances tolerances = {});

// The root mean square of the errors over that of the expected values. For integers it is the share
// that differ, and it is infinite if the dtypes or shapes do.
double RelativeError(const Tensor& got, const Tensor& expected);

// The same fetches, op by op on the CPU's plain kernels, whatever the program's guards say.
CompileOptions ReferenceOptions(const CompileOptions& options);

struct Divergence {
  // Counted in the entry block. Of several fused ops it is the last, and `step` lists them all.
  int op_index = 0;
  std::string op_type;
  std::optional<StepReport> step;  // The launch that carries out the op, unless it was folded.
  std::string difference;          // Names the variable; or the error that only this path gives.
  // The pass without which the paths agree there. Empty if the fault is in a kernel or a place.
  std::string pass;
};

// Runs `program` as `options` say and on the reference path. If the fetches differ, finds an op
// before which the two paths agree and after which they do not. Fails if the reference path does.
absl::StatusOr<std::optional<Divergence>> FindDivergence(const Program& program,
                                                         const TensorMap& weights,
                                                         const TensorMap& feeds,
                                                         const CompileOptions& options,
                                                         Tolerances tolerances = {});

std::ostream& operator<<(std::ostream& out, const Divergence& divergence);

}  // namespace lode
