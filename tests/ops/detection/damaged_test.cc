// Attributes and sizes that only a damaged file or request holds.
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

constexpr int64_t kVastSize = int64_t{1} << 40;

TEST(DamagedDetection, TooManyImagesAreRefusedEvenIfEmpty) {
  OpTest("multiclass_nms")
      .Input("BBoxes", Dense({kVastSize, 0, 4}, {}))
      .Input("Scores", Dense({kVastSize, 2, 0}, {}))
      .Attr("score_threshold", 0.0F)
      .Attr("nms_top_k", -1)
      .Attr("keep_top_k", -1)
      .ExpectError("1099511627776 images, but may be at most");
}

TEST(DamagedDetection, TooManyRatiosAreRefused) {
  OpTest("prior_box")
      .Input("Input", Iota({1, 1, 1, 1}))
      .Input("Image", Iota({1, 1, 1, 1}))
      .Floats("min_sizes", {1})
      .Floats("aspect_ratios", std::vector<float>(2000, 2))
      .ExpectError("2000 aspect_ratios");
}

TEST(DamagedDetection, RoiAlignSamplesOnlyNearTheImage) {
  const auto align = [](const Tensor& image) {
    return OpTest("roi_align").Input("X", image).Input("ROIs", Dense({1, 4}, {-600, 0, 400, 1}));
  };
  // Of 1000 samples, those at -0.5, 0.5 and 1.5 see the image.
  align(Dense({1, 1, 1, 2}, {1000, 3000})).Expect(Dense({1, 1, 1, 1}, {6}));
  align(Dense({1, 1, 0, kVastSize}, {})).Expect(Dense({1, 1, 1, 1}, {0}));
  align(Iota({1, 1, 1, 2})).Attr("sampling_ratio", 257).ExpectError("at most 256");
}

}  // namespace
}  // namespace lode::test
