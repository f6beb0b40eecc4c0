#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Update(const char* type, const Tensor& param, const Tensor& grad,
              SourceLocation where = {}) {
  return OpTest(type, where)
      .Input("Param", param)
      .Input("Grad", grad)
      .Input("LearningRate", Vector({0.5}));
}

OpTest WithAdamState(OpTest update, const Tensor& first, const Tensor& second, float power1 = 0.5,
                     float power2 = 0.75) {
  return update.Input("Moment1", first)
      .Input("Moment2", second)
      .Input("Beta1Pow", Vector({power1}))
      .Input("Beta2Pow", Vector({power2}))
      .Attr("beta1", 0.5F)
      .Attr("beta2", 0.75F);
}

TEST(Sgd, StepsAgainstTheGradient) {
  Update("sgd", Vector({1, 2}), Vector({2, -4})).Expect(Vector({0, 4}));
  Update("sgd", Dense({}, {1}), Dense({}, {4})).Expect(Dense({}, {-1}));
  Update("sgd", Iota({0, 3}), Iota({0, 3})).Expect(Iota({0, 3}));
}

TEST(Sgd, ChangesOnlyTheGivenRows) {
  Update("sgd", Iota({3, 2}), Dense({2, 2}, {2, 4, 6, 8}))
      .Input("Rows", Vector<int64_t>({2, 0}))
      .Expect(Dense({3, 2}, {-3, -3, 2, 3, 3, 3}));
  Update("sgd", Iota({3, 2}), Iota({0, 2})).Input("Rows", Vector<int64_t>({})).Expect(Iota({3, 2}));
}

TEST(RowwiseAdagrad, KeepsTheMeanSquareOfEachRow) {
  Update("rowwise_adagrad", Iota({2, 2}), Dense({1, 2}, {1, -3}))
      .Input("Moment", Dense({2, 1}, {7, 11}))
      .Input("Rows", Vector<int64_t>({1}))
      .Attr("epsilon", 0.0F)
      .ExpectOutputs({{"ParamOut", Dense({2, 2}, {0, 1, 1.875, 3.375})},
                      {"MomentOut", Dense({2, 1}, {7, 16})}});
  Update("rowwise_adagrad", Iota({2, 2}), Iota({2, 2}))
      .Input("Moment", Iota({2, 2}))
      .ExpectError("Moment");
}

TEST(Ftrl, ZeroesSmallWeightsAndLeavesThoseWithNoGradient) {
  Update("ftrl", Vector({2, 1, 7}), Vector({4, 4, 0}))
      .Input("SquaredAccumulator", Vector({9, 9, 0}))
      .Input("LinearAccumulator", Vector({-3, 0.5, 0}))
      .Attr("l1", 1.0F)
      .Attr("l2", 1.0F)
      .ExpectOutputs({{"ParamOut", Vector({0.5, 0, 7})},
                      {"SquaredAccumOut", Vector({25, 25, 0})},
                      {"LinearAccumOut", Vector({-7, 0.5, 0})}});
}

TEST(Momentum, KeepsAVelocity) {
  OpTest update =
      Update("momentum", Vector({1}), Vector({2})).Input("Velocity", Vector({4})).Attr("mu", 0.25F);
  update.ExpectOutputs({{"ParamOut", Vector({-0.5})}, {"VelocityOut", Vector({3})}});
  update.Attr("use_nesterov", true).Expect(Vector({-0.375}));
}

TEST(Adagrad, DividesByTheRootOfAllSquares) {
  Update("adagrad", Dense({2, 1}, {1, 1}), Dense({1, 1}, {3}))
      .Input("Moment", Dense({2, 1}, {7, 16}))
      .Input("Rows", Vector<int64_t>({1}))
      .Attr("epsilon", 1.0F)
      .ExpectOutputs(
          {{"ParamOut", Dense({2, 1}, {1, 0.75})}, {"MomentOut", Dense({2, 1}, {7, 25})}});
}

TEST(Adam, CorrectsTheMomentsForTheirBias) {
  // The corrected moments of a first step are the gradient and its square.
  WithAdamState(Update("adam", Vector({1, 1}), Vector({3, -1})), Vector({0, 0}), Vector({0, 0}))
      .Attr("epsilon", 1.0F)
      .ExpectOutputs({{"ParamOut", Vector({0.625, 1.25})},
                      {"Moment1Out", Vector({1.5, -0.5})},
                      {"Moment2Out", Vector({2.25, 0.25})},
                      {"Beta1PowOut", Vector({0.25})},
                      {"Beta2PowOut", Vector({0.5625})}});
}

