// Matrix products through cuBLAS.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "absl/status/status.h"

struct cublasContext;

namespace lode::cuda {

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

// The cuBLAS handle of one stream. The library is 600 MB, so it is opened, and the handle made,
// only at the first product. The handle keeps the default math mode, in which float32 is never
// TF32.
class Blas {
 public:
  explicit Blas(cudaStream_t stream) : stream_(stream) {}
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  // The stream's GPU must be current, and no size may be 0.
  absl::Status Multiply(const Product& product);

 private:
  absl::Status CreateHandle();

  cudaStream_t stream_;
  cublasContext* handle_ = nullptr;
};

}  // namespace lode::cuda
