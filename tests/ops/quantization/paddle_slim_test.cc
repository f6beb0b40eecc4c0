#include <gmock/gmock.h>

#include "executor/plan.h"
#include "framework/io/model.h"
#include "tests/support/files.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

const Tensor kTies = Vector({-300, -2.5, -0.5, 0.5, 1.5, 2.5, 300});

TEST(Levels, TiesGoAwayFromZeroOrToEven) {
  OpTest op("to_levels");
  op.Input("X", kTies).Weight("Scale", Vector({127})).WithNoDerivative();
  op.Expect(Vector({-127, -3, -1, 1, 2, 3, 127}));
  op.Attr("ties_to_even", true).Expect(Vector({-128, -2, 0, 0, 2, 2, 127}));
}

TEST(Levels, AScaleOfZeroGivesZerosAndANaNStays) {
  OpTest("to_levels")
      .Input("X", Vector({1, 0, kNaN}))
      .Weight("Scale", Vector({0}))
      .WithNoDerivative()
      .Expect(Vector({0, 0, kNaN}));
}

TEST(Levels, ScalesMustFitTheirAxis) {
  OpTest op("to_levels");
  op.Input("X", Random({2, 3})).Input("Scale", Vector({1, 2}));
  op.ExpectError("must hold 1 number");
  op.Attr("axis", 1).ExpectError("3 numbers, one for each channel");
  op.Attr("axis", 2).ExpectError("go along axis 2");
}

// Programs as PaddleSlim writes them.
class PaddleSlim : public testing::Test {
 protected:
  void Weight(const std::string& name, const Tensor& value) {
    Declare(name, value).persistable = true;
    weights_[name] = value;
  }

  void Feed(const std::string& name, const Tensor& value) {
    Declare(name, value);
    program_.feeds.push_back(name);
    feeds_[name] = value;
  }

  void Add(OpDesc op) {
    for (const auto& [slot, names] : op.outputs) {
      if (program_.FindVar(names[0]) == nullptr) Declare(names[0], Vector({}));
    }
    program_.blocks[0].ops.push_back(std::move(op));
  }

  // Inference changes no weight, on either path.
  void Expect(const std::string& name, const Tensor& expected) {
    for (const bool optimize : {false, true}) {
      Scope scope(weights_);
      EXPECT_TRUE(Near(Must(RunOnce(program_, scope, feeds_, {{name}, optimize}))[0], expected))
          << name;
      for (const auto& [weight, value] : scope.tensors())
        EXPECT_TRUE(Near(value, weights_[weight], {0, 0}));
    }
  }

  std::string Refusal(const std::string& name) {
    Scope scope(weights_);
    return std::string(RunOnce(program_, scope, feeds_, {{name}}).status().message());
  }

  VarDesc& Declare(const std::string& name, const Tensor& like) {
    program_.blocks.resize(1);
    VarDesc& var = program_.blocks[0].vars[name];
    var.name = name;
    var.dtype = like.dtype();
    var.shape = like.shape();
    return var;
  }

  Program program_;
  TensorMap weights_;
  TensorMap feeds_;
};

TEST_F(PaddleSlim, AFreshScaleReachesItsReaderButNotTheScope) {
  Feed("x", Vector({-2, 0.5, 0.9}));
  Weight("scale", Vector({99}));
  Add({"fake_quantize_abs_max",
       {{"X", {"x"}}},
       {{"Out", {"q"}}, {"OutScale", {"scale"}}},
       {{"bit_length", 4}}});
  Add({"fake_dequantize_max_abs",
       {{"X", {"q"}}, {"Scale", {"scale"}}},
       {{"Out", {"y"}}},
       {{"max_range", 7.0F}}});
  Expect("q", Vector({-7, 2, 3}));
  Expect("y", Vector({-2, 4.0 / 7, 6.0 / 7}));
}

TEST_F(PaddleSlim, ChannelsHaveScalesOfTheirOwn) {
  Feed("x", Dense({2, 2}, {1, -8, 0.3, 3}));
  for (const std::string type : {"quantize", "quantize_dequantize"}) {
    Add({"fake_channel_wise_" + type + "_abs_max",
         {{"X", {"x"}}},
         {{"Out", {type}}, {"OutScale", {"scales"}}},
         {{"quant_axis", 1}, {"bit_length", 3}}});
  }
  Expect("scales", Vector({1, 8}));
  Expect("quantize", Dense({2, 2}, {3, -3, 1, 1}));
  Expect("quantize_dequantize", Dense({2, 2}, {1, -8, 1.0 / 3, 8.0 / 3}));
}

