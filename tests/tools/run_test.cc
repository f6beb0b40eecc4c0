#include "tests/tools/cli_test.h"

namespace lode::test {
namespace {

using testing::HasSubstr;

std::string RequestFor(int id) { return Cat(R"({"feeds": {"ids": [[)", id, "]]}}\n"); }
std::string DataFor(int id) { return Cat("\"data\": [", 4 * id, ".0, ", 4 * id + 2, ".0]"); }

class CliStream : public CliTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "gpu" && !HasGpu()) GTEST_SKIP();
  }
};

INSTANTIATE_TEST_SUITE_P(, CliStream, testing::Values("cpu", "gpu"),
                         [](const auto& each) { return each.param; });

TEST_P(CliStream, ResultsKeepTheirOrderAroundBadRequests) {
  const std::string requests = "\xef\xbb\xbf" + RequestFor(0) + "\n \r\n" + RequestFor(1) +
                               RequestFor(9) + RequestFor(2) + "{\"feeds\": \xff\n" +
                               RequestFor(3) + "[]\n" + R"({"feeds": {}})" + "\n" +
                               R"({"feeds": {"ids": [[4]]}})";
  const Outcome outcome = Lode(
      {"run", TableModel(), "--input", File("r.jsonl", requests), "--json", "--place", GetParam()});
  EXPECT_EQ(outcome.status, 1);
  const auto error = [](const char* text) {
    return testing::AllOf(testing::StartsWith("{\"error\": "), HasSubstr(text));
  };
  EXPECT_THAT(
      outcome.lines(),
      testing::ElementsAre(HasSubstr(DataFor(0)), HasSubstr(DataFor(1)), error("9"),
                           HasSubstr(DataFor(2)), error("not valid JSON"), HasSubstr(DataFor(3)),
                           error("a request is"), error("'ids'"), HasSubstr(DataFor(4))));
}

TEST_P(CliStream, SaysWhyALineIsNotJson) {
  const Outcome outcome =
      Lode({"run", TableModel(), "--input", "-", "--json", "--place", GetParam()},
           "# ids\n{\"feeds\": {},}\n");
  EXPECT_THAT(outcome.lines(), testing::ElementsAre(HasSubstr("comments"), HasSubstr("comma")));
}

TEST_P(CliStream, WarnsOfAFileWithNoRequests) {
  EXPECT_TRUE(
      Ended(Lode({"run", TableModel(), "--input", File("r.jsonl", "\n"), "--place", GetParam()}), 0,
            "has no requests"));
}

TEST_P(CliStream, AnswersEachRequestBeforeTheNextIsComplete) {
  Process lode({LODE_CLI, "run", TableModel(), "--input", "-", "--json", "--place", GetParam()});
  lode.Send("{");
  for (int id = 0; id < 4; ++id) {
    lode.Send(RequestFor(id).substr(1) + (id < 3 ? "{" : ""));
    ASSERT_THAT(lode.ReadLine(), HasSubstr(DataFor(id)));
  }
  EXPECT_TRUE(Ended(lode.Finish(), 0));
}

TEST_P(CliStream, EachRequestSeesTheStateThatTheLastWrote) {
  Program program;
  program.blocks[0].vars["n"] = {.name = "n", .shape = {1}, .persistable = true};
  program.blocks[0].ops = {{"scale", {{"X", {"n"}}}, {{"Out", {"n"}}}, {{"bias", 1.0f}}}};
  program.fetches = {"n"};
  ASSERT_OK(SaveModel(folder_ / "counter", program, {{"n", Vector({0})}}));
  const std::string request = "{\"feeds\": {}}\n";
  const std::string requests = File("r.jsonl", request + request + request + request);
  EXPECT_TRUE(Ended(Lode({"run", folder_ / "counter", "--input", requests, "--place", GetParam()}),
                    0, "# line 4\nn: float32 [1]\n  [4]\n"));
}

using CliRun = CliTest;

