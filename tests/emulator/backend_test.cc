// The plug-in's Backend, Stream and Context, on the emulated runtime.
#include "framework/device/backend.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <iostream>
#include <thread>
#include <vector>

#include "ops/cuda/allocator.h"
#include "ops/cuda/context.h"
#include "ops/cuda_kernels.h"
#include "tests/emulator/control.h"

extern "C" lode::OpenBackendFunction LodeOpenBackend;

namespace lode::cuda {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

absl::StatusOr<Backend*> OpenAfresh(uint64_t schema_hash = kernels::kSchemaHash) {
  static auto& never_destroyed = *new std::vector<absl::StatusOr<Backend*>>;
  LodeOpenBackend(schema_hash, &never_destroyed.emplace_back());
  return never_destroyed.back();
}

template <class T>
std::string MessageOf(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

class EmulatedBackendTest : public ::testing::Test {
 protected:
  static constexpr int kGpu = 1;  // Not the current one.

  void SetUp() override {
    emulator::Reset();
    backend_ = OpenAfresh().value();
    stream_ = backend_->NewStream(kGpu).value();
  }

  void TearDown() override {
    EXPECT_FALSE(emulator::HasStaleError());
    emulator::Reset();
    stream_.reset();
    for (void* block : blocks_) backend_->Free(kGpu, block);
  }

  float* Upload(const std::vector<float>& values) {
    const size_t bytes = values.size() * sizeof(float);
    blocks_.push_back(backend_->Allocate(kGpu, bytes).value());
    EXPECT_TRUE(backend_->CopyNow(blocks_.back(), values.data(), bytes).ok());
    return static_cast<float*>(blocks_.back());
  }

  std::vector<float> Download(const float* data, size_t count) {
    std::vector<float> values(count);
    EXPECT_TRUE(stream_->Synchronize().ok());
    EXPECT_TRUE(backend_->CopyNow(values.data(), data, count * sizeof(float)).ok());
    return values;
  }

  // Runs body(context) as if it were an op's RunCuda.
  template <class Body>
  absl::Status Run(Body body, int tag = 0) {
    const GpuKernel kernel = {"test", [](const OpCall& call, Context& gpu) {
                                return (*static_cast<Body*>(call.attrs))(gpu);
                              }};
    return stream_->Launch(kernel, {nullptr, nullptr, 0, &body, nullptr}, tag);
  }

  absl::Status AddOne(float* data, int64_t count) {
    return Run([=](Context& gpu) { return gpu.ForEach(count, [=](int64_t i) { data[i] += 1; }); });
  }

  Backend* backend_ = nullptr;
  std::unique_ptr<Stream> stream_;
  std::vector<void*> blocks_;
};

TEST_F(EmulatedBackendTest, SaysWhyItCannotOpen) {
  EXPECT_THAT(MessageOf(OpenAfresh(kernels::kSchemaHash + 1)), HasSubstr("different builds"));
  emulator::SetHardware({.driver_version = 0});
  EXPECT_THAT(MessageOf(OpenAfresh()), HasSubstr("no NVIDIA driver"));
  emulator::SetHardware({.driver_version = 12040});
  EXPECT_THAT(MessageOf(OpenAfresh()), AllOf(HasSubstr("CUDA 12.4"), HasSubstr("CUDA 13.0")));
  emulator::SetHardware({.gpus = 0});
  EXPECT_THAT(MessageOf(OpenAfresh()), HasSubstr("finds no GPU"));
}

TEST_F(EmulatedBackendTest, NamesBothArchitecturesWhenItHasNoCodeForTheGpu) {
  emulator::SetHardware({.architecture = 61});
  EXPECT_THAT(std::string(OpenAfresh().value()->CheckDevice(0).message()),
              AllOf(HasSubstr("sm_61"), HasSubstr("sm_75")));
}

TEST_F(EmulatedBackendTest, ForEachVisitsEveryItemOnceAndLeavesTheCurrentGpuAlone) {
  constexpr int kCount = 40'001;  // More than one round of the grid.
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  float* data = Upload(std::vector<float>(kCount));
  ASSERT_TRUE(AddOne(data, 0).ok());
  ASSERT_TRUE(AddOne(data, kCount).ok());
  EXPECT_THAT(Download(data, kCount), Each(1));
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 0);
}

TEST_F(EmulatedBackendTest, AFailedCallDoesNotSpoilTheNext) {
  float* data = Upload({0});
  for (const char* function : {"cudaHostAlloc", "cudaMalloc", "cudaLaunchKernel",
                               "cudaStreamCreateWithFlags", "cudaEventCreateWithFlags"}) {
    emulator::FailCall(function);
  }
  EXPECT_TRUE(absl::IsResourceExhausted(backend_->AllocatePinned(64).status()));
  EXPECT_THAT(MessageOf(backend_->Allocate(kGpu, 64)), HasSubstr("out of memory on gpu:1 for 64"));
  EXPECT_FALSE(backend_->NewStream(kGpu).ok());
  EXPECT_FALSE(backend_->NewEvent(kGpu).ok());
  EXPECT_FALSE(AddOne(data, 1).ok());
  EXPECT_TRUE(AddOne(data, 1).ok());
  EXPECT_THAT(Download(data, 1), ElementsAre(1));
}

TEST_F(EmulatedBackendTest, ALostContextIsAnError) {
  emulator::LoseContext();
  EXPECT_THAT(std::string(stream_->Synchronize().message()),
              AllOf(HasSubstr("illegal memory access"), HasSubstr("restart the process")));
}

TEST_F(EmulatedBackendTest, AForkedChildIsToldWhyItHasNoGpu) {
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_DEATH((std::cerr << stream_->Synchronize(), std::abort()), "forked");
}

TEST_F(EmulatedBackendTest, OpensOnlyTheGpuThatIsUsed) {
  const auto use_one_gpu = [&] {
    void* pinned = backend_->AllocatePinned(sizeof(float)).value();
    std::thread([&] {  // Which starts on gpu:0.
      backend_->FreePinned(backend_->AllocatePinned(1).value());
    })
        .join();
    std::thread([&] {
      backend_->CopyNow(pinned, Upload({1}), sizeof(float)).IgnoreError();
    }).join();
    backend_->FreePinned(pinned);
    backend_->Trim();
    std::cerr << "open: " << emulator::IsOpen(0) << emulator::IsOpen(kGpu);
    std::abort();
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // In a process that has opened nothing else.
  EXPECT_DEATH(use_one_gpu(), "open: 01");
}

TEST_F(EmulatedBackendTest, WaitsForEveryStreamOfAGpu) {
  ASSERT_TRUE(AddOne(Upload({0}), 1).ok());
  ASSERT_EQ(emulator::QueuedWork(), 1);
  ASSERT_TRUE(backend_->Synchronize(kGpu).ok());
  EXPECT_EQ(emulator::QueuedWork(), 0);
}

TEST_F(EmulatedBackendTest, AnEventOrdersStreamsOfTwoGpus) {
  const std::unique_ptr<Stream> other = backend_->NewStream(0).value();
  const std::unique_ptr<Event> event = backend_->NewEvent(kGpu).value();
  float* data = Upload({0});
  auto* pinned = static_cast<float*>(backend_->AllocatePinned(sizeof(float)).value());
  for (int round = 1; round <= 10; ++round) {
    ASSERT_TRUE(AddOne(data, 1).ok());
    ASSERT_TRUE(stream_->Copy(pinned, data, sizeof(float)).ok());
    ASSERT_TRUE(stream_->Record(*event).ok());
    ASSERT_TRUE(other->Wait(*event).ok());
    ASSERT_TRUE(other->Synchronize().ok());
    EXPECT_EQ(*pinned, round);
  }
  backend_->FreePinned(pinned);
}

TEST_F(EmulatedBackendTest, ReportsAFaultOnceAndThenTheNext) {
  const DescribeFault describe = [](int64_t value, int64_t position, int64_t limit) {
    return Invalid(value, " at ", position, " of ", limit);
  };
  for (const int tag : {7, 8}) {
    const auto check_ids = [&](Context& gpu) {
      const FaultReporter faults = gpu.Faults(describe);
      return gpu.ForEach(4, [=](int64_t i) { faults.InRange(i, i + tag, 3); });
    };
    ASSERT_TRUE(Run(check_ids, tag).ok());
    ASSERT_TRUE(stream_->Synchronize().ok());
    const KernelFault fault = stream_->TakeFault().value_or(KernelFault{});
    EXPECT_EQ(fault.tag, tag);
    EXPECT_EQ(fault.message, Cat("3 at ", 3 + tag, " of 3"));
    EXPECT_FALSE(stream_->TakeFault().has_value());
  }
}

TEST_F(EmulatedBackendTest, TakingAFaultWritesNothingThatQueuedKernelsUse) {
  const auto report = [](Context& gpu) {
    const FaultReporter faults =
        gpu.Faults([](int64_t, int64_t, int64_t) { return Invalid("bad"); });
    return gpu.ForEach(1, [=](int64_t) { faults.Report(0, 0, 0); });
  };
  ASSERT_TRUE(Run(report).ok());
  emulator::Drain();
  ASSERT_TRUE(Run(report).ok());  // More of the run that has failed.
  EXPECT_TRUE(stream_->TakeFault().has_value());
  emulator::Drain();
  EXPECT_FALSE(stream_->TakeFault().has_value());
}

TEST_F(EmulatedBackendTest, StreamsShareOneCublasHandle) {
  const float* factor = Upload({3});
  float* outs[] = {Upload({0}), Upload({0})};
  std::unique_ptr<Stream> other = backend_->NewStream(kGpu).value();
  for (float* out : outs) {
    std::swap(stream_, other);
    const Product square = {1, 1, 1, {factor, 1}, {factor, 1}, {out, 1}};
    ASSERT_TRUE(Run([&](Context& gpu) { return gpu.Multiply(square); }).ok());
  }
  emulator::Drain();
  for (const float* out : outs) EXPECT_THAT(Download(out, 1), ElementsAre(9));
  EXPECT_EQ(emulator::GetCounters().blas_handles, 1);
}

TEST_F(EmulatedBackendTest, MultipliesRowMajorMatrices) {
  const float* a = Upload({1, 2, 3, 4, 5, 6});
  const float* b = Upload({1, 0, 1, 0, 2, 0});
  float* out = Upload({9, 9, 9, 9});
  const auto multiply = [&](const Product& product) {
    EXPECT_TRUE(Run([&](Context& gpu) { return gpu.Multiply(product); }).ok());
    return Download(out, 4);
  };
  EXPECT_THAT(multiply({2, 2, 3, {a, 3}, {b, 3, 0, true}, {out, 2}}), ElementsAre(4, 4, 10, 10));
  EXPECT_THAT(multiply({1, 2, 3, {a, 3, 3}, {b, 2}, {out, 2, 2}, 2, 2, true}),
              ElementsAre(22, 4, 52, 10));
  EXPECT_THAT(multiply({2, 1, 0, {a, 0}, {b, 1}, {out, 2}}), ElementsAre(0, 4, 0, 10));
}

__global__ void LastSharedKernel(float* out, int count) {
  SharedMemory<float>()[count - 1] = 5;
  *out = SharedMemory<float>()[count - 1];
}

TEST_F(EmulatedBackendTest, GrantsAllTheSharedMemoryThatTheGpuHas) {
  float* out = Upload({0});
  const auto launch = [&](int count) {
    return Run([&](Context& gpu) {
      return gpu.Launch(LastSharedKernel, {1, 1, count * sizeof(float)}, out, count);
    });
  };
  EXPECT_TRUE(launch(50'000).ok());
  EXPECT_THAT(Download(out, 1), ElementsAre(5));
  EXPECT_THAT(std::string(launch(60'000).message()), HasSubstr("240000 bytes of shared memory"));
}

TEST_F(EmulatedBackendTest, TheAllocatorReusesBlocksAndGivesThemUpWhenMemoryIsShort) {
  const int64_t before = emulator::DeviceBytesInUse(0);
  emulator::SetHardware({.memory_bytes = before + 10'000});
  DeviceAllocator allocator(0, /*cache_bytes=*/5000);
  void* block = allocator.Allocate(4000).value();
  allocator.Free(block);
  EXPECT_EQ(allocator.Allocate(3500).value(), block);
  allocator.Free(block);
  EXPECT_EQ(emulator::DeviceBytesInUse(0), before + 4000);

  allocator.Free(allocator.Allocate(9000).value());
  EXPECT_EQ(emulator::DeviceBytesInUse(0), before);
}

TEST_F(EmulatedBackendTest, KeptBlocksCountAsFreeUntilTrimmingReturnsThem) {
  const int64_t before = emulator::DeviceBytesInUse(0);
  emulator::SetHardware({.memory_bytes = before + 10'000});
  DeviceAllocator allocator(0, /*cache_bytes=*/5000);
  void* block = allocator.Allocate(4000).value();
  EXPECT_EQ(backend_->FreeBytes(0).value(), 6000U);
  allocator.Free(block);
  EXPECT_EQ(allocator.FreeBytes().value(), 10'000U);
  allocator.Trim();
  EXPECT_EQ(emulator::DeviceBytesInUse(0), before);
}

}  // namespace
}  // namespace lode::cuda