TEST_F(PaddleSlim, TrainedScalesAreOnlyRead) {
  Feed("x", kTies);
  Weight("scale", Vector({254}));
  for (const std::string type : {"moving_average", "range", "dequantize_moving_average"}) {
    Add({"fake_quantize_" + type + "_abs_max",
         {{"X", {"x"}}, {"InScale", {"scale"}}},
         {{"Out", {type}}, {"OutScale", {"scale"}}},
         {{"is_test", true}}});
  }
  Add({"moving_average_abs_max_scale",
       {{"X", {"x"}}},
       {{"Out", {"same"}}, {"OutScale", {"scale"}}},
       {{"is_test", true}}});
  Expect("moving_average", Vector({-127, -1, 0, 0, 1, 1, 127}));
  Expect("range", Vector({-127, -1, 0, 0, 1, 1, 127}));
  Expect("dequantize_moving_average", Vector({-254, -2, 0, 0, 2, 2, 254}));
  Expect("same", kTies);
  program_.blocks[0].ops[0].attrs["is_test"] = false;
  EXPECT_THAT(Refusal("range"), testing::HasSubstr("'is_test'"));
}

TEST_F(PaddleSlim, LinearOpsTakeInt8AndCanOnlyObserve) {
  Feed("x", kTies);
  Weight("w", Dense<int8_t>({2, 2}, {-128, 127, 1, 0}));
  Weight("scales", Vector({127, 254}));
  Weight("scale", Vector({127}));
  Add({"dequantize_linear", {{"X", {"w"}}, {"Scale", {"scales"}}}, {{"Y", {"real"}}}, {}});
  for (const bool observes : {false, true}) {
    Add({"quantize_linear",
         {{"X", {"x"}}, {"Scale", {"scale"}}},
         {{"Y", {observes ? "same" : "q"}}},
         {{"quant_axis", -1}, {"only_observer", observes}}});
  }
  Expect("real", Dense({2, 2}, {-128, 127, 2, 0}));
  Expect("q", Vector({-128, -2, 0, 0, 2, 2, 127}));
  Expect("same", kTies);
  program_.blocks[0].ops[1].attrs["qmax"] = 448;
  EXPECT_THAT(Refusal("q"), testing::HasSubstr("only integer levels"));
}

TEST_F(PaddleSlim, OnlyLevelsMayBeSavedAsInt8AndDeclaredFloats) {
  Weight("w", Dense<int8_t>({1, 2}, {-128, 5}));
  Weight("scale", Dense({1, 2}, {254, 127}));
  Add({"dequantize_linear",
       {{"X", {"w"}}, {"Scale", {"scale"}}},
       {{"Y", {"y"}}},
       {{"quant_axis", 1}}});
  program_.fetches = {"y"};
  const TempFolder folder;
  ASSERT_OK(SaveModel(folder.path() / "m", program_, weights_));
  program_.blocks[0].vars["w"].dtype = DType::kFloat32;
  program_.blocks[0].vars["scale"].shape = {2};
  weights_ = Must(LoadWeights(folder.path() / "m.pdiparams", program_));
  Expect("y", Dense({1, 2}, {-256, 5}));
  program_.blocks[0].vars["scale"].shape = {1, 2};
  program_.blocks[0].ops[0].type = "relu";
  EXPECT_THAT(std::string(LoadWeights(folder.path() / "m.pdiparams", program_).status().message()),
              testing::HasSubstr("the file has int8"));
}

TEST_F(PaddleSlim, AProductOfLevelsIsScaledAfterwards) {
  Feed("x", Dense({1, 2}, {1, 2}));
  Weight("w", Dense<int8_t>({2, 2}, {1, -2, 3, 4}));
  Weight("scales", Vector({127, 254}));
  Weight("scale", Vector({381}));
  Add({"mul", {{"X", {"x"}}, {"Y", {"w"}}}, {{"Out", {"sums"}}}, {}});
  Add({"fake_channel_wise_dequantize_max_abs",
       {{"X", {"sums"}}, {"Scales", {"scales", "scale"}}},
       {{"Out", {"y"}}},
       {{"quant_bits", std::vector<int32_t>{8, 8}}}});
  Expect("y", Dense({1, 2}, {21, 36}));
  // With this attribute the scales are in others, which Lode does not read.
  program_.blocks[0].ops[0].attrs["quantize_weight_bits"] = 8;
  EXPECT_THAT(Refusal("y"), testing::HasSubstr("int8"));
}

}  // namespace
}  // namespace lode::test
