// How requests may be laid out, which files they may read, and the folder of their results.
#include <filesystem>

#include "tests/tools/cli_test.h"

namespace lode::test {
namespace {

class CliRequests : public CliTest {
 protected:
  // Each result's number, or "!" for an error, such as "1 ! 2".
  static std::string Brief(const Outcome& outcome) {
    std::string brief;
    for (const std::string& line : outcome.lines()) {
      const size_t data = line.find("\"data\": [");
      brief += brief.empty() ? "" : " ";
      brief += line.starts_with("{\"error\"") ? "!" : Cat(std::stoi(line.substr(data + 9)));
    }
    return brief;
  }

  std::string Answers(const std::string& text, const char* limit = "1MB") {
    return Brief(
        Lode({"run", model_, "--input", "-", "--json", "--max-request-size", limit}, text));
  }

  static std::string Line(int x) { return Cat(R"({"feeds": {"x": [)", x, "]}}"); }
  static std::string Pretty(int x) {
    return Cat("{\n  \"name\": \"}\\\"{\",\n  \"feeds\": {\n    \"x\": [\n      ", x,
               "\n    ]\n  }\n}");
  }
  static std::string Reading(const std::string& file) {
    return Cat(R"({"feeds": {"x": {"file": ")", file, "\"}}}\n");
  }
  std::string Array(const std::string& name, char value) {
    std::filesystem::create_directories((folder_ / name).parent_path());
    return File(name, NpyStart("{'descr': '|u1', 'shape': (1,)}") + value);
  }

  Outcome RunIn(const std::string& folder, const Arguments& flags, const std::string& input = "") {
    Arguments command = {"env", "-C", folder_ / folder, LODE_CLI, "run", model_, "--json"};
    command.insert(command.end(), flags.begin(), flags.end());
    Process process(command);
    process.Send(input);
    return process.Finish();
  }

