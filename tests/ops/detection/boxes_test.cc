#include <cmath>

#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest OneCell(const char* type) {
  return OpTest(type).Input("Input", Iota({1, 1, 1, 1})).Input("Image", Iota({1, 1, 10, 10}));
}

TEST(PriorBox, ListsRatiosAndTheLargerSquareInEitherOrder) {
  const auto priors = OneCell("prior_box")
                          .Floats("min_sizes", {2})
                          .Floats("max_sizes", {8})
                          .Floats("aspect_ratios", {4, 1, 4})
                          .Attr("flip", false);
  priors.Expect(Dense({1, 1, 3, 4}, {.4, .4, .6, .6, .3, .45, .7, .55, .3, .3, .7, .7}));
  OpTest(priors)
      .Attr("min_max_aspect_ratios_order", true)
      .Expect(Dense({1, 1, 3, 4}, {.4, .4, .6, .6, .3, .3, .7, .7, .3, .45, .7, .55}));
}

TEST(PriorBox, StepsAndClips) {
  const auto priors =
      OneCell("prior_box").Floats("min_sizes", {4}).Attr("step_w", 2.0f).Attr("step_h", 18.0f);
  priors.ExpectOutputs({{"Boxes", Dense({1, 1, 1, 4}, {0, .7, .3, 1})},
                        {"Variances", Dense({1, 1, 1, 4}, {.1, .1, .2, .2})}});
  OpTest(priors).Attr("clip", false).Expect(Dense({1, 1, 1, 4}, {-.1, .7, .3, 1.1}));
  OpTest(priors).Floats("max_sizes", {5, 6}).ExpectError("2 max_sizes");
  OpTest(priors).Floats("variances", {1}).ExpectError("must be 4");
}

TEST(DensityPriorBox, RepeatsWithinTheCell) {
  const auto priors =
      OneCell("density_prior_box").Floats("fixed_sizes", {1}).Floats("fixed_ratios", {1});
  OpTest(priors)
      .Ints("densities", {2})
      .Attr("flatten_to_2d", true)
      .Expect(Dense({4, 4}, {.2, .2, .3, .3, .7, .2, .8, .3, .2, .7, .3, .8, .7, .7, .8, .8}));
  OpTest(priors).Ints("densities", {0}).ExpectError("positive");
}

TEST(BoxCoder, DecodesWhatItEncodes) {
  const std::vector<float> box = {1, 0, 5, 2};
  const Tensor code = Dense({1, 1, 4}, {2, 0, std::log(2.0f), 0});
  const auto coder = OpTest("box_coder").Input("PriorBox", Dense({1, 4}, {0, 0, 2, 2}));
  OpTest(coder)
      .Input("TargetBox", Dense({1, 4}, box))
      .Floats("variance", {.5, 1, 1, 1})
      .Expect(code);
  OpTest(coder)
      .Input("TargetBox", code)
      .Input("PriorBoxVar", Dense({1, 4}, {.5, 1, 1, 1}))
      .Attr("code_type", "decode_center_size")
      .Expect(Dense({1, 1, 4}, box));
}

TEST(BoxCoder, MatchesPriorsToRowsOrColumns) {
  const std::vector<float> priors = {0, 0, 2, 2, 1, 1, 4, 4};
  const auto coder = OpTest("box_coder")
                         .Input("PriorBox", Dense({2, 4}, priors))
                         .Input("TargetBox", Dense({2, 1, 4}, std::vector<float>(8)))
                         .Attr("code_type", "decode_center_size")
                         .Attr("box_normalized", false);
  OpTest(coder).Attr("axis", 1).Expect(Dense({2, 1, 4}, priors));
  coder.ExpectError("TargetBox has shape [2, 1, 4]");
}

TEST(YoloBox, DecodesConfidentCells) {
  // Two cells, of which the second has no confidence.
  const auto yolo = OpTest("yolo_box")
                        .Input("X", Dense({1, 6, 1, 2}, {0, 0, 0, 0, 0, 0, 0, 0, 0, -9, 0, 0}))
                        .Input("ImgSize", Dense<int32_t>({1, 2}, {10, 40}))
                        .Ints("anchors", {4, 16})
                        .Attr("class_num", 1)
                        .Attr("downsample_ratio", 8);
  yolo.ExpectOutputs({{"Boxes", Dense({1, 2, 4}, {5, 0, 15, 9, 0, 0, 0, 0})},
                      {"Scores", Dense({1, 2, 1}, {0.25, 0})}});
  OpTest(yolo).Attr("clip_bbox", false).Expect(Dense({1, 2, 4}, {5, -5, 15, 15, 0, 0, 0, 0}));
  OpTest(yolo).Attr("iou_aware", true).ExpectError("X has shape [1, 6, 1, 2]");
}

}  // namespace
}  // namespace lode::test