TEST_F(CliRun, PrintsTheResultLine) {
  EXPECT_EQ(Lode({"run", TableModel(), "--feed", "ids=[[1], []]", "--json"}).out,
            R"({"outputs": [{"name": "scale_0.tmp_0", "dtype": "float32", "shape": [1, 2], )"
            R"("lod": [[0, 1, 1]], "data": [4.0, 6.0]}]})"
            "\n");
}

TEST_F(CliRun, FetchesAnyVariable) {
  const std::string model = TableModel();
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", "ids=[[1]]", "--fetch", "lookup_table_v2_0.tmp_0",
                          "--fetch", "ids"}),
                    0, "  [[2, 3]]\nids: int64"));
  EXPECT_TRUE(Ended(Lode({"run", model, "--fetch", "absent"}), 1, "'absent'"));
}

TEST_F(CliRun, TakesLinesLongerThanItsBufferAndShortensReadableOutput) {
  std::string values = "0";
  for (int i = 1; i < 40'000; ++i) values += Cat(",", i);
  const std::string line = R"({"name": "long", "feeds": {"x": [)" + values + "]}}\n";
  const std::string shown = "# long\nx: int32 [40000]\n  [0, 1, 2, ..., 39997, 39998, 39999]\n";
  EXPECT_EQ(
      Lode({"run", EchoModel(DType::kInt32, {-1}), "--input", File("r.jsonl", line + line)}).out,
      shown + shown);
}

TEST_F(CliRun, EscapesAnyName) {
  ProgramBuilder builder;
  const std::string name = "a\"\\\n\xff";
  const std::string model = Save(builder, {builder.Input(name, {})});
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", name + "=1", "--json"}), 0,
                    R"("name": "a\"\\\u000a\u00ff")"));
}

TEST_F(CliRun, ExitsWithOneForABadModelOrFile) {
  const std::string model = TableModel();
  EXPECT_TRUE(Ended(Lode({"run", folder_ / "absent"}), 1, "there is no model"));
  EXPECT_TRUE(
      Ended(Lode({"run", model, "--input", folder_ / "absent"}), 1, "cannot read requests"));
  EXPECT_TRUE(Ended(Lode({"run", model, "--input", folder_.path()}), 1, "neither text nor gzip"));
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", "ids=[[1]]", "--out", model + ".pdmodel"}), 1,
                    "cannot write"));
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", "ids=[[1]]", "--place", "gpu:63"}), 1));
  EXPECT_TRUE(
      Ended(Process({"env", "LODE_CUDA_PLUGIN=absent.so", LODE_CLI, "run", model, "--place", "gpu"})
                .Finish(),
            1, "cannot load the CUDA plug-in"));
}

TEST_F(CliRun, ExitsWithTwoForAWrongFlag) {
  const std::vector<Arguments> commands = {{},
                                           {"walk"},
                                           {"run"},
                                           {"check", "m"},
                                           {"run", "m", "--fast"},
                                           {"run", "m", "--threads", "-1"},
                                           {"run", "m", "--place", "cuda"},
                                           {"run", "m", "--guard", "scale"},
                                           {"run", "m", "--guard", "scale=tpu"},
                                           {"run", "m", "--feed", "x"},
                                           {"run", "m", "--feed", "x=1", "--input", "-"}};
  for (const Arguments& command : commands) EXPECT_TRUE(Ended(Lode(command), 2, "--help"));
  for (const char* command : {"run", "check", "inspect", "plan", "bench", "convert"}) {
    EXPECT_TRUE(Ended(Lode({command, "--help"}), 0, Cat("  lode ", command, " model/")));
  }
}

TEST_F(CliRun, AnUnmetGuardWarnsOrUnderStrictFails) {
  const std::string model = TableModel("gpu:63");
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", "ids=[[1]]"}), 0, "warning"));
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", "ids=[[1]]", "--strict"}), 1, "gpu:63"));
  EXPECT_TRUE(
      Ended(Lode({"run", model, "--feed", "ids=[[1]]", "--strict", "--guard", "sc*=cpu"}), 0));
}

}  // namespace
}  // namespace lode::test