  const std::string model_ = EchoModel(DType::kInt32, {-1});
};

TEST_F(CliRequests, MaySpanLinesShareThemOrStandInAList) {
  for (const std::string& text :
       {Cat(Pretty(1), "\n", Pretty(2)), Cat(Pretty(1), Pretty(2)), Cat(Line(1), "\r", Line(2)),
        Cat(Line(1), ",\n", Line(2), ",\n"), Cat("[", Line(1), ",", Line(2), "]"),
        Cat("[\n", Pretty(1), ",\n\n", Pretty(2), "\n]\n"), Cat("[", Line(1), "]\n[", Line(2), "]"),
        Cat("{\"feeds\": {\n\"x\": [\n1\n]}\n}\n", Line(2)),
        Cat("{\n\"feeds\":\n{\n\"x\": [1]\n},\n\"expect\": [\n{\n}\n]\n}\n", Line(2))}) {
    EXPECT_EQ(Answers(text), "1 2") << text;
  }
}

TEST_F(CliRequests, AMistakeCostsOnlyItsOwnRequest) {
  const std::string pretty = Pretty(9);
  std::vector<std::string> mistakes = {Line(9) + "}",
                                       Line(9) + " x",
                                       "x",
                                       "[1, 2]",
                                       "]",
                                       pretty.substr(0, pretty.size() - 1),
                                       "{\n  \"feeds: {\n    \"x\": [9]\n  ,\n}"};
  for (size_t size = 1; size < Line(9).size(); ++size) mistakes.push_back(Line(9).substr(0, size));
  for (const std::string& bad : mistakes) {
    EXPECT_EQ(Answers(Cat(bad, "\n", Line(1), "\n", bad, "\n", bad, "\n", Pretty(2), "\n", bad)),
              "! 1 ! ! 2 !")
        << bad;
  }
  EXPECT_EQ(Answers(Cat("[", Line(1), ", 5, [6, \"]\"], ", Line(2), "]")), "1 ! ! 2");
  EXPECT_EQ(Answers(Cat("[", Line(1), ",\n")), "1 !");
  EXPECT_EQ(Answers(Cat(pretty, "\n", Line(1)), /*limit=*/"30"), "! 1");
}

TEST_F(CliRequests, APipeAnswersEachOneGoodOrBad) {
  Process lode({LODE_CLI, "run", model_, "--input", "-", "--json"});
  const std::pair<std::string, const char*> exchanges[] = {{Pretty(1), "[1]"},
                                                           {R"({"feeds": {"x": [2]})", "error"},
                                                           {"[\n" + Pretty(3) + ",", "[3]"},
                                                           {Line(4) + "]", "[4]"}};
  for (const auto& [request, answer] : exchanges) {
    lode.Send(request + "\n");
    ASSERT_THAT(lode.ReadLine(), testing::HasSubstr(answer));
  }
}

TEST_F(CliRequests, ReadOnlyInTheWorkingFolderAndTheirOwn) {
  namespace fs = std::filesystem;
  const std::string secret = Array("work-secret/x.npy", 9);
  const std::string own = Array("work/deep/x.npy", 1);
  Array("data/x.npy", 2);
  fs::create_symlink(secret, folder_ / "work/link.npy");
  fs::create_directory_symlink("../work-secret", folder_ / "work/out");
  fs::create_symlink("deep/x.npy", folder_ / "work/inner.npy");
  std::vector<std::string> refusals;
  for (const std::string& file :
       Arguments{secret, "../work-secret/x.npy", "../work-secret/no.npy", "link.npy", "out/x.npy",
                 "out/no.npy", "no/../out/x.npy", "../data/x.npy", "/dev/stdin"}) {
    std::string said = RunIn("work", {"--input", "/dev/stdin"}, Reading(file)).out;
    ASSERT_THAT(said, testing::HasSubstr(file + ": cannot read it"));
    refusals.push_back(said.erase(said.find(file), file.size()));
  }
  EXPECT_THAT(refusals, testing::Each(refusals[0]));
  EXPECT_EQ(
      Brief(RunIn("work", {"--input", "-"},
                  Reading(own) + Reading("inner.npy") + Reading("../absent/../work/inner.npy"))),
      "1 1 1");
  File("data/r", Reading("x.npy") + Reading("../work/deep/x.npy") + Reading(secret));
  EXPECT_EQ(Brief(RunIn("work", {"--input", "../data/r"})), "2 1 !");
  EXPECT_EQ(Brief(RunIn("work", {"--feed", "x=" + secret})), "9");
  EXPECT_EQ(Brief(RunIn("work", {"--feed", R"(x={"file": "link.npy"})"})), "9");
}

TEST_F(CliRequests, TheFolderOfResultsHoldsOneRunAndKeepsAllElse) {
  const Arguments flags = {"--input", "-", "--out", "out"};
  ASSERT_TRUE(Ended(RunIn("", flags, Line(1) + Line(2) + Line(3)), 0));
  for (const char* name : {"out/mine.npy", "out/1-out0.npy", "out/000001-out0.npy.bak"})
    Array(name, 7);
  File("out/000007-out0.npy", "notes");

  File("r", Line(4) + Reading("out/000002-out0.npy"));
  EXPECT_TRUE(Ended(RunIn("", {"--input", "r", "--out", "out"}), 1, "would remove the feed"));
  EXPECT_TRUE(Ended(RunIn("", flags, Reading("out/000001-out0.npy")), 1, "would remove the feed"));
  EXPECT_TRUE(
      Ended(RunIn("out", {"--feed", "x=000000-out0.npy", "--out", "."}), 1, "would remove"));
  EXPECT_EQ(Brief(RunIn("", {"--input", "r"})), "4 3");

  EXPECT_TRUE(Ended(RunIn("", flags, "{}" + Reading("out/mine.npy")), 1));
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder_ / "out")) {
    names.push_back(entry.path().filename());
  }
  EXPECT_THAT(names, testing::UnorderedElementsAre("000001-out0.npy", "mine.npy", "1-out0.npy",
                                                   "000001-out0.npy.bak", "000007-out0.npy"));
}

TEST_F(CliRequests, NeverReadsANewResultInPlaceOfAnEarlierOne) {
  const Arguments flags = {"--input", "-", "--out", "out"};
  const std::string chained = Line(1) + Reading("out/000000-out0.npy");
  EXPECT_TRUE(Ended(RunIn("", flags, chained), 0));
  EXPECT_TRUE(Ended(RunIn("", flags, chained), 1, "was a result of an earlier run"));
}

}  // namespace
}  // namespace lode::test
