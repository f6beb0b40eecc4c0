// Runs `lode check` on the results that were recorded from Paddle.
#include <algorithm>
#include <filesystem>

#include "tests/tools/process.h"

namespace lode::test {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> SortedEntries(const fs::path& folder) {
  std::vector<fs::path> entries(fs::directory_iterator(folder), {});
  std::sort(entries.begin(), entries.end());
  return entries;
}

struct Path {
  const char* name;
  Arguments flags;
  bool on_gpu = false;

  friend std::ostream& operator<<(std::ostream& out, const Path& path) { return out << path.name; }
};

class RecordedCases : public testing::TestWithParam<Path> {
 protected:
  void SetUp() override {
    const std::optional<fs::path> shared = SharedFolder();
    if (!shared || (GetParam().on_gpu && !HasGpu())) GTEST_SKIP();
    shared_ = *shared;
  }

  void Check(const fs::path& model, const fs::path& cases) {
    Arguments command = {"check", model, "--input", cases};
    command.insert(command.end(), GetParam().flags.begin(), GetParam().flags.end());
    EXPECT_TRUE(Ended(Lode(command), 0, " passed")) << cases;
    ++checked_;
  }

  void CheckOp(const fs::path& op) {
    for (const fs::path& cases : SortedEntries(op)) {
      if (cases.extension() == ".jsonl" && cases != passed_over_)
        Check(fs::path(cases).replace_extension(".pdmodel"), cases);
    }
  }

  void CheckModel(const fs::path& model) {
    if (!fs::exists(model / "weights.tsv")) return Check(model, model / "cases.jsonl");
    const TempFolder filled;
    ASSERT_TRUE(Ended(
        Process({"/usr/bin/python3", shared_ / "fill-weights", model, filled.path()}).Finish(), 0));
    Check(filled.path(), model / "cases.jsonl");
  }

  fs::path shared_;
  fs::path passed_over_;
  int checked_ = 0;
};

INSTANTIATE_TEST_SUITE_P(, RecordedCases,
                         testing::Values(Path{"Optimised", {}},
                                         Path{"Reference", {"--no-optimize"}},
                                         Path{"Gpu", {"--place", "gpu"}, /*on_gpu=*/true}),
                         testing::PrintToStringParamName());

TEST_P(RecordedCases, OfOps) {
  for (const fs::path& op : SortedEntries(shared_ / "ops")) {
    if (fs::is_directory(op)) CheckOp(op);
  }
  EXPECT_GT(checked_, 0);
}

// An emulated GPU runs its threads one by one, which takes too long for the large image models.
bool IsSmall(const fs::path& model) {
  const std::string name = model.filename();
  return !name.starts_with("ocr-") && name != "slanet-while" && name != "blazeface";
}

TEST_P(RecordedCases, OfModels) {
  for (const fs::path& model : SortedEntries(shared_ / "models")) {
    if (!fs::is_directory(model) || !fs::exists(model / "cases.jsonl")) continue;
    if (GetParam().on_gpu && !IsSmall(model)) continue;
    CheckModel(model);
  }
  EXPECT_GT(checked_, 0);
}

TEST_P(RecordedCases, OfDecodersAndRaggedProposals) {
  for (const char* name : {"dynamic-rnn", "beam-search", "faster-rcnn"})
    CheckModel(shared_ / "published" / name);
}

TEST_P(RecordedCases, OfMoreOps) {
  // Its NumPy reference gives float32 for int64 instances, whose dtype Paddle's kernel keeps.
  passed_over_ = shared_ / "more-ops" / "filter_by_instag" / "1.jsonl";
  for (const fs::path& op : SortedEntries(shared_ / "more-ops")) {
    if (fs::is_directory(op)) CheckOp(op);
  }
  EXPECT_GT(checked_, 0);
}

TEST_P(RecordedCases, OfQuantisedModels) {
  if (GetParam().on_gpu) GTEST_SKIP();
  for (const char* name : {"ocr-v3-det-slim", "ocr-v3-rec-slim", "resnet50-int8"})
    CheckModel(shared_ / "published" / name);
}

}  // namespace
}  // namespace lode::test
