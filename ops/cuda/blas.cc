#include "ops/cuda/blas.h"

#include <cublas_v2.h>
#include <dlfcn.h>

#include <algorithm>
#include <climits>

#include "framework/base/status.h"

namespace lode::cuda {
namespace {

struct Cublas {
  decltype(&cublasGetStatusString) describe;
  decltype(&cublasCreate_v2) create;
  decltype(&cublasDestroy_v2) destroy;
  decltype(&cublasSetStream_v2) set_stream;
  decltype(&cublasSgemm_v2) gemm;
  decltype(&cublasSgemmStridedBatched) gemm_batched;
};

absl::StatusOr<Cublas> OpenCublas() {
  void* library = dlopen(LODE_CUBLAS_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  const auto find = [library]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
  };
  Cublas cublas = {};
  if (library != nullptr && find(cublas.describe, "cublasGetStatusString") &&
      find(cublas.create, "cublasCreate_v2") && find(cublas.destroy, "cublasDestroy_v2") &&
      find(cublas.set_stream, "cublasSetStream_v2") && find(cublas.gemm, "cublasSgemm_v2") &&
      find(cublas.gemm_batched, "cublasSgemmStridedBatched")) {
    return cublas;
  }
  return Error(absl::StatusCode::kUnavailable, "cannot load cuBLAS: ", dlerror(),
               "; install it, or add its folder to LD_LIBRARY_PATH");
}

const absl::StatusOr<Cublas>& GetCublas() {
  static const auto& cublas = *new absl::StatusOr<Cublas>(OpenCublas());
  return cublas;
}

absl::Status CheckCublas(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return Error(status == CUBLAS_STATUS_ALLOC_FAILED ? absl::StatusCode::kResourceExhausted
                                                    : absl::StatusCode::kInternal,
               "cuBLAS failed to ", action, ": ", GetCublas()->describe(status));
}

cublasOperation_t OperationOn(const Matrix<const float>& matrix) {
  return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

}  // namespace

Blas::~Blas() {
  if (handle_ != nullptr) GetCublas()->destroy(handle_);
}

absl::Status Blas::CreateHandle() {
  LODE_ASSIGN_OR_RETURN(const Cublas cublas, GetCublas());
  cublasHandle_t handle = nullptr;
  LODE_RETURN_IF_ERROR(CheckCublas(cublas.create(&handle), "start"));
  absl::Status status = CheckCublas(cublas.set_stream(handle, stream_), "take a stream");
  if (status.ok()) {
    handle_ = handle;
  } else {
    cublas.destroy(handle);
  }
  return status;
}

absl::Status Blas::Multiply(const Product& product) {
  const auto& [rows, columns, depth, a, b, out, batch, scale, accumulate] = product;
  const int64_t largest =
      std::max({rows, columns, depth, batch, a.row_stride, b.row_stride, out.row_stride});
  LODE_REQUIRE(largest <= INT_MAX, "a matrix product has a size of ", largest,
               ", but cuBLAS takes at most ", INT_MAX, "; use a smaller batch");
  if (handle_ == nullptr) LODE_RETURN_IF_ERROR(CreateHandle());

  // cuBLAS is column-major and so sees each matrix transposed: it computes out' = b' x a'.
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  const float kept = accumulate ? 1 : 0;
  const Cublas& cublas = *GetCublas();
  return CheckCublas(
      batch == 1
          ? cublas.gemm(handle_, OperationOn(b), OperationOn(a), narrow(columns), narrow(rows),
                        narrow(depth), &scale, b.data, narrow(b.row_stride), a.data,
                        narrow(a.row_stride), &kept, out.data, narrow(out.row_stride))
          : cublas.gemm_batched(handle_, OperationOn(b), OperationOn(a), narrow(columns),
                                narrow(rows), narrow(depth), &scale, b.data, narrow(b.row_stride),
                                b.batch_stride, a.data, narrow(a.row_stride), a.batch_stride, &kept,
                                out.data, narrow(out.row_stride), out.batch_stride, narrow(batch)),
      "multiply matrices");
}

}  // namespace lode::cuda