TEST(Adam, TakesItsSettingsFromTensors) {
  WithAdamState(Update("adam", Vector({1}), Vector({4})), Vector({0}), Vector({0}))
      .Input("Beta1Tensor", Vector({0.25}))
      .Input("Beta2Tensor", Vector({0.5}))
      .ExpectOutputs({{"Moment1Out", Vector({3})}, {"Moment2Out", Vector({8})}});
}

TEST(AdamW, ShrinksTheParameterFirst) {
  OpTest update = WithAdamState(Update("adamw", Vector({8}), Vector({3})), Vector({0}), Vector({0}))
                      .Attr("coeff", 0.5F);
  update.Expect(Vector({7.5}));
  update.Attr("with_decay", true).Expect(Vector({5.5}));
}

TEST(RmsProp, DividesByTheRootMeanSquareOrTheDeviation) {
  const auto step = [](float square) {
    return Update("rmsprop", Vector({5}), Vector({4}))
        .Input("Moment", Vector({2}))
        .Input("MeanSquare", Vector({square}))
        .Input("MeanGrad", Vector({2}))
        .Attr("decay", 0.5F)
        .Attr("momentum", 0.5F);
  };
  step(16).ExpectOutputs({{"ParamOut", Vector({3.5})}, {"MeanGradOut", Vector({2})}});
  step(10)
      .Attr("centered", true)
      .ExpectOutputs({{"ParamOut", Vector({3})}, {"MeanGradOut", Vector({3})}});
  step(1).Input("MeanGrad", Vector({1, 2})).ExpectError("MeanGrad");
}

TEST(Adadelta, ScalesByItsOwnEarlierSteps) {
  Update("adadelta", Vector({5}), Vector({4}))
      .Input("AvgSquaredGrad", Vector({16}))
      .Input("AvgSquaredUpdate", Vector({4}))
      .Attr("epsilon", 0.0F)
      .Expect(Vector({4}));
}

TEST(Adamax, DividesByAFadingMaximum) {
  Update("adamax", Vector({5, 5}), Vector({4, -1}))
      .Input("Moment", Vector({0, 0}))
      .Input("InfNorm", Vector({4, 4}))
      .Input("Beta1Pow", Vector({0.5}))
      .Attr("beta1", 0.5F)
      .Attr("beta2", 0.5F)
      .ExpectOutputs({{"ParamOut", Vector({4.5, 5.25})}, {"Beta1PowOut", Vector({0.25})}});
}

TEST(Lamb, TakesAStepAsLongAsTheParameter) {
  const auto step = [](bool adapts) {
    return WithAdamState(Update("lamb", Vector({3, 4}), Vector({2, 0})), Vector({0, 0}),
                         Vector({0, 0}))
        .Attr("weight_decay", 0.0F)
        .Attr("always_adapt", adapts);
  };
  step(false).Expect(Vector({2.5, 4}));
  step(true).Expect(Vector({0.5, 4}));
}

TEST(Updates, AgreeOnEveryPathAtAnyWidth) {
  for (const int64_t width : {1, 15, 16, 37, 3000}) {
    for (const bool by_rows : {false, true}) {
      const Shape shape = {12, width};
      const auto update = [&](const char* type) {
        OpTest test = Update(type, Random(shape, 1), Random({by_rows ? 10 : 12, width}, 2));
        if (by_rows) test.Input("Rows", Vector<int64_t>({11, 0, 5, 3, 9, 1, 2, 10, 7, 6}));
        return test;
      };
      const Tensor squares = Random(shape, 3, 0.1, 1);
      update("sgd").Run({"ParamOut"});
      update("adagrad").Input("Moment", squares).Run({"ParamOut", "MomentOut"});
      WithAdamState(update("adamw"), Random(shape, 4), squares, 0.125, 0.42)
          .Attr("lazy_mode", true)
          .Attr("with_decay", true)
          .Run({"ParamOut", "Moment1Out", "Moment2Out"});
      if (by_rows) continue;
      update("momentum").Input("Velocity", squares).Attr("mu", 0.9F).Run({"ParamOut"});
    }
  }
}

