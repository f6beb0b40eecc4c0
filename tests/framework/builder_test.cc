#include <gmock/gmock.h>

#include "framework/op/support.h"
#include "ops/ops.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

using testing::ElementsAre;

std::vector<std::string> Devices(const Program& program) {
  std::vector<std::string> devices;
  for (const OpDesc& op : program.blocks[0].ops) devices.emplace_back(op.device());
  return devices;
}

TEST(Builder, InfersShapeDtypeAndLoDLevel) {
  ProgramBuilder b;
  const Var words = b.Input("words", {-1, 6}, DType::kFloat32, /*lod_level=*/2);
  const Var pooled = ops::SequencePool(ops::Matmul(words, b.Parameter({6, 4})));
  EXPECT_EQ(Cat(pooled.desc()), "float32 [-1, 4] lod_level 1");
  EXPECT_EQ(ops::ArgMax(pooled, {.axis = 1}).dtype(), DType::kInt64);
}

TEST(Builder, KeepsItsFirstErrorWithTheCallersLine) {
  ProgramBuilder b;
  const Var x = b.Input("x", {-1, 3});
  const int line = __LINE__ + 1;
  const Var bad = ops::Matmul(x, b.Parameter({4, 2}));
  const Var worse = ops::Concat({ops::Relu(bad), x}, {.axis = 7});
  EXPECT_FALSE(worse.valid());
  EXPECT_ERROR(b.Build({worse}), Cat("builder_test.cc:", line, ": matmul_v2 of X 'x'"));
}

TEST(Builder, RefusesClashingNamesAndForeignVariables) {
  ProgramBuilder b;
  b.Input("x", {1});
  b.Input("x", {1});
  EXPECT_ERROR(b.status(), "the name 'x' is taken");

  ProgramBuilder one;
  ProgramBuilder other;
  ops::ElementwiseAdd(one.Input("x", {1}), other.Input("y", {1}));
  EXPECT_ERROR(one.status(), "'y' belongs to another ProgramBuilder");
}

TEST(Builder, TheStartupProgramFillsParametersFromTheSeed) {
  const auto weights = [](int seed) {
    ProgramBuilder b(seed);
    const Var shared = b.Parameter({4, 4}, DType::kFloat32, {"w"});
    EXPECT_EQ(b.Parameter({4, 4}, DType::kFloat32, {"w"}).name(), shared.name());
    b.Parameter({2}, DType::kInt64, {"ids", Initializer::Values(Vector<int64_t>({5, 6}))});
    return Runnable(b, {shared}).scope.tensors();
  };
  EXPECT_TRUE(Near(weights(1)["w"], weights(1)["w"], {0, 0}));
  EXPECT_FALSE(Near(weights(1)["w"], weights(2)["w"]));
  EXPECT_TRUE(Near(weights(1)["ids"], Vector<int64_t>({5, 6})));
}

TEST(DeviceGuard, NestsAndAnEmptyOneCancelsTheOuter) {
  ProgramBuilder b;
  ProgramBuilder other;
  Var x = b.Input("x", {1});
  {
    const DeviceGuard outer(b, "gpu:1");
    x = ops::Relu(x);
    for (const char* device : {"cpu", ""}) {
      const DeviceGuard inner(b, device);
      x = ops::Relu(x);
    }
    x = ops::ElementwiseAdd(x, b.Parameter({1}));
    ops::Relu(other.Input("y", {1}));
  }
  EXPECT_THAT(Devices(Must(b.Build({ops::Relu(x)}))), ElementsAre("gpu:1", "cpu", "", "gpu:1", ""));
  EXPECT_THAT(Devices(b.startup()), ElementsAre("gpu:1"));
  EXPECT_THAT(Devices(Must(other.Build({}))), ElementsAre(""));
}

TEST(DeviceGuard, UnwindsOnAnException) {
  ProgramBuilder b;
  const auto fail = [&] {
    const DeviceGuard guard(b, "cpu");
    throw std::runtime_error("out of the scope");
  };
  EXPECT_THROW(fail(), std::runtime_error);
  EXPECT_THAT(Devices(Must(b.Build({ops::Relu(b.Input("x", {1}))}))), ElementsAre(""));
}

TEST(DeviceGuard, AnUnknownDeviceIsTheBuildersError) {
  ProgramBuilder b;
  const DeviceGuard guard(b, "cuda");
  EXPECT_ERROR(b.status(), "cuda");
}

TEST(Registry, ListsEveryOpThatLodeLacks) {
  Program program;
  program.blocks[0].ops = {{"warp"}, {"relu"}, {"weft"}, {"warp"}, {"woof"}};
  EXPECT_ERROR(CheckOpsSupported(program), "3 ops that Lode lacks: warp (2 times), weft, woof");
}

}  // namespace
}  // namespace lode::test
