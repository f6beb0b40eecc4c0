#include "ops/cuda/blas.h"

#include <cublas_v2.h>
#include <dlfcn.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "framework/base/status.h"
#include "ops/cuda/device.h"

namespace lode::cuda {
namespace {

constexpr size_t kWorkspaceBytes = size_t{LODE_CUBLAS_WORKSPACE_KB} << 10;

struct Cublas {
  decltype(&cublasGetStatusString) describe;
  decltype(&cublasCreate_v2) create;
  decltype(&cublasSetStream_v2) set_stream;
  decltype(&cublasSetWorkspace_v2) set_workspace;
  decltype(&cublasSgemm_v2) gemm;
  decltype(&cublasSgemmStridedBatched) gemm_batched;
};

// A wheel has this plug-in in site-packages/lode/lib, and pip puts cuBLAS in one of two folders, by
// its version. That copy comes first, since it is the one that PyTorch would load.
void* LoadCublasLibrary() {
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&LoadCublasLibrary), &self);
  const auto nvidia = std::filesystem::path(self.dli_fname).parent_path() / "../../nvidia";
  for (const std::string& folder : {Cat("cu", CUDART_VERSION / 1000), std::string("cublas")}) {
    const std::filesystem::path path = nvidia / folder / "lib" / LODE_CUBLAS_LIBRARY;
    if (std::error_code ignored; !std::filesystem::exists(path, ignored)) continue;
    if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  }
  return dlopen(LODE_CUBLAS_LIBRARY, RTLD_NOW | RTLD_LOCAL);
}

absl::StatusOr<Cublas> OpenCublas() {
  void* library = LoadCublasLibrary();
  const auto find = [library]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
  };
  Cublas cublas = {};
  if (library != nullptr && find(cublas.describe, "cublasGetStatusString") &&
      find(cublas.create, "cublasCreate_v2") &&
      find(cublas.set_workspace, "cublasSetWorkspace_v2") &&
      find(cublas.set_stream, "cublasSetStream_v2") && find(cublas.gemm, "cublasSgemm_v2") &&
      find(cublas.gemm_batched, "cublasSgemmStridedBatched")) {
    return cublas;
  }
  return Error(absl::StatusCode::kUnavailable, "cannot load cuBLAS: ", dlerror(),
               "; install it, as `pip install 'lode-runtime[cuda]'` does, or add its folder to "
               "LD_LIBRARY_PATH");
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
  if (workspace_ != nullptr) device_.allocator().Free(workspace_);
}

absl::Status Blas::TakeOver(cublasContext*& handle) {
  const Cublas& cublas = *GetCublas();
  if (handle == nullptr) {
    cublasHandle_t made = nullptr;
    LODE_RETURN_IF_ERROR(CheckCublas(cublas.create(&made), "start"));
    handle = made;
  }
  // In this order, since choosing a stream drops the workspace.
  LODE_RETURN_IF_ERROR(CheckCublas(cublas.set_stream(handle, stream_), "take a stream"));
  return CheckCublas(cublas.set_workspace(handle, workspace_, kWorkspaceBytes), "take a workspace");
}

absl::Status Blas::Multiply(const Product& product) {
  const auto& [rows, columns, depth, a, b, out, batch, scale, accumulate] = product;
  const int64_t largest =
      std::max({rows, columns, depth, batch, a.row_stride, b.row_stride, out.row_stride});
  LODE_REQUIRE(largest <= INT_MAX, "a matrix product has a size of ", largest,
               ", but cuBLAS takes at most ", INT_MAX, "; use a smaller batch");
  LODE_RETURN_IF_ERROR(GetCublas().status());
  if (workspace_ == nullptr) {
    LODE_ASSIGN_OR_RETURN(workspace_, device_.allocator().Allocate(kWorkspaceBytes));
  }
  auto& [mutex, handle] = device_.cublas();
  const std::lock_guard lock(mutex);
  LODE_RETURN_IF_ERROR(TakeOver(handle));

  // cuBLAS is column-major and so sees each matrix transposed: it computes out' = b' x a'.
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  const float kept = accumulate ? 1 : 0;
  const Cublas& cublas = *GetCublas();
  return CheckCublas(
      batch == 1
          ? cublas.gemm(handle, OperationOn(b), OperationOn(a), narrow(columns), narrow(rows),
                        narrow(depth), &scale, b.data, narrow(b.row_stride), a.data,
                        narrow(a.row_stride), &kept, out.data, narrow(out.row_stride))
          : cublas.gemm_batched(handle, OperationOn(b), OperationOn(a), narrow(columns),
                                narrow(rows), narrow(depth), &scale, b.data, narrow(b.row_stride),
                                b.batch_stride, a.data, narrow(a.row_stride), a.batch_stride, &kept,
                                out.data, narrow(out.row_stride), out.batch_stride, narrow(batch)),
      "multiply matrices");
}

}  // namespace lode::cuda
