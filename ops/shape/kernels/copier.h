// An op with the trait COPIES only moves bytes. It is written once, as a RunCopies function, and
// runs on the CPU or on a GPU according to the Copier that it is given.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "ops/shape/kernels/strided.h"

namespace lode::kernels {

class Copier {
 public:
  static constexpr size_t kMaxPutBytes = 2048;
  enum class Direction { kJoin, kSplit };

  virtual ~Copier() = default;

  // The views have the same sizes, and no element is both read and written.
  virtual absl::Status Copy(const StridedView& to, const StridedView& from) = 0;
  // Adds float32 or float64 elements. `to` may repeat its elements, but only by strides of 0.
  virtual absl::Status Add(const StridedView& to, const StridedView& from) = 0;
  // Sets every element to the one at `element`, which is on the host.
  virtual absl::Status Fill(const StridedView& to, const void* element) = 0;
  // Writes at most kMaxPutBytes that are on the host.
  virtual absl::Status Put(void* to, const void* bytes, size_t size) = 0;
  // Each of the `rows` rows of `whole` is the same row of all the parts, end to end.
  virtual absl::Status Interleave(Direction direction, InputList parts, const Operand& whole,
                                  int64_t rows) = 0;

  absl::Status Zero(const StridedView& to) {
    const uint64_t zero = 0;
    return Fill(to, &zero);
  }
  // For an op that changes a part of its input, and may have been given the same bytes for both.
  absl::Status CopyUnlessInPlace(const Operand& out, const Operand& in) {
    return out.data == in.data ? absl::OkStatus() : Copy(StridedView(out), StridedView(in));
  }
};

Copier& HostCopier();

// Calls `run` with a copier that works on the GPU's stream. Defined in the CUDA plug-in.
absl::Status WithGpuCopier(cuda::Context& gpu, absl::FunctionRef<absl::Status(Copier&)> run);

}  // namespace lode::kernels
