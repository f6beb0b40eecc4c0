#include <random>

#include "tests/ops/vision/network.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Convolve(const char* type, const Tensor& input, const Tensor& filter,
                SourceLocation where = {}) {
  return OpTest(type, where).Input("Input", input).Weight("Filter", filter);
}

Tensor Ones(const Shape& shape) { return Dense(shape, std::vector<float>(shape.numel(), 1)); }

TEST(Conv2d, Values) {
  const Tensor image = Iota({1, 1, 3, 3});
  const Tensor corners = Dense({1, 1, 2, 2}, {1, 0, 0, 10});
  Convolve("conv2d", image, corners).Expect(Dense({1, 1, 2, 2}, {40, 51, 73, 84}));
  Convolve("conv2d", image, corners)
      .Ints("dilations", {2, 2})
      .Weight("Bias", Vector({0.5}))
      .Expect(Dense({1, 1, 1, 1}, {80.5}));
  Convolve("conv2d", image, corners)
      .Ints("strides", {2, 2})
      .Ints("paddings", {1, 0, 0, 1})
      .Expect(Dense({1, 1, 2, 2}, {10, 0, 73, 5}));
}

TEST(Conv2d, SamePaddingResetsDilation) {
  Convolve("conv2d", Iota({1, 1, 1, 3}), Ones({1, 1, 1, 2}))
      .Attr("padding_algorithm", "SAME")
      .Ints("dilations", {2, 2})
      .Expect(Dense({1, 1, 1, 3}, {1, 3, 2}));
}

TEST(Conv2d, GroupsAndChannelsLast) {
  Convolve("depthwise_conv2d", Iota({1, 1, 2, 2}), Dense({4, 1, 1, 1}, {1, 2, 3, 4}))
      .Attr("groups", 2)
      .Attr("data_format", "NHWC")
      .Expect(Dense({1, 1, 2, 4}, {0, 0, 3, 4, 2, 4, 9, 12}));
}

TEST(Conv2d, EmptyBatchAndLoD) {
  Convolve("conv2d", Iota({0, 1, 3, 3}), Ones({2, 1, 2, 2})).Expect(Iota({0, 2, 2, 2}));
  Convolve("conv2d", WithLoD(Iota({2, 1, 1, 1}), {{0, 2}}), Ones({1, 1, 1, 1}))
      .Expect(WithLoD(Iota({2, 1, 1, 1}), {{0, 2}}));
}

TEST(Conv2d, Errors) {
  const auto conv = [] { return Convolve("conv2d", Iota({1, 2, 3, 3}), Ones({2, 2, 2, 2})); };
  Convolve("conv2d", Iota({1, 3, 3, 3}), Ones({2, 2, 2, 2})).ExpectError("the filter takes 2");
  Convolve("conv2d", Iota({1, 2, 1, 3}), Ones({2, 2, 2, 2})).ExpectError("does not fit");
  Convolve("conv2d", Iota({1, 2, 0, 3}), Ones({2, 2, 2, 2})).ExpectError("at least 1");
  Convolve("conv2d", Iota({2, 3, 3}), Ones({2, 2, 2, 2})).ExpectError("rank 4");
  conv().Ints("strides", {0, 1}).ExpectError("'strides' holds 0");
  conv().Ints("paddings", {1, 1, 1}).ExpectError("'paddings' has 3 entries");
  conv().Ints("paddings", {-1, 1}).ExpectError("'paddings' holds -1");
  conv().Attr("groups", 0).ExpectError("'groups' is 0");
  conv().Weight("Bias", Vector({1})).ExpectError("Bias");
}

TEST(Conv2dTranspose, Values) {
  const auto spread = [] {
    return Convolve("conv2d_transpose", Dense({1, 1, 1, 2}, {1, 10}),
                    Dense({1, 1, 1, 3}, {1, 2, 3}))
        .Ints("strides", {1, 2});
  };
  spread().Expect(Dense({1, 1, 1, 5}, {1, 2, 13, 20, 30}));
  spread().Ints("paddings", {0, 1}).Expect(Dense({1, 1, 1, 3}, {2, 13, 20}));
  spread()
      .Ints("output_padding", {0, 1})
      .Weight("Bias", Vector({100}))
      .Expect(Dense({1, 1, 1, 6}, {101, 102, 113, 120, 130, 100}));
  const Tensor sized = Dense({1, 1, 1, 6}, {1, 2, 13, 20, 30, 0});
  spread().Ints("output_size", {1, 6}).Expect(sized);
  spread().VariableAttr("output_size", Vector<int32_t>({1, 6})).Expect(sized);
  spread().Ints("output_size", {1, 7}).ExpectError("'output_size' holds 7");
  spread().Ints("output_padding", {0, 2}).ExpectError("'output_padding' holds 2");
  spread().Ints("paddings", {0, 3}).ExpectError("leaves nothing");
}

