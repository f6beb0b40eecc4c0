// Lode on hosts that differ from the one that built it.
#include "absl/strings/str_join.h"
#include "lode/lode.h"
#include "tests/tools/cli_test.h"

namespace lode::test {
namespace {

// One has only SSE3, and the other SSE4.2.
class CpuWithoutAvx : public CliTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
#ifndef __x86_64__
    GTEST_SKIP() << "this is not an x86-64 build";
#endif
    if (kSanitized) GTEST_SKIP() << "qemu cannot map a sanitizer's shadow memory";
  }

  static Outcome Emulated(Arguments arguments) {
    arguments.insert(arguments.begin(), {"qemu-x86_64", "-cpu", GetParam(), LODE_CLI});
    return Process(arguments).Finish();
  }

  // From sequences of words and a picture.
  static Var Scores(ProgramBuilder& builder) {
    const Var words = nn::Embedding(builder.Input("words", {-1, 1}, DType::kInt64, 1), 10, 24);
    const Var states = nn::DynamicGru(nn::Linear(words, 3 * 20), 20);
    Var image = ops::Relu(nn::Conv2d(builder.Input("image", {-1, 3, 9, 9}), 32, {3}));
    image = ops::Relu(nn::Conv2d(image, 32, {3}, {.groups = 32}));
    const Var seen = ops::Reshape(nn::Conv2d(image, 32, {3}), {-1, 32 * 3 * 3});
    return ops::Softmax(nn::Linear(ops::SequencePool(states), 4) + nn::Linear(seen, 4));
  }

  // Without its last brace.
  static std::string OpenRequest(const char* words, int pictures) {
    const Tensor image = Random({pictures, 3, 9, 9});
    return Cat(R"({"feeds": {"words": )", words, R"(, "image": {"shape": )", image.shape(),
               R"(, "data": [)", absl::StrJoin(image.values<float>(), ", "), "]}}");
  }
};

INSTANTIATE_TEST_SUITE_P(, CpuWithoutAvx, testing::Values("qemu64", "Nehalem"),
                         [](const auto& each) { return each.param; });

TEST_P(CpuWithoutAvx, RunsAsThisOneDoes) {
  ProgramBuilder builder;
  const std::string model = Save(builder, {Scores(builder)});
  const std::string request = OpenRequest("[[3, 1, 4, 1, 5], [9, 2]]", 2);
  const Outcome native = Lode({"run", model, "--input", File("r", request + "}"), "--json"});
  ASSERT_TRUE(Ended(native, 0));
  const std::string outputs = native.out.substr(native.out.find('['));
  EXPECT_TRUE(
      Ended(Emulated({"check", model, "--input", File("r", request + R"(, "expect": )" + outputs)}),
            0, "1 of 1 request passed"));
}

TEST_P(CpuWithoutAvx, TrainsAsThisOneDoes) {
  ProgramBuilder builder;
  optimizer::Minimize(ops::Mean(ops::Square(Scores(builder))),
                      {.rule = optimizer::Momentum{}, .learning_rate = 0.5});
  const std::string initial = folder_ / "initial";
  SaveWithState(initial, builder);
  const std::string examples =
      File("r", OpenRequest("[[3, 1, 4]]", 1) + "}\n" + OpenRequest("[[9, 2]]", 1) + "}");
  const Arguments train = {"train", initial, "--input", examples, "--steps", "2"};
  ASSERT_TRUE(Ended(Lode(train), 0));
  const TensorMap native = Must(LoadModel(initial + "-trained")).weights;
  std::filesystem::remove(initial + "-trained.lodeckpt");
  ASSERT_TRUE(Ended(Emulated(train), 0));
  const TensorMap emulated = Must(LoadModel(initial + "-trained")).weights;
  const Model before = Must(LoadModel(initial));
  for (const VarDesc* var : before.program.Weights()) {
    EXPECT_TRUE(Near(emulated.at(var->name), native.at(var->name))) << var->name;
    if (var->is_parameter) {
      EXPECT_FALSE(Near(emulated.at(var->name), before.weights.at(var->name))) << var->name;
    }
  }
}

// So a host may carry its own protobuf, glog or zlib.
TEST(Library, ExportsOnlyItsOwnNames) {
  const std::filesystem::path library =
      std::filesystem::path(LODE_CLI).parent_path() / "../lib/liblode.so";
  const Outcome symbols =
      Process({"nm", "--dynamic", "--defined-only", "--demangle", library}).Finish();
  ASSERT_TRUE(Ended(symbols, 0, "lode::LoadModel"));
  EXPECT_THAT(symbols.lines(),
              testing::Each(testing::ContainsRegex("^[0-9a-f]+ . ([a-z ]+ for )?lode::")));
}

}  // namespace
}  // namespace lode::test
