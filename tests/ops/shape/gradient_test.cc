// OpTest holds every case to finite differences. These are the cases that matter only to gradients:
// elements that are read many times or never, and writes that hide each other.
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest OnRandom(const char* type, const Shape& shape, const char* slot = "X",
                SourceLocation where = {}) {
  return OpTest(type, where).Input(slot, Random(shape));
}

Tensor Positions(const Shape& shape, const std::vector<int64_t>& values) {
  return Must(Tensor::FromValues<int64_t>(shape, values));
}

TEST(ShapeGradients, SumOverShortAndLongRepeats) {
  for (const Shape& shape : {Shape{}, Shape{1, 19}, Shape{2, 1, 1}, Shape{35, 1}}) {
    OnRandom("expand_v2", shape).Ints("shape", {2, 35, 19}).Run({"Out"});
  }
  OnRandom("expand_v2", {1, 2}).Ints("shape", {0, 2}).Run({"Out"});
  OnRandom("tile", {2, 3}).Ints("repeat_times", {2, 3, 7}).Run({"Out"});
  OnRandom("meshgrid", {3}).Input("X", Random({40})).Run({"Out", "Out"});
  OnRandom("broadcast_tensors", {3, 1}).Input("X", Random({1, 4})).Run({"Out", "Out"});
  OnRandom("repeat_interleave", {3, 2})
      .Input("RepeatsTensor", Positions({3}, {2, 0, 40}))
      .Run({"Out"});
}

TEST(ShapeGradients, FoldMarginsBack) {
  for (const char* mode : {"constant", "reflect", "replicate", "circular"}) {
    OnRandom("pad3d", {1, 2, 2, 3, 3})
        .Ints("paddings", {2, 1, 1, 2, 1, 1})
        .Attr("mode", mode)
        .Run({"Out"});
  }
  OnRandom("pad3d", {1, 1, 1, 2, 2})
      .Ints("paddings", {5, 7, 0, 3, 2, 0})
      .Attr("mode", "circular")
      .Run({"Out"});
  OnRandom("pad", {3, 4}).Ints("paddings", {-1, 2, 1, -2}).Run({"Out"});
}

TEST(ShapeGradients, OfOverlappingWindows) {
  for (const int32_t padding : {0, 1}) {
    OnRandom("unfold", {1, 2, 4, 5})
        .Ints("kernel_sizes", {2, 3})
        .Ints("dilations", {2, 1})
        .Ints("paddings", {padding, 0, padding, padding})
        .Run({"Y"});
  }
}

TEST(ShapeGradients, OfBoxesWithNegativeSteps) {
  OnRandom("strided_slice", {4, 5}, "Input")
      .Ints("axes", {0, 1})
      .Ints("starts", {3, 1})
      .Ints("ends", {0, 5})
      .Ints("strides", {-2, 3})
      .Run({"Out"});
  OnRandom("set_value", {4, 5}, "Input")
      .Input("ValueTensor", Random({5}, 2))
      .Ints("axes", {0})
      .Ints("starts", {3})
      .Ints("ends", {0})
      .Ints("steps", {-2})
      .Run({"Out"});
}

TEST(ShapeGradients, OfRepeatedIndices) {
  const Tensor rows = Positions({4}, {2, 0, 2, -1});
  OnRandom("gather", {3, 19}).Input("Index", rows).Run({"Out"});
  OnRandom("gather_nd", {3, 2}).Input("Index", Positions({3, 1}, {1, 1, 0})).Run({"Out"});
  for (const bool choice : {false, true}) {
    OnRandom("scatter", {4, 2})
        .Input("Ids", rows)
        .Input("Updates", Random({5, 2}, 2))
        .Attr("overwrite", choice)
        .Run({"Out"});
    OnRandom("index_put", {3, 2}, "x")
        .Input("indices", rows)
        .Input("value", Random({4, 1}, 2))
        .Attr("accumulate", choice)
        .Run({"out"});
  }
  const Tensor columns = Positions({2, 3}, {1, 1, 1, 0, 2, 0});
  OnRandom("take_along_axis", {2, 3}, "Input")
      .Input("Index", columns)
      .Attr("Axis", 1)
      .Run({"Result"});
  for (const char* rule : {"assign", "add", "mul", "amin", "amax"}) {
    OnRandom("put_along_axis", {2, 3}, "Input")
        .Input("Index", columns)
        .Input("Value", Dense({2, 3}, {0.5, 0, -2, 3, 0.25, -3}))
        .Attr("Axis", 1)
        .Attr("Reduce", rule)
        .Run({"Result"});
  }
}

TEST(ShapeGradients, OfNumbersThatMakeATensor) {
  OpTest("linspace")
      .Input("Start", Vector({1}))
      .Input("Stop", Vector({4}))
      .Input("Num", Positions({1}, {5}))
      .Run({"Out"});
  OpTest("range")
      .Input("Start", Vector({1}))
      .Input("End", Vector({4.5}))
      .Input("Step", Vector({1}))
      .Run({"Out"});
  OnRandom("fill_constant", {1}, "ValueTensor").Ints("shape", {2, 3}).Run({"Out"});
  OnRandom("unique", {2, 3}).Attr("is_sorted", true).Run({"Out"});
}

TEST(ShapeGradients, RefuseAGradientOfAnotherShape) {
  const auto expand = [] {
    return OnRandom("expand_v2_backward", {}).Input("Out@GRAD", Random({3}));
  };
  expand().Ints("shape", {4}).ExpectError("Out@GRAD");
  expand().Ints("shape", {3}).Input("Shape", Positions({0}, {})).ExpectError("Out@GRAD");
  expand().Ints("shape", {3}).Input("Shape", Positions({1}, {INT64_MIN})).ExpectError("every size");
  OnRandom("masked_select_backward", {2})
      .Input("Mask", Converted(Vector({1, 1}), DType::kBool))
      .Input("Y@GRAD", Random({1}))
      .ExpectError("Y@GRAD");
  OnRandom("gather_backward", {2})
      .Input("Index", Positions({1}, {2}))
      .Input("Out@GRAD", Random({1}))
      .ExpectError("outside an axis");
}

}  // namespace
}  // namespace lode::test
