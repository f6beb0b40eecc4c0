// Shows that the emulated runtime catches the mistakes that it is there to catch.
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

#include "ops/cuda/intrinsics.h"
#include "tests/emulator/control.h"

namespace lode::emulator {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

__global__ void StoreKernel(float* out, float value) { out[threadIdx.x] = value; }
__global__ void CopyKernel(float* out, const float* in) { out[threadIdx.x] = in[threadIdx.x]; }

__global__ void ReverseKernel(float* out, bool with_barrier) {
  auto* shared = cuda::SharedMemory<float>();
  shared[threadIdx.x] = static_cast<float>(threadIdx.x);
  if (with_barrier) __syncthreads();
  out[threadIdx.x] = shared[blockDim.x - 1 - threadIdx.x];
}

__global__ void WarpSumKernel(float* out) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  out[thread] = cuda::WarpSum(static_cast<float>(thread));
}

__global__ void DivergentKernel(float* /*out*/) {
  if (threadIdx.x > 0) __syncthreads();
}

class EmulatorTest : public ::testing::Test {
 protected:
  static constexpr int kFloats = 128;

  void SetUp() override {
    Reset();
    for (cudaStream_t* stream : {&first_, &second_}) {
      ASSERT_EQ(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking), cudaSuccess);
    }
    ASSERT_EQ(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), cudaSuccess);
    for (float** block : {&a_, &b_}) {
      ASSERT_EQ(cudaMalloc(reinterpret_cast<void**>(block), kFloats * sizeof(float)), cudaSuccess);
    }
    ASSERT_EQ(cudaMallocHost(reinterpret_cast<void**>(&pinned_), sizeof(float)), cudaSuccess);
  }

  void TearDown() override {
    Reset();
    Drain();
    cudaFreeHost(pinned_);
    for (float* block : {a_, b_}) cudaFree(block);
    cudaEventDestroy(event_);
    for (cudaStream_t stream : {first_, second_}) cudaStreamDestroy(stream);
  }

  struct Config {
    dim3 grid = {};
    dim3 block = {};
    size_t shared_bytes = 0;
  };

  template <class... Params>
  static cudaError_t Start(void (*kernel)(Params...), Config config, cudaStream_t stream,
                           std::type_identity_t<Params>... arguments) {
    void* pointers[] = {&arguments...};
    return cudaLaunchKernel(kernel, config.grid, config.block, pointers, config.shared_bytes,
                            stream);
  }

  static std::vector<float> Read(const float* data, int count, cudaStream_t stream) {
    std::vector<float> values(count);
    EXPECT_EQ(
        cudaMemcpyAsync(values.data(), data, count * sizeof(float), cudaMemcpyDefault, stream),
        cudaSuccess);
    return values;
  }

  void MakeSecondWaitForFirst() {
    cudaEventRecord(event_, first_);
    cudaStreamWaitEvent(second_, event_, 0);
  }

  // For how many of 20 seeds `attempt` returns false.
  template <class Attempt>
  int CountWrong(const Attempt& attempt) {
    int wrong = 0;
    for (int seed = 0; seed < 20; ++seed) {
      SetSeed(seed);
      Start(StoreKernel, {}, first_, a_, 1);
      Drain();
      wrong += attempt() ? 0 : 1;
      Drain();
    }
    return wrong;
  }

  cudaStream_t first_ = nullptr;
  cudaStream_t second_ = nullptr;
  cudaEvent_t event_ = nullptr;
  float* a_ = nullptr;
  float* b_ = nullptr;
  float* pinned_ = nullptr;
};

TEST_F(EmulatorTest, CatchesAReadThatDoesNotWaitForItsWrite) {
  for (const bool waits : {false, true}) {
    const int wrong = CountWrong([&] {
      Start(StoreKernel, {}, first_, a_, 2);
      if (waits) MakeSecondWaitForFirst();
      return Read(a_, 1, second_)[0] == 2;
    });
    EXPECT_EQ(wrong == 0, waits);
  }
}

TEST_F(EmulatorTest, CatchesAWriteThatDoesNotWaitForAnOlderRead) {
  for (const bool waits : {false, true}) {
    const int wrong = CountWrong([&] {
      Start(CopyKernel, {}, first_, b_, a_);
      if (waits) MakeSecondWaitForFirst();
      Start(StoreKernel, {}, second_, a_, 2);
      return Read(b_, 1, first_)[0] == 1;
    });
    EXPECT_EQ(wrong == 0, waits);
  }
}

TEST_F(EmulatorTest, ReadsPinnedMemoryLateAndPageableMemoryAtOnce) {
  float pageable = *pinned_ = 1;
  cudaMemcpyAsync(a_, pinned_, sizeof(float), cudaMemcpyDefault, first_);
  cudaMemcpyAsync(a_ + 1, &pageable, sizeof(float), cudaMemcpyDefault, first_);
  pageable = *pinned_ = 2;
  EXPECT_EQ(GetCounters().uploads.bytes, 8);
  EXPECT_EQ(GetCounters().pageable_copies.count, 1);
  EXPECT_THAT(Read(a_, 2, first_), ElementsAre(2, 1));
}

