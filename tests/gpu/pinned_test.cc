#include "ops/ops.h"
#include "tests/gpu/emulated.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

using EmulatedPinning = Emulated;

TEST_F(EmulatedPinning, PinMemoryGivesHostMemoryWhicheverPlaceIsNamed) {
  EXPECT_TRUE(Must(Empty({2}, DType::kInt32, {CUDAPlace(1), /*pin_memory=*/true})).is_pinned());
  const Tensor ragged = Ragged({{0, 1, 3}}, {3}, {1, 2, 3});
  const Tensor pinned = Must(PinMemory(ragged));
  EXPECT_TRUE(pinned.is_pinned() && !ragged.is_pinned());
  EXPECT_TRUE(Near(pinned, ragged));
  EXPECT_EQ(Must(PinMemory(pinned)).data(), pinned.data());

  const Tensor on_gpu = Must(pinned.To(CUDAPlace(1)));
  EXPECT_EQ(Must(on_gpu.NewEmpty({4})).place(), CUDAPlace(1));
  EXPECT_TRUE(Must(on_gpu.NewEmpty({4}, {.pin_memory = true})).is_pinned());
  EXPECT_TRUE(Near(Must(PinMemory(on_gpu)), ragged));
  EXPECT_ERROR(ragged.To(CUDAPlace(2)), "there is no gpu:2; this machine has 2 GPUs");
}

TEST_F(EmulatedPinning, AFailureToPinIsCountedAndKernelsStillLaunch) {
  ProgramBuilder b;
  Runnable model(b, {ops::Relu(b.Input("x", {-1}))}, {.place = CUDAPlace(0)});
  model.Run({{"x", Vector({1})}});
  const int64_t before = GetPinnedPoolStats().fallbacks;
  emulator::FailCall("cudaHostAlloc", 1, emulator::kAlways);
  const Tensor plain = Must(PinMemory(Iota({1000})));
  EXPECT_FALSE(plain.is_pinned());
  EXPECT_EQ(GetPinnedPoolStats().fallbacks, before + 1);
  EXPECT_FALSE(emulator::HasStaleError());
  EXPECT_TRUE(Near(model.Run({{"x", plain}})[0], plain));
}

}  // namespace
}  // namespace lode::test
