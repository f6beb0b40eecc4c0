#include "ops/layers/layers.h"

#include "ops/ops.h"
#include "ops/optimizer/optimizer.h"
#include "tests/ops/layers/run_built.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

ParameterOptions Holding(const Tensor& values) {
  return {.initializer = Initializer::Values(values)};
}

TEST(Layers, BatchNormTrainsUnderMinimizeUnlessToldNotTo) {
  ProgramBuilder builder;
  const Var x = builder.Input("x", {-1, 1});
  const Var trained = nn::BatchNorm(x, {.epsilon = 0, .mean = {"mean"}});
  const Var frozen = nn::BatchNorm(x, {.epsilon = 0, .is_test = true});
  const Var aside = nn::BatchNorm(x, {.epsilon = 0});
  const TensorMap feeds = {{"x", Dense({2, 1}, {8, 12})}};
  EXPECT_TRUE(Near(RunBuilt(trained, feeds), feeds.at("x")));

  optimizer::Minimize(ops::Mean(ops::Sum({trained, frozen})), {});
  Runnable model(builder, {trained, frozen, aside});
  EXPECT_TRUE(AllNear(model.Run(feeds), {Dense({2, 1}, {-1, 1}), feeds.at("x"), feeds.at("x")}));
  EXPECT_TRUE(Near(model.scope.tensors().at("mean"), Vector({1})));
}

TEST(Layers, Embedding) {
  ProgramBuilder builder;
  const Var words = builder.Input("words", {-1, 1}, DType::kInt64, 1);
  const Var vectors =
      nn::Embedding(words, 3, 2, {.padding_idx = -1, .weight = Holding(Iota({3, 2}))});
  EXPECT_EQ(vectors.shape(), Shape({-1, 2}));
  EXPECT_TRUE(Near(RunBuilt(vectors, {{"words", Ragged<int64_t>({{0, 2}}, {2, 1}, {1, 2})}}),
                   Ragged({{0, 2}}, {2, 2}, {2, 3, 0, 0})));
  EXPECT_EQ(nn::Embedding(builder.Input("ids", {-1, 1}, DType::kInt32), 3, 2).shape(),
            Shape({-1, 1, 2}));
  nn::Embedding(words, 3, 2, {.padding_idx = 3});
  EXPECT_ERROR(builder.status(), "padding_idx is 3, but the table has 3 rows");
}

TEST(Layers, Linear) {
  ProgramBuilder builder;
  const Var x = builder.Input("x", {-1, -1, 2});
  const Var y =
      nn::Linear(x, 1, {.weight = Holding(Dense({2, 1}, {1, 10})), .bias = Holding(Vector({5}))});
  EXPECT_TRUE(Near(RunBuilt(y, {{"x", Iota({1, 2, 2})}}), Dense({1, 2, 1}, {15, 37})));
}

TEST(Layers, ShareParametersByName) {
  ProgramBuilder builder;
  const Var x = builder.Input("x", {-1, 4});
  const nn::LinearOptions tied = {.use_bias = false, .weight = {.name = "tied"}};
  const Program program = Must(builder.Build({nn::Linear(nn::Linear(x, 4, tied), 4, tied)}));
  EXPECT_EQ(program.Weights().size(), 1);
}

TEST(Layers, Conv2dAndBatchNormInEitherLayout) {
  for (const std::string layout : {"NCHW", "NHWC"}) {
    const bool first = layout == "NCHW";
    ProgramBuilder builder;
    const Var x = builder.Input("x", first ? Shape{-1, 1, -1, -1} : Shape{-1, -1, -1, 1});
    const Var sums = nn::Conv2d(x, 2, {2},
                                {.data_format = layout,
                                 .weight = Holding(Iota({2, 1, 2, 2})),
                                 .bias = Holding(Vector({1, 2}))});
    const Var y =
        nn::BatchNorm(sums, {.epsilon = 3, .data_layout = layout, .mean = Holding(Vector({5, 0}))});
    EXPECT_TRUE(Near(RunBuilt(y, {{"x", Iota(first ? Shape{1, 1, 2, 2} : Shape{1, 2, 2, 1})}}),
                     Dense(first ? Shape{1, 2, 1, 1} : Shape{1, 1, 1, 2}, {5, 20})));
  }
}