TEST_F(EmulatorTest, FillsNewMemoryWithNaN) {
  EXPECT_THAT(Read(a_, kFloats, first_), Each(::testing::IsNan()));
}

TEST_F(EmulatorTest, HeldWorkBlocksTheThreadThatWaitsForIt) {
  Hold(kKernels);
  Start(StoreKernel, {}, first_, a_, 3);
  std::atomic<float> seen = 0;
  std::thread reader([&] { seen = Read(a_, 1, first_)[0]; });
  AwaitBlockedThread();
  EXPECT_EQ(seen, 0);
  Release();
  reader.join();
  EXPECT_EQ(seen, 3);
}

TEST_F(EmulatorTest, CatchesAMissingBarrier) {
  for (const bool with_barrier : {false, true}) {
    Start(ReverseKernel, {1, 64, 64 * sizeof(float)}, first_, a_, with_barrier);
    const std::vector<float> values = Read(a_, 64, first_);
    EXPECT_EQ(values.front() == 63 && values.back() == 0, with_barrier);
  }
}

TEST_F(EmulatorTest, ShufflesWithinEachWarp) {
  Start(WarpSumKernel, {2, 64}, first_, a_);
  const std::vector<float> sums = Read(a_, kFloats, first_);
  for (int i = 0; i < kFloats; ++i) EXPECT_EQ(sums[i], 496 + (i / 32) * 1024) << i;
}

TEST_F(EmulatorTest, RefusesLaunchesThatCudaRefuses) {
  for (const Config& config : {Config{0, 1}, Config{1, 0}, Config{1, 1025}, Config{{1, 65536}, 1},
                               Config{1, {64, 32}}, Config{1, 1, (48 << 10) + 1}}) {
    EXPECT_NE(Start(StoreKernel, config, first_, a_, 0), cudaSuccess);
  }
  cudaSetDevice(1);
  EXPECT_EQ(Start(StoreKernel, {}, first_, a_, 0), cudaErrorInvalidResourceHandle);
  cudaSetDevice(0);
  EXPECT_EQ(QueuedWork(), 0);
}

TEST_F(EmulatorTest, AFailureStaysTheLastErrorUntilItIsFetched) {
  FailCall("cudaStreamSynchronize", /*nth=*/2);
  EXPECT_EQ(cudaStreamSynchronize(first_), cudaSuccess);
  EXPECT_EQ(cudaStreamSynchronize(first_), cudaErrorUnknown);
  EXPECT_EQ(cudaStreamSynchronize(first_), cudaSuccess);
  EXPECT_EQ(cudaGetLastError(), cudaErrorUnknown);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(EmulatorTest, CublasIsColumnMajorAndChecksLeadingDimensions) {
  const float matrix[] = {1, 2, 3, 4, 5, 6};  // Columns (1, 2), (3, 4) and (5, 6).
  cudaMemcpyAsync(a_, matrix, sizeof matrix, cudaMemcpyDefault, first_);
  cublasHandle_t handle = nullptr;
  cublasCreate_v2(&handle);
  cublasSetStream_v2(handle, first_);
  void* workspace = nullptr;
  cudaMalloc(&workspace, 256);
  cublasSetWorkspace_v2(handle, workspace, 256);
  const auto times_own_transpose = [&](int leading) {
    const float one = 1;
    const float zero = 0;
    return cublasSgemm_v2(handle, CUBLAS_OP_N, CUBLAS_OP_T, 2, 2, 3, &one, a_, leading, a_, 2,
                          &zero, b_, 2);
  };
  EXPECT_EQ(times_own_transpose(1), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(times_own_transpose(2), CUBLAS_STATUS_SUCCESS);
  EXPECT_THAT(Read(b_, 4, first_), ElementsAre(35, 44, 44, 56));
  cublasDestroy_v2(handle);
  cudaFree(workspace);
}

using EmulatorDeathTest = EmulatorTest;

TEST_F(EmulatorDeathTest, EndsTheProcessOnMisuse) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A forked child cannot use CUDA.
  EXPECT_DEATH(*static_cast<volatile float*>(a_) = 1, "");
  EXPECT_DEATH((Start(StoreKernel, {1, kFloats + 1}, first_, a_, 0), Drain()), "");
  EXPECT_DEATH((Start(StoreKernel, {1, 2}, first_, pinned_, 0), Drain(), cudaFreeHost(pinned_)),
               "outside a block");
  EXPECT_DEATH((Start(DivergentKernel, {1, 2}, first_, a_), Drain()), "others miss");
}

TEST_F(EmulatorDeathTest, EndsTheProcessOnAPointerThatAGpuCannotFollow) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A forked child cannot use CUDA.
#if !__has_builtin(__builtin_clear_padding)
  GTEST_SKIP() << "this compiler cannot tell a kernel's arguments from their padding";
#endif
  EXPECT_DEATH((Start(StoreKernel, {}, first_, a_, 0), cudaFree(a_), Drain()), "has been freed");
  EXPECT_DEATH((cudaSetDevice(1), Start(StoreKernel, {}, nullptr, a_, 0)), "another GPU");
  float on_host = 0;
  EXPECT_DEATH(Start(StoreKernel, {}, first_, &on_host, 0), "pageable host memory");
}

}  // namespace
}  // namespace lode::emulator
