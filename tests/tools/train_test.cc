#include "tests/tools/train_test.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace lode::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Train, TakesBatchesInOrderAndLeavesThePrefixAlone) {
  SaveLine(/*rate=*/0.5, /*examples=*/5);
  const Arguments flags = {"--batch", "2", "--no-shuffle", "--json"};
  const Outcome first = Run(flags);
  EXPECT_THAT(first.lines(), ElementsAre(R"({"step": 1, "loss": 1.5, "epoch": 1})",
                                         R"({"step": 2, "loss": 0.875, "epoch": 1})",
                                         R"({"step": 3, "loss": -7.5, "epoch": 1})"));
  EXPECT_EQ(Weight(initial_), 1);
  EXPECT_EQ(Weight(trained_), -4);
  const Outcome again = Run(flags);
  EXPECT_TRUE(Ended(again, 0, "initial-trained is kept in"));
  EXPECT_EQ(again.out, first.out);
  EXPECT_EQ(Lode({"train", initial_, "--input", "-", "--batch", "2", "--no-shuffle", "--json"},
                 "\xef\xbb\xbf\n" + ReadWholeFile(folder_ / "data"))
                .out,
            first.out);
}

TEST_F(Train, ShufflesEachEpochAsTheSeedSays) {
  SaveLine(/*rate=*/0, /*examples=*/6);
  const auto order = [&](const char* seed) {
    return Numbers(Run({"--batch", "1", "--epochs", "2", "--json", "--seed", seed}), "loss");
  };
  const std::vector<double> both = order("7");
  ASSERT_EQ(both.size(), 12u);
  const std::vector<double> first(both.begin(), both.begin() + 6);
  const std::vector<double> second(both.begin() + 6, both.end());
  EXPECT_THAT(first, testing::UnorderedElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(second, testing::UnorderedElementsAreArray(first));
  EXPECT_NE(first, second);
  EXPECT_EQ(order("7"), both);
  EXPECT_NE(order("8"), both);
}

TEST_F(Train, FindsLinesFarIntoAFile) {
  SaveLine(/*rate=*/0, /*examples=*/8'000);
  EXPECT_THAT(Numbers(Run({"--batch", "8000", "--json"}), "loss"),
              ElementsAre(testing::DoubleNear(4000.5, 0.1)));
}

TEST_F(Train, TakesExamplesInAListOrOverSeveralLines) {
  SaveLine(/*rate=*/0, /*examples=*/0);
  for (const std::string text : {R"([{"feeds": {"x": [1]}}, {"feeds": {"x": [2]}}])",
                                 "[\r\n {\r\n  \"feeds\": {\"x\": [1]}\r\n\r\n }, {\r\n  "
                                 "\"feeds\": {\"x\": [2]}\r\n }\r\n]"}) {
    File("data", text);
    EXPECT_THAT(Numbers(Run({"--batch", "1", "--no-shuffle", "--json"}), "loss"),
                ElementsAre(1, 2));
    EXPECT_THAT(Numbers(Lode({"train", initial_, "--input", "-", "--json"}, text), "loss"),
                ElementsAre(1.5));
  }
  File("data", R"([{"feeds": {"x": [1]}}, {"feeds": {}}])");
  EXPECT_TRUE(Ended(Run({}), 1, "data, example 2: the example lacks"));
  File("data", R"([{"feeds": {"x": [1]}},)");
  EXPECT_TRUE(Ended(Run({}), 1, "may be truncated"));
}

TEST_F(Train, EvaluatingLeavesAFetchedScheduleAlone) {
  ProgramBuilder builder;
  const Var step = lr::CountSteps(builder);
  const Var loss = ops::Mean(builder.Input("x", {-1, 1}) * builder.Parameter({1}));
  optimizer::Minimize(loss, {.learning_rate = lr::Exponential(step, 0.1, 0.5)});
  SaveWithState(initial_, builder, {loss, step});
  File("data", R"({"feeds": {"x": [1]}})");
  EXPECT_THAT(Numbers(Run({"--epochs", "3", "--json", "--eval", folder_ / "data"}), step.name()),
              ElementsAre(0, 1, 2));
}

TEST_F(Train, JoinsNestedSequencesAndSharesSettings) {
  ProgramBuilder builder;
  const Var words = builder.Input("words", {-1, 1}, DType::kFloat32, /*lod_level=*/2);
  const Var documents = ops::SequencePool(ops::SequencePool(words, {.pooltype = "SUM"}));
  const Var w = builder.Parameter({1}, DType::kFloat32, {"w", Initializer::Constant(1)});
  const Var loss = ops::Mean(documents * w * builder.Input("gain", {}));
  optimizer::Minimize(loss, {});
  SaveWithState(initial_, builder, {loss});
  const std::string first = R"({"feeds": {"words": [[[1, 2], [], [3]]], "gain": 10}})";
  File("data", first + "\n" + R"({"feeds": {"words": [[[4, 4]]], "gain": 10}})");
  EXPECT_THAT(Numbers(Run({"--json"}), "loss"), ElementsAre(50));
  File("data", first + "\n" + R"({"feeds": {"words": [[[4, 4]]], "gain": 9}})");
  EXPECT_TRUE(Ended(Run({"--no-shuffle"}), 1, "line 2: feed 'gain' differs from that of line 1"));
}

TEST_F(Train, EvaluatesWithoutTrainingAndExports) {
  SaveRagged();
  const Outcome plain = Run({"--batch", "4", "--epochs", "40", "--json"});
  const Outcome evaluated =
      Run({"--batch", "4", "--epochs", "40", "--json", "--eval", folder_ / "data", "--export",
           folder_ / "model", "--export-fetch", guess_});
  EXPECT_EQ(Numbers(evaluated, "step").size(), 120u);
  const std::vector<std::string> lines = evaluated.lines();
  EXPECT_EQ(NumberAfter(lines[118], {"loss"}), NumberAfter(plain.lines()[118], {"loss"}));
  EXPECT_THAT(lines[1], Not(HasSubstr("eval")));
  EXPECT_LT(NumberAfter(lines[119], {"eval", "loss"}), NumberAfter(lines[2], {"eval", "loss"}) / 3);

  const Model model = Must(LoadModel(folder_ / "model"));
  EXPECT_THAT(model.program.feeds, ElementsAre("ids"));
  EXPECT_EQ(model.weights.size(), 3u);
  EXPECT_TRUE(Ended(Lode({"run", folder_ / "model", "--feed", "ids=[[1, 3]]"}), 0, "[1, 1]"));
  EXPECT_TRUE(Ended(Lode({"plan", initial_}), 0, "adam"));
}

TEST_F(Train, WeighsAShortBatchAndReportsMetrics) {
  SaveLine(/*rate=*/0, /*examples=*/5);
  const Arguments flags = {"--batch", "2",   "--eval",  folder_ / "data",
                           "--fetch", loss_, "--fetch", "w"};
  EXPECT_TRUE(Ended(Run(flags), 0,
                    "epoch 1  step 3/3  loss 3.000  w 1.000  |  eval  loss 3.000  w 1.000\n"));
}

TEST_F(Train, ResumesInTheMiddleOfAnEpochBitForBit) {
  SaveRagged();
  for (const char* place : {"cpu", "gpu"}) {
    if (place == std::string("gpu") && !HasGpu()) continue;
    const auto run = [&](const std::string& name, Arguments flags) {
      const std::string prefix = folder_ / (name + place);
      flags.insert(flags.end(), {"--batch", "4", "--epochs", "3", "--json", "--place", place,
                                 "--checkpoint", prefix, "--log", prefix + ".log"});
      const Outcome outcome = Run(flags);
      EXPECT_TRUE(Ended(outcome, 0));
      return outcome.out;
    };
    const std::string whole = run("whole", {});
    std::string parts = run("parts", {"--steps", "4", "--resume"});
    const std::string log = folder_ / Cat("parts", place, ".log");
    WriteWholeFile(log, parts + "{\"step\": 5, \"loss\": 1}\n{\"st");  // As after a crash.
    parts += run("parts", {"--resume"});
    EXPECT_EQ(parts, whole);
    EXPECT_EQ(ReadWholeFile(log), whole);
    ExpectSameState(folder_ / Cat("parts", place), folder_ / Cat("whole", place));
    EXPECT_EQ(run("parts", {"--resume"}), "");
  }
}

TEST_F(Train, StartsAnEpochAgainIfItsOrderHasChanged) {
  SaveLine(/*rate=*/0, /*examples=*/3);
  ASSERT_TRUE(Ended(Run({"--batch", "1", "--steps", "2"}), 0));
  const Outcome resumed = Run({"--batch", "1", "--resume", "--no-shuffle", "--json"});
  EXPECT_THAT(Numbers(resumed, "step"), ElementsAre(3, 4, 5));
  EXPECT_THAT(resumed.err, HasSubstr("epoch 1 starts again"));
}

TEST_F(Train, SavesOnCtrlCAndSurvivesBeingKilled) {
  SaveRagged();
  for (const int signal : {SIGINT, SIGKILL}) {
    const std::string prefix = folder_ / Cat("stopped", signal);
    Process process(Command({"--batch", "4", "--epochs", "1000000", "--json", "--checkpoint",
                             prefix, "--checkpoint-every", signal == SIGINT ? "99999999" : "2"}));
    for (int i = 0; i < 5; ++i) process.ReadLine();
    process.Signal(signal);
    const Outcome stopped = process.Finish();
    EXPECT_TRUE(Ended(stopped, 128 + signal, signal == SIGINT ? "with --resume" : ""));

    const std::string end = Cat(stopped.lines().size() + 8);
    const Outcome resumed =
        Run({"--batch", "4", "--steps", end, "--json", "--checkpoint", prefix, "--resume"});
    EXPECT_LE(Numbers(resumed, "step").size(), signal == SIGINT ? 3u : 5u);
    ASSERT_TRUE(Ended(Run({"--batch", "4", "--steps", end}), 0));
    ExpectSameState(prefix, trained_);
  }
}

TEST_F(Train, NamesTheLineOfABadExample) {
  SaveRagged();
  const std::string good = ReadWholeFile(folder_ / "data");
  for (const auto& [line, complaint] :
       {std::pair("{\"feeds\":", "JSON"),
        {R"({"feeds": {"ids": [[1]]}})", "lacks the feed 'sum'"},
        {R"({"feeds": {"ids": [[1]], "sum": [[1, 2]]}})", "feed 'sum' is float32 [1, 2]"},
        {R"({"feeds": {"ids": [[1, 70]], "sum": [1]}})", "id 70"}}) {
    File("data", Cat(good, "\n", line, "\n", good));
    const Outcome outcome = Run({"--batch", "5", "--no-shuffle"});
    EXPECT_TRUE(Ended(outcome, 1, "data, line 13: "));
    EXPECT_THAT(outcome.err, HasSubstr(complaint));
    EXPECT_THAT(outcome.out, HasSubstr("saved step 2"));
  }
}

TEST_F(Train, StopsAtALossOrWeightThatIsNotFinite) {
  SaveLine(/*rate=*/4, /*examples=*/3);
  const std::string good = ReadWholeFile(folder_ / "data");
  File("data", good + R"({"feeds": {"x": ["NaN"]}})");
  const Arguments flags = {"--batch", "1", "--no-shuffle", "--checkpoint-every", "2"};
  const Outcome outcome = Run(flags);
  EXPECT_TRUE(Ended(outcome, 1, "the loss is NaN at step 4"));
  EXPECT_THAT(outcome.err, HasSubstr("still holds step 2"));
  EXPECT_EQ(Weight(trained_), -11);

  // The second loss is 2e38, but its update overflows.
  File("data", "{\"feeds\": {\"x\": [0]}}\n{\"feeds\": {\"x\": [2e38]}}");
  EXPECT_TRUE(Ended(Run(flags), 1, "'w' is no longer finite after step 2"));
  EXPECT_EQ(Weight(trained_), -11);
}

TEST_F(Train, RefusesMistakesBeforeTheFirstStep) {
  EXPECT_TRUE(Ended(Run({}), 1, "there is no checkpoint"));
  SaveLine(/*rate=*/1, /*examples=*/2);
  const auto refuses = [&](const Arguments& flags, int status, const std::string& text) {
    const Outcome outcome = Run(flags);
    EXPECT_TRUE(Ended(outcome, status, text));
    EXPECT_EQ(outcome.out, "");
  };
  refuses({"--batch", "0"}, 2, "--batch");
  refuses({"--export", folder_ / "m"}, 2, "--export-fetch");
  refuses({"--export", folder_ / "m", "--export-fetch", "typo"}, 1, "no variable 'typo'");
  refuses({"--fetch", "typo"}, 1, "'typo'");
  refuses({"--checkpoint", folder_ / "data/run"}, 1, "--checkpoint: cannot write");
  refuses({"--log", folder_ / "data"}, 1, "would overwrite the examples");
  refuses({"--eval", File("empty", "\n")}, 1, "has no examples");
  ProgramBuilder builder;
  SaveWithState(initial_, builder, {builder.Parameter({1})});
  refuses({}, 1, "call minimize");
}

TEST_F(Train, DrawsABarOnATerminal) {
  SaveLine(/*rate=*/0, /*examples=*/4);
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (terminal < 0 || unlockpt(terminal) != 0) GTEST_SKIP() << "there are no terminals";
  Arguments command = Command({"--batch", "1", "--no-shuffle"});
  command.insert(command.begin(), {"sh", "-c", Cat("exec \"$@\" 2>", ptsname(terminal)), "sh"});
  EXPECT_TRUE(Ended(Process(command).Finish(), 0, "epoch 1  step 4/4  loss 2.500\n"));
  std::string shown(4096, '\0');
  shown.resize(std::max<ssize_t>(read(terminal, shown.data(), shown.size()), 0));
  close(terminal);
  EXPECT_THAT(shown, HasSubstr("[=====               ] 1/4"));
  EXPECT_THAT(Run({"--batch", "1"}).err, Not(HasSubstr("[=")));
}

}  // namespace
}  // namespace lode::test
