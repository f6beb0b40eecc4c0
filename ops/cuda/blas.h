// Matrix products through cuBLAS.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <mutex>

#include "absl/status/status.h"

struct cublasContext;

namespace lode::cuda {

class Device;

// A row-major matrix in device memory, or a batch of them.
template <class T>
struct Matrix {
  T* data;
  int64_t row_stride;        // As stored, before any transposition.
  int64_t batch_stride = 0;  // 0 uses one matrix for the whole batch.
  bool transposed = false;   // Not for a result.
};

// out[rows, columns] = scale * a[rows, depth] x b[depth, columns], plus `out` if `accumulate`.
struct Product {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrix<const float> a;
  Matrix<const float> b;
  Matrix<float> out;
  int64_t batch = 1;
  float scale = 1;
  bool accumulate = false;
};

// The cuBLAS handle that the streams of one GPU share. The library is 600 MB, so it is opened, and
// the handle made, only at the first product. The handle keeps the default math mode, in which
// float32 is never TF32. It is never destroyed: a global Plan may outlive the library's own state.
struct SharedCublas {
  std::mutex mutex;  // Held from choosing a stream until the product is queued.
  cublasContext* handle = nullptr;
};

// The products of one stream. It has a workspace of its own, without which cuBLAS may round
// differently when other streams are busy.
class Blas {
 public:
  Blas(Device& device, cudaStream_t stream) : device_(device), stream_(stream) {}
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  // The stream must have finished its work.
  ~Blas();

  // The stream's GPU must be current, and no size may be 0.
  absl::Status Multiply(const Product& product);

 private:
  // Makes the handle if need be, and points it to this stream and workspace.
  absl::Status TakeOver(cublasContext*& handle);

  Device& device_;
  cudaStream_t stream_;
  void* workspace_ = nullptr;
};

}  // namespace lode::cuda
