#include <algorithm>
#include <numeric>

#include "tests/support/op_test.h"

namespace lode::test {
namespace {

// The first two overlap by a half, and the third is apart.
const std::vector<float> kThreeBoxes = {0, 0, 2, 2, 0, 0, 2, 1, 5, 5, 6, 6};

OpTest Suppressing(const char* type, const Tensor& boxes, const Tensor& scores) {
  return OpTest(type)
      .Input("BBoxes", boxes)
      .Input("Scores", scores)
      .Attr("score_threshold", 0.1f)
      .Attr("nms_top_k", -1)
      .Attr("keep_top_k", -1)
      .Attr("background_label", -1);
}

OpTest TwoClasses(const char* type) {
  return Suppressing(type, Dense({1, 3, 4}, kThreeBoxes),
                     Dense({1, 2, 3}, {.5, .6, .3, .9, kNaN, 0}));
}

Tensor Found(const std::vector<int32_t>& boxes) {
  return Dense<int32_t>({std::ssize(boxes), 1}, boxes);
}

TEST(MulticlassNms, ListsByLabelAndThenByScore) {
  TwoClasses("multiclass_nms")
      .Expect(Ragged({{0, 3}}, {3, 6}, {0, .6, 0, 0, 2, 1, 0, .3, 5, 5, 6, 6, 1, .9, 0, 0, 2, 2}));
}

TEST(MulticlassNms, ObeysEachLimit) {
  const auto expect = [](const char* attr, const Attribute& value,
                         const std::vector<int32_t>& boxes) {
    TwoClasses("multiclass_nms3").Attr(attr, value).ExpectOutputs({{"Index", Found(boxes)}});
  };
  expect("nms_threshold", 0.5f, {1, 0, 2, 0});
  expect("nms_top_k", 1, {1, 0});
  expect("keep_top_k", 1, {0});
  expect("keep_top_k", 0, {});
  expect("background_label", 1, {1, 2});
  expect("score_threshold", 0.3f, {1, 0});
  TwoClasses("multiclass_nms3")
      .Attr("nms_threshold", 0.6f)
      .Attr("nms_eta", 0.5f)
      .ExpectOutputs({{"Index", Found({1, 2, 0})}});
  TwoClasses("multiclass_nms3")
      .Attr("nms_threshold", 0.6f)
      .Attr("normalized", false)
      .ExpectOutputs({{"Index", Found({1, 2, 0})}});
}

TEST(MulticlassNms, TheBestFewAreThoseOfTheWholeList) {
  Tensor boxes = Random({1, 60, 4}, 1, 0, 1);
  for (int i = 0; i < 60 * 4; i += 4) {
    for (const int far : {i + 2, i + 3}) boxes.mutable_values<float>()[far] += 1;
  }
  const Tensor tied_scores = Converted(RandomIds({1, 9, 60}, 12), DType::kFloat32);
  OpTest test = Suppressing("multiclass_nms3", boxes, tied_scores).Attr("nms_threshold", 0.4F);
  const Tensor all = test.Run({"Out"})[0];
  std::vector<int64_t> rows(all.shape()[0]);
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, std::greater(),
                           [&](int64_t row) { return all.values<float>()[6 * row + 1]; });
  for (const int limit : {1, 7, 30}) {
    std::vector<int64_t> best(rows.begin(), rows.begin() + limit);
    std::ranges::sort(best);
    std::vector<float> expected;
    for (const int64_t row : best)
      std::copy_n(&all.values<float>()[6 * row], 6, std::back_inserter(expected));
    test.Attr("keep_top_k", limit).Expect(Dense({limit, 6}, expected));
  }
}

TEST(MulticlassNms, GivesEmptySequencesWhenNothingIsFound) {
  const Tensor boxes = Iota({2, 1, 4});
  Suppressing("multiclass_nms", boxes, Dense({2, 1, 1}, {0, 0}))
      .Expect(Ragged({{0, 0, 0}}, {0, 6}, {}));
  Suppressing("multiclass_nms3", boxes, Dense({2, 1, 1}, {0, 1}))
      .ExpectOutputs({{"Index", Found({1})}, {"NmsRoisNum", Vector<int32_t>({0, 1})}});
}

TEST(MulticlassNms, TakesBoxesForEachClass) {
  const Tensor boxes = Dense({3, 1, 4}, kThreeBoxes);
  const Tensor scores = Dense({3, 1}, {.5, .6, .7});
  Suppressing("multiclass_nms2", WithLoD(boxes, {{0, 1, 1, 3}}), scores)
      .ExpectOutputs({{"Index", WithLoD(Found({0, 1, 2}), {{0, 1, 1, 3}})}});
  const OpTest counted = Suppressing("multiclass_nms3", boxes, scores);
  OpTest(counted)
      .Input("RoisNum", Vector<int32_t>({2, 1}))
      .ExpectOutputs({{"Index", Found({1, 2})}});
  OpTest(counted).Input("RoisNum", Vector<int32_t>({2, 2})).ExpectError("adds up to 4");
  Suppressing("multiclass_nms", Iota({1, 2, 4}), Iota({1, 1, 3})).ExpectError("BBoxes has shape");
}

TEST(MatrixNms, LowersOverlappedScores) {
  const auto matrix = TwoClasses("matrix_nms").Attr("background_label", 1);
  matrix.Expect(Dense({3, 6}, {0, .6, 0, 0, 2, 1, 0, .3, 5, 5, 6, 6, 0, .25, 0, 0, 2, 2}));
  OpTest(matrix)
      .Attr("use_gaussian", true)
      .Attr("post_threshold", 0.301f)
      .ExpectOutputs({{"Index", Found({1, 0})}, {"RoisNum", Vector<int32_t>({2})}});
}

TEST(Nms, KeepsEarlierBoxes) {
  OpTest("nms")
      .Input("Boxes", Dense({3, 4}, kThreeBoxes))
      .Attr("iou_threshold", 0.4f)
      .Expect(Vector<int64_t>({0, 2}));
}

}  // namespace
}  // namespace lode::test
