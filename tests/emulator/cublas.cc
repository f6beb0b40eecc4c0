// The emulated cuBLAS.
#include <cublas_v2.h>

#include <algorithm>
#include <vector>

#include "tests/emulator/machine.h"
#include "tests/emulator/misuse.h"

struct cublasContext {
  int device;
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
};

namespace lode::emulator {
namespace {

// A batch of column-major matrices. `rows` and `columns` are those after any transposition.
struct Matrices {
  int64_t stored_rows() const { return transposed ? columns : rows; }
  int64_t stored_columns() const { return transposed ? rows : columns; }
  bool valid() const {
    return rows >= 0 && columns >= 0 && leading >= std::max<int64_t>(1, stored_rows());
  }
  float at(int64_t item, int64_t row, int64_t column) const {
    return data[item * stride + (transposed ? column + row * leading : row + column * leading)];
  }

  const float* data;
  int64_t rows;
  int64_t columns;
  bool transposed;
  int64_t leading;
  int64_t stride;
};

struct Product {
  Matrices a, b, c;
  float alpha;
  float beta;
  int batch;
};

void Multiply(const Product& product, int64_t item) {
  const Matrices& a = product.a;
  const Matrices& c = product.c;
  constexpr int64_t kTile = 64;  // Rows of `a` that are packed, and then stay in the cache.
  std::vector<float> packed(kTile * a.columns);
  for (int64_t top = 0; top < c.rows; top += kTile) {
    const int64_t height = std::min(kTile, c.rows - top);
    for (int64_t k = 0; k < a.columns; ++k) {
      for (int64_t i = 0; i < height; ++i) packed[k * kTile + i] = a.at(item, top + i, k);
    }
    for (int64_t column = 0; column < c.columns; ++column) {
      float sums[kTile] = {};
      for (int64_t k = 0; k < a.columns; ++k) {
        const float factor = product.b.at(item, k, column);
        for (int64_t i = 0; i < kTile; ++i) sums[i] += packed[k * kTile + i] * factor;
      }
      float* out = const_cast<float*>(c.data) + item * c.stride + column * c.leading + top;
      for (int64_t i = 0; i < height; ++i) {
        out[i] = product.alpha * sums[i] + (product.beta == 0 ? 0 : product.beta * out[i]);
      }
    }
  }
}

std::shared_ptr<Block> BlockOf(const Machine& machine, const Matrices& matrices, int batch) {
  const int64_t last = (batch - 1) * matrices.stride +
                       (matrices.stored_columns() - 1) * matrices.leading + matrices.stored_rows();
  std::shared_ptr<Block> block = machine.memory.Find(matrices.data);
  Require(block && block->device == CurrentDevice(), "cuBLAS was given memory not on its GPU");
  Require(machine.memory.Find(matrices.data + last) == block, "a matrix overruns its block");
  return block;
}

// Real products may round differently, or be wrong, if streams share a workspace.
std::shared_ptr<Block> WorkspaceOf(Machine& machine, const cublasContext& handle, Queue& queue) {
  std::shared_ptr<Block> block = machine.memory.Find(handle.workspace);
  Require(block && block->device == handle.device, "cuBLAS has no workspace for this stream");
  Point& last_use = machine.workspace_uses[handle.workspace];
  Require(last_use.reached() || last_use.queue.get() == &queue,
          "two streams use one cuBLAS workspace at once");
  last_use = queue.end();
  ++last_use.tasks;
  return block;
}

cublasStatus_t QueueProduct(const char* function, cublasHandle_t handle, const Product& product) {
  Machine& machine = Machine::Get();
  const std::lock_guard lock(machine.mutex);
  if (machine.Enter(function) != cudaSuccess) return CUBLAS_STATUS_EXECUTION_FAILED;
  Queue& queue = machine.QueueOf(handle->stream);
  Require(handle->device == CurrentDevice() && queue.device == CurrentDevice(),
          "a cuBLAS handle is used with another GPU than its own");
  if (!product.a.valid() || !product.b.valid() || !product.c.valid() || product.batch < 0) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (product.c.rows == 0 || product.c.columns == 0 || product.batch == 0) {
    return CUBLAS_STATUS_SUCCESS;
  }
  Require(product.batch == 1 || product.c.stride != 0, "the results of a batch overlap");
  Require(product.c.data != product.a.data && product.c.data != product.b.data,
          "a product is written over one of its factors");
  ++machine.counters.blas_calls;
  Task task{.work = kKernels};
  for (const Matrices& matrices : {product.a, product.b, product.c}) {
    if (matrices.rows == 0 || matrices.columns == 0) continue;
    task.blocks.push_back(BlockOf(machine, matrices, product.batch));
  }
  task.blocks.push_back(WorkspaceOf(machine, *handle, queue));
  task.run = [product] {
    for (int item = 0; item < product.batch; ++item) Multiply(product, item);
  };
  machine.Push(queue, std::move(task));
  return CUBLAS_STATUS_SUCCESS;
}

bool Fails(const char* function) {
  const std::lock_guard lock(Machine::Get().mutex);
  return Machine::Get().Enter(function) != cudaSuccess;
}

}  // namespace
}  // namespace lode::emulator

using namespace lode::emulator;  // NOLINT: cuBLAS's functions are global.

const char* cublasGetStatusString(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) return "the resource allocation failed";
  if (status == CUBLAS_STATUS_INVALID_VALUE) return "an unsupported value was passed";
  return "the function failed to launch on the GPU";
}

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  if (Fails(__func__)) return CUBLAS_STATUS_ALLOC_FAILED;
  Machine& machine = Machine::Get();
  const std::lock_guard lock(machine.mutex);
  ++machine.counters.blas_handles;
  *handle = new cublasContext{CurrentDevice()};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  if (Fails(__func__)) return CUBLAS_STATUS_EXECUTION_FAILED;
  handle->stream = stream;
  handle->workspace = nullptr;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t /*bytes*/) {
  if (Fails(__func__)) return CUBLAS_STATUS_EXECUTION_FAILED;
  handle->workspace = workspace;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t transa,
                              cublasOperation_t transb, int m, int n, int k, const float* alpha,
                              const float* a, int lda, const float* b, int ldb, const float* beta,
                              float* c, int ldc) {
  return QueueProduct(__func__, handle,
                      {{a, m, k, transa == CUBLAS_OP_T, lda, 0},
                       {b, k, n, transb == CUBLAS_OP_T, ldb, 0},
                       {c, m, n, false, ldc, 0},
                       *alpha,
                       *beta,
                       1});
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t transa,
                                         cublasOperation_t transb, int m, int n, int k,
                                         const float* alpha, const float* a, int lda,
                                         long long stride_a, const float* b, int ldb,
                                         long long stride_b, const float* beta, float* c, int ldc,
                                         long long stride_c, int batch) {
  return QueueProduct(__func__, handle,
                      {{a, m, k, transa == CUBLAS_OP_T, lda, stride_a},
                       {b, k, n, transb == CUBLAS_OP_T, ldb, stride_b},
                       {c, m, n, false, ldc, stride_c},
                       *alpha,
                       *beta,
                       batch});
}