// The sizes reach each method of the tuned and the CUDA kernels.
TEST(Conv2d, AllPathsAgreeOnRandomFilters) {
  std::mt19937 random(1);
  const auto pick = [&](std::vector<int32_t> choices) {
    return choices[random() % choices.size()];
  };
  for (int trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    const bool transposed = trial % 3 == 0;
    const bool last = trial % 2 == 0;
    const int32_t groups = pick({1, 1, 2, 5});
    const int64_t inputs = groups == 1 ? pick({3, 20, 65}) : pick({1, 1, 9});
    const int64_t outputs = groups == 1 ? pick({1, 12, 35}) : pick({1, 1, 8});
    const int32_t size = pick({1, 2, 3});
    const int32_t stride = pick({1, size});
    const int32_t padding = pick({0, size / 2});
    const int64_t channels = inputs * groups;
    Convolve(transposed ? "conv2d_transpose" : "conv2d",
             Random(last ? Shape{2, 5, 6, channels} : Shape{2, channels, 5, 6}, trial),
             Random(transposed ? Shape{channels, outputs, size, size}
                               : Shape{outputs * groups, inputs, size, size},
                    trial + 1, -0.1F, 0.1F))
        .Weight("Bias", Random({outputs * groups}))
        .Attr("groups", groups)
        .Attr("data_format", last ? "NHWC" : "NCHW")
        .Ints("strides", {stride, stride})
        .Ints("paddings", {padding, padding})
        .Ints("dilations", {pick({1, 1, 2}), 1})
        .Run({"Output"});
  }
}

// Each phase of a transposed convolution's strides meets its own taps, or none.
TEST(Conv2dTranspose, AllPathsAgreeOnEveryPhase) {
  const auto check = [](int64_t inputs, int64_t outputs, int32_t groups) {
    for (const int32_t stride : {1, 2, 3, 4, 9}) {
      for (const int32_t dilation : {1, 2, 3}) {
        SCOPED_TRACE(Cat(inputs, " inputs, stride ", stride, ", dilation ", dilation));
        Network net;
        const Var y = ops::Conv2dTranspose(net.Image({2, inputs * groups, 3, 4}),
                                           net.Weights({inputs * groups, outputs, 5, 2}),
                                           {.strides = {stride, stride},
                                            .paddings = {2, 1},
                                            .dilations = {dilation, dilation},
                                            .groups = groups});
        net.ExpectSameResults({ops::Relu(y + net.Image({2, outputs * groups, 1, 1}))});
      }
    }
  };
  check(1, 1, 4);
  check(3, 4, 2);
  check(9, 8, 2);
}

TEST(Conv2dTranspose, AllPathsAgreeWhereWindowsTileTheOutput) {
  for (const int64_t outputs : {1, 8}) {
    Network net;
    const Var y = ops::Conv2dTranspose(net.Image({2, 5, 3, 4}), net.Weights({5, outputs, 2, 3}),
                                       {.strides = {2, 3}});
    net.ExpectSameResults({ops::Sigmoid(net.Norm(y, outputs) + net.Image({2, outputs, 6, 12}))});
  }
}

// Every width of a CUDA tile, with its depth whole and in parts, and rows of direct threads that
// end in a short span. Channels come in fours and not.
TEST(Conv2d, AllPathsAgreeAtTheEdgesOfTiles) {
  const auto check = [](const Shape& input, int64_t outputs, int64_t groups, int64_t stride) {
    SCOPED_TRACE(Cat(input, " to ", outputs, " channels in ", groups, " groups"));
    Network net;
    const Var y = net.Conv(net.Image(input), input[1], outputs, 3,
                           {.strides = {1, stride}, .paddings = {1, 1}, .groups = groups});
    const Var residual = net.Image({input[0], outputs, input[2], (input[3] - 1) / stride + 1});
    net.ExpectSameResults({ops::HardSwish(net.Norm(y, outputs) + residual)});
  };
  for (const int64_t outputs : {1, 8, 13, 24, 31, 64, 68, 125}) {
    check({2, 16, 5, 13}, outputs, 1, 1);
    check({1, 2 * 17, 4, 7}, 2 * outputs, 2, 2);
  }
  check({3, 8, 75, 76}, 8, 1, 1);
  check({1, 70 * 9, 10, 13}, 70 * 9, 70, 1);
  for (const int64_t stride : {1, 2}) {
    check({2, 12, 9, 21}, 12, 12, stride);
    check({2, 5, 9, 21}, 10, 5, stride);
    check({2, 3, 9, 21}, 16, 1, stride);
  }
}

