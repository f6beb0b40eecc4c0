#include <algorithm>
#include <filesystem>

#include "tests/tools/process.h"

namespace lode::test {
namespace {

std::string Example(const char* name) {
  return std::filesystem::path(LODE_CLI).replace_filename(name);
}

TEST(Examples, TheSavedClassifierGivesWhatTheBuiltOneGave) {
  const TempFolder folder;
  const Outcome built = Process({Example("ragged_classifier"), folder / "m"}).Finish();
  ASSERT_TRUE(Ended(built, 0, "gave float32 [2, 3]: 0."));
  const Outcome saved = Lode({"run", folder / "m", "--feed", "words=[[3, 1, 4], [1, 5]]"});
  ASSERT_EQ(saved.lines().size(), 3u) << saved.err;
  std::string values = saved.lines()[1].substr(1) + saved.lines()[2].substr(1);
  std::erase_if(values, [](char each) { return each == '[' || each == ']' || each == ','; });
  EXPECT_TRUE(Ended(built, 0, ":" + values + "\n"));
  EXPECT_TRUE(Ended(Lode({"inspect", folder / "m"}), 0, "guarded cpu"));
}

TEST(Examples, TheTrainedClassifierUnderstandsNegation) {
  const TempFolder folder;
  ASSERT_TRUE(
      Ended(Process({Example("train_classifier"), folder.path()}).Finish(), 0, "softmax_0.tmp_0"));
  ASSERT_TRUE(
      Ended(Lode({"train", folder / "initial", "--input", folder / "train.jsonl", "--epochs", "4",
                  "--export", folder / "m", "--export-fetch", "softmax_0.tmp_0"}),
            0, "exported"));
  const std::string cases = R"({"feeds": {"words": [[40, 2], [40, 0, 2, 17], [0, 7]]}, )"
                            R"("expect": [[[0, 1], [1, 0], [0, 1]]], "atol": 0.1})";
  EXPECT_TRUE(Ended(Lode({"check", folder / "m", "--input", "-"}, cases), 0));
}

TEST(Examples, ChineseComesOutAsWords) {
  const std::optional<std::filesystem::path> shared = SharedFolder();
  if (!shared) GTEST_SKIP();
  Process segment({Example("segment_chinese"), *shared / "models/lac-seg", "今天的天气非常好", "",
                   "今天的天氣非常好"});
  EXPECT_EQ(segment.Finish().out, "今天 的 天气 非常好\n\n今天 的 天氣 非常好\n");
}

}  // namespace
}  // namespace lode::test
