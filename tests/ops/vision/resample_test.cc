#include "tests/support/op_test.h"

namespace lode::test {
namespace {

Tensor Row(const std::vector<float>& values) {
  return Dense({1, 1, 1, std::ssize(values)}, values);
}

OpTest PoolRow(const char* type, const std::vector<float>& x, int32_t size,
               SourceLocation where = {}) {
  return OpTest("pool2d", where)
      .Input("X", Row(x))
      .Attr("pooling_type", type)
      .Ints("ksize", {1, size});
}

TEST(Pool2d, Windows) {
  PoolRow("max", {1, 5, 2, kNaN}, 2).Expect(Row({5, 5, kNaN}));
  PoolRow("avg", {1, 5, 2}, 2).Ints("strides", {1, 2}).Expect(Row({3}));
  PoolRow("avg", {1, 5, 2}, 2).Ints("strides", {1, 2}).Attr("ceil_mode", true).Expect(Row({3, 2}));
  PoolRow("max", {1, 5, 2}, 2).Attr("padding_algorithm", "SAME").Expect(Row({5, 5, 2}));
  PoolRow("max", {-3}, 2).Ints("strides", {1, 2}).Expect(Row({-3}));
}

TEST(Pool2d, CountsPaddingUnlessExclusive) {
  PoolRow("avg", {2, 4}, 2).Ints("paddings", {0, 1}).Expect(Row({2, 3, 4}));
  PoolRow("avg", {2, 4}, 2)
      .Ints("paddings", {0, 1})
      .Attr("exclusive", false)
      .Expect(Row({1, 3, 2}));
}

TEST(Pool2d, AdaptiveMaximumHasTheWindowsOfTheMean) {
  PoolRow("avg", {1, 3, 8, 4, 2}, 3).Attr("adaptive", true).Expect(Row({2, 5, 3}));
  PoolRow("max", {1, 3, 8, 4, 2}, 3).Attr("adaptive", true).Expect(Row({3, 8, 4}));
}

TEST(Pool2d, Global) {
  const auto pool = [](const char* type, const Tensor& x) {
    return OpTest("pool2d").Input("X", x).Attr("pooling_type", type).Attr("global_pooling", true);
  };
  pool("avg", Iota({1, 2, 20, 20})).Expect(Dense({1, 2, 1, 1}, {199.5, 599.5}));
  pool("max", Iota({1, 20, 20, 2})).Attr("data_format", "NHWC").Expect(Row({798, 799}));
}

TEST(Pool2d, SizeFromATensor) {
  OpTest("pool2d")
      .Input("X", Row({1, 5, 2}))
      .VariableAttr("ksize", Vector<int64_t>({1, 3}))
      .Expect(Row({5}));
}

TEST(Pool2d, AllPathsAgreeOnWideImages) {
  for (const char* type : {"max", "avg"}) {
    const auto pool = [&] {
      return OpTest("pool2d")
          .Input("X", Random({2, 19, 7, 6}))
          .Attr("pooling_type", type)
          .Ints("ksize", {3, 4});
    };
    pool().Ints("strides", {2, 3}).Ints("paddings", {1, 1}).Attr("ceil_mode", true).Run({"Out"});
    pool().Attr("adaptive", true).Run({"Out"});
    pool().Attr("global_pooling", true).Run({"Out"});
  }
}

// On a GPU, each of these windows is shared among threads.
TEST(Pool2d, AllPathsAgreeOnLargeWindows) {
  for (const char* type : {"max", "avg"}) {
    for (const bool last : {false, true}) {
      const auto pool = [&] {
        return OpTest("pool2d")
            .Input("X", Random(last ? Shape{2, 23, 31, 3} : Shape{2, 3, 23, 31}))
            .Attr("data_format", last ? "NHWC" : "NCHW")
            .Attr("pooling_type", type);
      };
      pool().Ints("ksize", {2, 3}).Attr("adaptive", true).Run({"Out"});
      pool().Ints("ksize", {12, 13}).Ints("strides", {9, 11}).Ints("paddings", {4, 3}).Run({"Out"});
    }
  }
}

TEST(Pool2d, AllPathsAgreeOnChannelsInFours) {
  for (const char* type : {"max", "avg"}) {
    OpTest("pool2d")
        .Input("X", Random({2, 5, 6, 8}))
        .Attr("data_format", "NHWC")
        .Attr("pooling_type", type)
        .Ints("ksize", {3, 2})
        .Ints("strides", {2, 1})
        .Ints("paddings", {1, 0})
        .Run({"Out"});
  }
}

TEST(Pool2d, OverlappingWindowsShareTheirFirstMaximum) {
  OpTest("pool2d_backward")
      .Input("X", Row({1, 5, 5, 2, kNaN}))
      .Input("Out@GRAD", Row({1, 10, 100}))
      .Ints("ksize", {1, 3})
      .Expect(Row({0, 11, 0, 0, 0}));
}

TEST(Pool2d, Errors) {
  PoolRow("max", {1}, 3).ExpectError("does not fit");
  PoolRow("max", {1}, -1).ExpectError("'ksize' holds -1");
  PoolRow("lp", {1}, 1).ExpectError("pooling_type");
}

OpTest ResizeRow(const char* type, const std::vector<float>& x, SourceLocation where = {}) {
  return OpTest(type, where).Input("X", Row(x)).Attr("align_corners", false);
}

TEST(NearestInterp, OnlyVersion2StepsByTheScale) {
  ResizeRow("nearest_interp_v2", {0, 1, 2}).Floats("scale", {1, 1.6F}).Expect(Row({0, 0, 1, 1}));
  ResizeRow("nearest_interp", {0, 1, 2}).Attr("scale", 1.6F).Expect(Row({0, 0, 1, 2}));
}

TEST(NearestInterp, SourcesOfTheSize) {
  const auto resize = [] {
    return ResizeRow("nearest_interp_v2", {1, 2}).Attr("out_h", 1).Attr("out_w", 3);
  };
  const Tensor doubled = Row({1, 1, 2, 2});
  resize().Expect(Row({1, 1, 2}));
  resize().Attr("align_corners", true).Expect(Row({1, 2, 2}));
  resize().Input("Scale", Vector({1, 2})).Expect(doubled);
  resize().Input("OutSize", Vector<int32_t>({1, 4})).Expect(doubled);
  resize()
      .Floats("scale", {9, 9})
      .Input("SizeTensor", Vector<int32_t>({1}))
      .Input("SizeTensor", Vector<int64_t>({4}))
      .Expect(doubled);
}

TEST(BilinearInterp, Alignments) {
  for (const char* type : {"bilinear_interp", "bilinear_interp_v2"}) {
    const auto resize = [&] { return ResizeRow(type, {0, 12}).Attr("out_h", 1).Attr("out_w", 4); };
    resize().Attr("align_mode", 0).Expect(Row({0, 3, 9, 12}));
    resize().Attr("align_mode", 1).Expect(Row({0, 6, 12, 12}));
    resize().Attr("align_corners", true).Expect(Row({0, 4, 8, 12}));
  }
}

TEST(BilinearInterp, ChannelsLast) {
  OpTest("bilinear_interp_v2")
      .Input("X", Dense({1, 2, 1, 2}, {0, 10, 2, 30}))
      .Attr("data_layout", "NHWC")
      .Floats("scale", {1.5, 1})
      .Expect(Dense({1, 3, 1, 2}, {0, 10, 1, 20, 2, 30}));
}

TEST(Resize, AllPathsAgreeOnChannelsInFours) {
  for (const char* type : {"nearest_interp_v2", "bilinear_interp_v2"}) {
    OpTest(type)
        .Input("X", Random({2, 3, 5, 8}))
        .Attr("data_layout", "NHWC")
        .Attr("out_h", 7)
        .Attr("out_w", 4)
        .Run({"Out"});
  }
}

TEST(Resize, AllPathsAgreeWhenOneAxisGrowsAndTheOtherShrinks) {
  for (const char* type : {"nearest_interp_v2", "bilinear_interp_v2", "bicubic_interp_v2"}) {
    for (const bool last : {false, true}) {
      OpTest(type)
          .Input("X", Random(last ? Shape{2, 4, 17, 3} : Shape{2, 3, 4, 17}))
          .Attr("data_layout", last ? "NHWC" : "NCHW")
          .Attr("align_corners", last)
          .Attr("align_mode", 0)
          .Attr("out_h", 13)
          .Attr("out_w", 3)
          .Run({"Out"});
    }
  }
}

TEST(NearestInterp, Errors) {
  const auto resize = [] { return ResizeRow("nearest_interp_v2", {1, 2}); };
  resize().ExpectError("give a positive scale or size");
  resize().Floats("scale", {1, kInf}).ExpectError("width would be");
  resize().Floats("scale", {2}).ExpectError("'scale' has 1 entries");
  resize().Input("OutSize", Vector<int32_t>({1, -4})).ExpectError("width would be -4");
  resize().Input("OutSize", Vector<int32_t>({1})).ExpectError("OutSize");
  resize().Attr("interp_method", "bicubic").ExpectError("interp_method");
}

TEST(PixelShuffle, Values) {
  const auto shuffle = [](const Shape& shape) {
    return OpTest("pixel_shuffle").Input("X", Iota(shape)).Attr("upscale_factor", 2);
  };
  shuffle({1, 4, 1, 2}).Expect(Dense({1, 1, 2, 4}, {0, 2, 1, 3, 4, 6, 5, 7}));
  shuffle({1, 1, 1, 8})
      .Attr("data_format", "NHWC")
      .Expect(Dense({1, 2, 2, 2}, {0, 4, 1, 5, 2, 6, 3, 7}));
  shuffle({1, 6, 1, 1}).ExpectError("must divide the channels");
}

}  // namespace
}  // namespace lode::test