// Its positions are beyond the 32-bit arithmetic of the fast CUDA kernels.
TEST(Conv2d, TakesHugeStridesAndPadding) {
  constexpr int32_t kHuge = 1 << 30;
  Convolve("conv2d", Iota({1, 1, 1, 2}), Dense({1, 1, 1, 2}, {1, 10}))
      .Ints("strides", {1, kHuge})
      .Ints("paddings", {0, kHuge})
      .Expect(Dense({1, 1, 1, 3}, {0, 10, 0}));
}

// The filter's gradient is summed over blocks and shares of the pixels, and pieces of the filter.
TEST(Conv2d, GradientsOfManyPixelsAndLargeFilters) {
  const auto check = [](const Shape& input, const Shape& filter, int32_t stride, int32_t padding) {
    SCOPED_TRACE(Cat(input, " with ", filter));
    Network net(/*training=*/true);
    const Var y = ops::Conv2d(net.Weights(input), net.Weights(filter),
                              {.strides = {stride, stride},
                               .paddings = {padding, padding},
                               .groups = input[1] / filter[1]});
    net.ExpectSameResults(net.GradientsOf({ops::Square(y)}), {1e-3, 1e-4});
  };
  check({3, 1, 28, 28}, {8, 1, 5, 5}, 1, 0);
  check({3, 16, 21, 19}, {17, 16, 3, 3}, 1, 1);
  check({2, 19, 25, 25}, {19, 1, 3, 3}, 1, 1);
  check({2, 19, 49, 49}, {19, 1, 5, 5}, 2, 2);
  check({2, 24, 25, 25}, {6, 12, 3, 3}, 1, 3);
  check({2, 5, 49, 48}, {7, 5, 1, 1}, 2, 0);
  check({1, 180, 3, 3}, {170, 180, 3, 3}, 1, 1);
}

// On a GPU these take the direct kernels with one lane and with four, and then patches of each
// kind.
TEST(Conv2d, GradientsOfGroupsOfEveryWidth) {
  for (const auto& [inputs, outputs] : {std::pair(1, 1), {1, 2}, {3, 2}, {4, 5}, {5, 4}}) {
    for (const int32_t groups : {3, 4}) {
      for (const char* type : {"conv2d", "conv2d_transpose"}) {
        SCOPED_TRACE(Cat(groups, " groups of ", inputs, " by ", outputs));
        const Shape filter = type == std::string("conv2d") ? Shape{groups * outputs, inputs, 3, 2}
                                                           : Shape{groups * inputs, outputs, 3, 2};
        Convolve(type, Random({2, groups * inputs, 7, 6}), Random(filter, 1, -0.3F, 0.3F))
            .Attr("groups", groups)
            .Ints("strides", {2, 3})
            .Ints("dilations", {groups - 2, 2})
            .Ints("paddings", {2, 0, 1, 3})
            .Run({"Output"});
      }
    }
  }
}

// A GPU has room for the patches of two of these images at once.
TEST(Conv2d, GradientsOfABatchWithLargePatches) {
  for (const std::string type : {"conv2d_backward", "conv2d_transpose_backward"}) {
    Tensor input = Random({3, 4, 65, 65}, 1, -0.01F, 0.01F);
    Tensor gradient = Random({3, 5, 48, 48}, 2, -0.1F, 0.1F);
    if (type != "conv2d_backward") std::swap(input, gradient);
    Convolve(type.c_str(), input, Random({5, 4, 18, 18}, 3, -0.1F, 0.1F))
        .Input("Output@GRAD", gradient)
        .Run({"Input@GRAD", "Filter@GRAD"});
  }
}

TEST(Conv2d, TakesAFedFilter) {
  OpTest("conv2d")
      .Input("Input", Iota({1, 1, 1, 3}))
      .Input("Filter", Ones({1, 1, 1, 2}))
      .Expect(Dense({1, 1, 1, 2}, {1, 3}));
}

}  // namespace
}  // namespace lode::test