TEST(Updates, PassOverUnusedRowsOnlyAtTheEnd) {
  const auto step = [](const std::vector<int64_t>& rows) {
    return Update("sgd", Iota({2, 1}), Dense({3, 1}, {0, kNaN, kNaN}))
        .Input("Rows", Vector<int64_t>(rows));
  };
  step({1, -1, -1}).Expect(Iota({2, 1}));
  step({-1, -1, -1}).Expect(Iota({2, 1}));
  step({0, -1, 1}).ExpectError("element 1 of Rows is -1");
}

TEST(Updates, RefuseWhatDoesNotFit) {
  Update("sgd", Iota({3, 2}), Iota({2, 3})).ExpectError("input Grad has shape [2, 3]");
  Update("sgd", Iota({3, 2}), Iota({1, 2}))
      .Input("Rows", Vector<int64_t>({3}))
      .ExpectError("element 0 of Rows is 3, but Param has 3 rows");
  Update("sgd", Iota({3, 2}), Iota({1, 2}))
      .Input("Rows", Vector<int64_t>({0, 1}))
      .ExpectError("must have shape [2, 2]");
  Update("adagrad", Iota({2}), Iota({2})).Input("Moment", Iota({1})).ExpectError("input Moment");
  OpTest("sgd")
      .Input("Param", Iota({1}))
      .Input("Grad", Iota({1}))
      .Input("LearningRate", Iota({0}))
      .ExpectError("must be one number");
  WithAdamState(Update("adam", Iota({2, 1}), Iota({1, 1})), Iota({2, 1}), Iota({2, 1}))
      .Input("Rows", Vector<int64_t>({0}))
      .ExpectError("without lazy_mode");
}

OpTest Merge(const Tensor& second_ids, SourceLocation where = {}) {
  return OpTest("merge_rows", where)
      .Weight("W", Iota({9, 2}))
      .Input("Ids", Dense<int64_t>({3, 1}, {7, 2, 7}))
      .Input("Grad", Iota({3, 1, 2}))
      .Input("Ids", second_ids)
      .Input("Grad", Iota({3, 2}))
      .Ints("padding_idx", {-1, 7});
}

TEST(MergeRows, SumsByIdInOrderOfFirstUse) {
  Merge(Vector<int32_t>({0, 7, 2}))
      .ExpectOutputs({{"Rows", Vector<int64_t>({7, 2, 0, -1, -1, -1})},
                      {"Values", Dense({6, 2}, {4, 6, 6, 8, 0, 1, 0, 0, 0, 0, 0, 0})}});
  OpTest("merge_rows")
      .Weight("W", Iota({9, 2}))
      .Input("Ids", Vector<int64_t>({}))
      .Input("Grad", Iota({0, 2}))
      .Ints("padding_idx", {-1})
      .ExpectOutputs({{"Rows", Vector<int64_t>({})}, {"Values", Iota({0, 2})}});
}

// More lookups than a GPU takes in one launch, and more ids than it counts in one chunk.
TEST(MergeRows, PathsAgreeOnManyLookups) {
  OpTest test = OpTest("merge_rows").Weight("W", Iota({300, 4}));
  for (int i = 0; i < 70; ++i) {
    test.Input("Ids", RandomIds({i / 2}, i % 2 == 0 ? 300 : 4, i))
        .Input("Grad", Random({i / 2, 4}, i));
  }
  test.Ints("padding_idx", std::vector(70, 2)).Run({"Rows", "Values"});
}

TEST(MergeRows, RefusesWhatDoesNotFit) {
  Merge(Vector<int64_t>({0, 9, 2})).ExpectError("id 9 at row 1 is outside the table's 9 rows");
  Merge(Vector<int64_t>({0, 1})).ExpectError("input Grad has shape [3, 2]");
  Merge(Vector<int64_t>({0, 1, 2})).Ints("padding_idx", {-1}).ExpectError("one of each");
}

TEST(SumOfSquares, IsOneNumber) {
  OpTest("sum_of_squares").Input("X", Dense({2, 1}, {3, -4})).Expect(Vector({25}));
  OpTest("sum_of_squares").Input("X", Iota({0, 4})).Expect(Vector({0}));
  OpTest("sum_of_squares").Input("X", Random({5003})).Run({"Out"});
}

}  // namespace
}  // namespace lode::test