TEST(Layers, LayerNorm) {
  ProgramBuilder builder;
  const Var y = nn::LayerNorm(builder.Input("x", {-1, 1, 2}), {.begin_norm_axis = 1, .epsilon = 0});
  EXPECT_TRUE(Near(RunBuilt(y, {{"x", Iota({1, 1, 2})}}), Dense({1, 1, 2}, {-1, 1})));
}

TEST(Layers, SequenceConvCentresItsWindow) {
  ProgramBuilder builder;
  const Var x = builder.Input("x", {-1, 1}, DType::kFloat32, 1);
  const Var y = nn::SequenceConv(x, 1, 3, {.weight = Holding(Dense({3, 1}, {100, 10, 1}))});
  EXPECT_TRUE(Near(RunBuilt(y, {{"x", Ragged({{0, 2, 3}}, {3, 1}, {1, 2, 3})}}),
                   Ragged({{0, 2, 3}}, {3, 1}, {12, 120, 30})));
}

TEST(Layers, MakeARecurrentTagger) {
  ProgramBuilder builder;
  const Var x = nn::Embedding(builder.Input("words", {-1, 1}, DType::kInt64, 1), 50, 8);
  const Var forward = nn::DynamicGru(nn::Linear(x, 3 * 6), 6);
  const auto [backward, cell] =
      nn::DynamicLstm(nn::Linear(forward, 4 * 5), 5, {.is_reverse = true});
  EXPECT_EQ(forward.shape(), Shape({-1, 6}));
  EXPECT_EQ(cell.shape(), Shape({-1, 5}));
  const Tensor words = RandomIdSequences({3, 0, 2}, 50);
  const Tensor tags = RunBuilt(nn::CrfDecoding(nn::Linear(backward, 4)), {{"words", words}});
  EXPECT_EQ(tags.shape(), Shape({5, 1}));
  EXPECT_EQ(tags.lod(), words.lod());
}

TEST(Layers, ACausalEncoderLayerSeesOnlyEarlierRowsOfItsSequence) {
  ProgramBuilder builder;
  const Var x = builder.Input("x", {-1, 2}, DType::kFloat32, 1);
  const Var y = nn::TransformerEncoderLayer(x, 1, 8, {.normalize_before = true, .causal = true});
  const Tensor batch = RunBuilt(y, {{"x", Ragged({{0, 1, 3}}, {3, 2}, {1, 2, 4, 3, 5, 9})}});
  const Tensor alone = RunBuilt(y, {{"x", Ragged({{0, 1}}, {1, 2}, {4, 3})}});
  EXPECT_EQ(batch.lod().sequences(), 2);
  EXPECT_NEAR(batch.values<float>()[2], alone.values<float>()[0], 1e-5);
  EXPECT_NEAR(batch.values<float>()[3], alone.values<float>()[1], 1e-5);
}

TEST(Layers, SayWhatTheyNeed) {
  const auto error_of = [](const Shape& shape, Var (*layer)(Var)) {
    ProgramBuilder builder;
    EXPECT_FALSE(nn::Linear(layer(builder.Input("x", shape, DType::kFloat32, 1)), 2).valid());
    return builder.status();
  };
  EXPECT_ERROR(error_of({-1, -1}, [](Var x) { return nn::Linear(x, 2); }), "axis -1 of known size");
  EXPECT_ERROR(error_of({-1, 2}, [](Var x) { return nn::Linear(x, 0); }), "layers_test.cc");
  EXPECT_ERROR(error_of({-1, 2}, [](Var x) { return nn::DynamicGru(x, 2); }),
               "Linear(x, 3 * width)");
  EXPECT_ERROR(error_of({-1, 2}, [](Var x) { return nn::LayerNorm(x, {.begin_norm_axis = 2}); }),
               "axis 2");
  EXPECT_ERROR(error_of({-1, 3, 4, 4}, [](Var x) { return nn::Conv2d(x, 2, {3}, {.groups = 2}); }),
               "must divide the 3 input channels");
  EXPECT_ERROR(error_of({-1, 3, 4, 4}, [](Var x) { return nn::Conv2d(x, 2, {}); }), "the window");
  EXPECT_FALSE(nn::Linear(Var(), 2).valid());
}

}  // namespace
}  // namespace lode::test
