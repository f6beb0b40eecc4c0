// The tests in this folder do not steer the emulator, so that they can also run on a real GPU.
#include <gmock/gmock.h>

#include <thread>

#include "ops/ops.h"
#include "tests/support/programs.h"
#include "tests/support/random_program.h"

namespace lode::test {
namespace {

constexpr int kRows = 50;

Runnable LookUpAndMultiply(const std::string& table_device) {
  ProgramBuilder b;
  const Var rows = [&] {
    const DeviceGuard guard(b, table_device);
    return ops::LookupTable(b.Parameter({kRows, 64}), b.Input("ids", {-1}, DType::kInt64));
  }();
  return {b,
          {ops::Tanh(ops::Matmul(rows, b.Parameter({64, 16})))},
          {.place = CUDAPlace(0), .strict = true}};
}

TensorMap Lookups(int count) { return {{"ids", RandomIds({count}, kRows, count)}}; }

TEST(ThreadsOnGpu, ShareAPlanAndGetTheBitsThatEachWouldAlone) {
  for (const char* table_device : {"cpu", "gpu:0"}) {
    Runnable model = LookUpAndMultiply(table_device);
    std::vector<std::vector<Tensor>> alone;
    for (int count = 1; count <= 8; ++count) alone.push_back(model.Run(Lookups(count)));
    std::vector<std::jthread> threads;
    for (int count = 1; count <= 8; ++count) {
      threads.emplace_back([&, count] {
        for (int i = 0; i < 25; ++i) {
          ASSERT_TRUE(AllNear(model.Run(Lookups(count)), alone[count - 1], {0, 0}));
        }
      });
    }
  }
}

TEST(ThreadsOnGpu, ABadIdFailsOnlyItsOwnRun) {
  Runnable model = LookUpAndMultiply("gpu:0");
  const std::vector<Tensor> expected = model.Run(Lookups(4));
  std::vector<std::jthread> threads;
  for (int64_t id = kRows; id < kRows + 4; ++id) {
    threads.emplace_back([&, id] {
      // Many threads of the kernel meet a bad id at once.
      const Tensor ids = Must(Tensor::FromValues<int64_t>({64}, std::vector(64, id)));
      for (int i = 0; i < 10; ++i) {
        EXPECT_ERROR(model.Try({{"ids", ids}}), Cat("id ", id, " at row"));
        ASSERT_TRUE(AllNear(model.Run(Lookups(4)), expected, {0, 0}));
      }
    });
  }
}

TEST(ThreadsOnGpu, ARunCanFinishOnAnotherThreadAndOutOfOrder) {
  Runnable model = LookUpAndMultiply("cpu");
  const std::vector<Tensor> expected[] = {model.Run(Lookups(3)), model.Run(Lookups(5))};
  PendingRun first = model.plan.Start(model.scope, Lookups(3));
  PendingRun second = model.plan.Start(model.scope, Lookups(5));
  const std::jthread finisher([&] {
    EXPECT_TRUE(AllNear(Must(second.Finish()), expected[1]));
    EXPECT_TRUE(AllNear(Must(first.Finish()), expected[0]));
  });
}

TEST(ThreadsOnGpu, RandomProgramsAcrossHostAndGpuEqualTheCpu) {
  const auto check = [](int seed) {
    const auto [program, startup] = MakeRandomProgram(seed, {"gpu:0", "cpu"});
    const TensorMap feeds = RandomProgramFeeds(seed, 3);
    EXPECT_TRUE(AllNear(Runnable(program, startup).Run(feeds),
                        Runnable(program, startup, {.guards = {{"*", "cpu"}}}).Run(feeds)))
        << seed;
  };
  std::vector<std::jthread> threads;
  for (int seed = 1; seed <= 12; ++seed) threads.emplace_back(check, seed);
}

}  // namespace
}  // namespace lode::test
