#include "ops/cuda/context.h"

#include <atomic>
#include <climits>

#include "ops/cuda/device.h"

namespace lode::cuda {
namespace {

constexpr size_t kSharedBytesWithoutAsking = 48 << 10;

absl::Status ZeroResult(const Product& product, Context& gpu) {
  const Matrix<float> out = product.out;
  const int64_t rows = product.rows;
  const int64_t columns = product.columns;
  return gpu.ForEach(product.batch * rows * columns, [=] __device__(int64_t i) {
    const int64_t row = i / columns;
    out.data[row / rows * out.batch_stride + row % rows * out.row_stride + i % columns] = 0;
  });
}

}  // namespace

absl::Status Context::Copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0 || to == from) return absl::OkStatus();
  return Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copy memory");
}

absl::Status Context::Zero(void* to, size_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  return Check(cudaMemsetAsync(to, 0, bytes, stream_), "clear memory");
}

absl::Status Context::Multiply(const Product& product) {
  if (product.rows == 0 || product.columns == 0 || product.batch == 0) return absl::OkStatus();
  if (product.depth > 0) return blas_.Multiply(product);
  return product.accumulate ? absl::OkStatus() : ZeroResult(product, *this);
}

FaultReporter Context::Faults(DescribeFault describe) {
  const auto code =
      std::find(describers_.begin(), describers_.end(), describe) - describers_.begin();
  if (code == std::ssize(describers_)) describers_.push_back(describe);
  return {fault_, tag_, static_cast<int>(code), fault_->taken};
}

std::optional<KernelFault> Context::TakeFault() {
  if (std::atomic_ref(fault_->completed).load() == fault_->taken) return std::nullopt;
  const FaultRecord fault = *fault_;
  ++fault_->taken;
  const absl::Status error = describers_[fault.code](fault.value, fault.position, fault.limit);
  return KernelFault{fault.tag, std::string(error.message())};
}

int Context::multiprocessors() const { return device_.limits().multiprocessors; }
size_t Context::max_shared_bytes() const { return device_.limits().shared_bytes; }

absl::Status Context::Prepare(const void* kernel, const Grid& grid) const {
  LODE_REQUIRE(grid.blocks <= INT_MAX, "the kernel needs ", grid.blocks,
               " blocks, but a GPU takes at most ", INT_MAX, "; use a smaller batch");
  if (grid.shared_bytes <= kSharedBytesWithoutAsking) return absl::OkStatus();
  LODE_REQUIRE(grid.shared_bytes <= max_shared_bytes(), "the kernel needs ", grid.shared_bytes,
               " bytes of shared memory, but this GPU has ", max_shared_bytes(),
               "; place the op on the CPU");
  // Always the most, since the limit is the kernel's and other threads launch it too.
  return Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    device_.limits().shared_bytes),
               "grant shared memory");
}

}  // namespace lode::cuda
