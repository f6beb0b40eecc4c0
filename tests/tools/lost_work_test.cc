// Whatever ends or repeats `lode train`, what it has learnt stays.
#include <csignal>
#include <map>
#include <thread>

#include "tests/tools/train_test.h"

namespace lode::test {
namespace {

class LostWork : public Train {
 protected:
  // The weight falls by one in each step.
  void SetUp() override { SaveLine(/*rate=*/1, /*examples=*/1); }

  Arguments Endless(Arguments flags = {}) const {
    flags.insert(flags.end(), {"--epochs", "1000000000", "--json"});
    return Command(flags);
  }

  // The script gets the command as its arguments.
  static Arguments InShell(const std::string& script, Arguments command) {
    command.insert(command.begin(), {"bash", "-c", script, "bash"});
    return command;
  }

  bool AwaitCheckpoint() const {
    for (int i = 0; i < 6000 && !LoadProgram(trained_).ok(); ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return LoadProgram(trained_).ok();
  }

  std::map<std::string, std::string> Contents() const {
    std::map<std::string, std::string> contents;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_.path())) {
      if (entry.is_regular_file()) contents[entry.path()] = ReadWholeFile(entry.path());
    }
    return contents;
  }
};

TEST_F(LostWork, SavesOnEachSignalEvenIfItComesTwice) {
  for (const int signal : {SIGHUP, SIGTERM, SIGINT, SIGUSR1}) {
    Arguments command = Endless();
    command.insert(command.begin(), {"env", "--default-signal"});
    Process process(command);
    process.ReadLine();
    process.Signal(signal);
    process.Signal(signal);
    const Outcome outcome = process.Finish();
    EXPECT_TRUE(Ended(outcome, 130, "with --resume"));
    EXPECT_EQ(Weight(trained_), -std::ssize(outcome.lines()));
  }
}

TEST_F(LostWork, GoesOnUnderNohup) {
  Arguments command = Command({"--epochs", "5000", "--json"});  // More lines than a pipe holds.
  command.insert(command.begin(), "nohup");
  Process process(command);
  process.ReadLine();
  process.Signal(SIGHUP);
  EXPECT_TRUE(Ended(process.Finish(), 0, "saved step 5000"));
}

TEST_F(LostWork, SavesWhenTheReaderOfItsOutputHasGone) {
  const Outcome outcome =
      Process(InShell(R"(env --default-signal "$@" | head -3; exit ${PIPESTATUS[0]})", Endless()))
          .Finish();
  EXPECT_TRUE(Ended(outcome, 1, "cannot write to standard output"));
  EXPECT_LE(Weight(trained_), -2);
}

TEST_F(LostWork, SavesOnASignalWhileNobodyReadsItsOutput) {
  const std::string log = folder_ / "log";
  Process process(Endless({"--log", log, "--checkpoint-seconds", "0"}));
  process.ReadLine();
  for (size_t size = 0; size != std::filesystem::file_size(log);) {  // Until the pipe is full.
    size = std::filesystem::file_size(log);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  process.Signal(SIGTERM);
  EXPECT_TRUE(AwaitCheckpoint());
  EXPECT_EQ(-std::ssize(process.Finish().lines()), Weight(trained_));
}

TEST_F(LostWork, SavesByTimeAndKeepsOthersAwayUntilItIsKilled) {
  const std::string log = folder_ / "log";
  Process process(
      InShell(R"(exec "$@" >/dev/null)", Endless({"--checkpoint-seconds", "0.01", "--log", log})));
  EXPECT_TRUE(AwaitCheckpoint());
  EXPECT_TRUE(Ended(Run({}), 1, "another lode train is writing " + trained_));
  EXPECT_TRUE(Ended(Run({"--resume"}), 1, "another lode train"));
  EXPECT_TRUE(Ended(Run({"--checkpoint", folder_ / "other", "--log", log}), 1,
                    "another lode train is writing " + log));
  EXPECT_TRUE(Ended(
      Run({"--resume", "--epochs", "0", "--export", folder_ / "m", "--export-fetch", loss_}), 0));
  process.Signal(SIGKILL);
  process.Finish();
  EXPECT_LT(Weight(trained_), 1);
  EXPECT_TRUE(Ended(Run({"--resume"}), 0, "resuming after step"));
}

TEST_F(LostWork, EachEarlierRunIsKeptWhole) {
  for (const char* steps : {"5", "3", "1"}) {
    ASSERT_TRUE(Ended(Run({"--steps", steps, "--checkpoint-every", "1", "--log", folder_ / "log",
                           "--export", folder_ / "out/model", "--export-fetch", loss_}),
                      0));
  }
  for (const auto& [kept, steps] :
       {std::pair("earlier-run-1/", 5), {"earlier-run-2/", 3}, {"", 1}}) {
    EXPECT_EQ(Weight(folder_ / Cat(kept, "initial-trained")), 1 - steps);
    EXPECT_EQ(Weight(folder_ / Cat("out/", kept)), 1 - steps);
    EXPECT_EQ(std::ranges::count(ReadWholeFile(folder_ / Cat(kept, "log")), '\n'), steps);
  }
  ASSERT_TRUE(Ended(Run({"--steps", "2", "--resume", "--log", folder_ / "log"}), 0));
  EXPECT_FALSE(std::filesystem::exists(folder_ / "earlier-run-3"));
}

TEST_F(LostWork, ARunThatTakesNoStepChangesNothing) {
  ASSERT_TRUE(Ended(Run({"--log", folder_ / "log"}), 0));
  File("data", "{}");
  const auto before = Contents();
  EXPECT_TRUE(Ended(Run({"--log", folder_ / "log"}), 1, "line 1"));
  EXPECT_EQ(Contents(), before);
}

TEST_F(LostWork, ResumesOnlyWhatCameFromTheNamedProgram) {
  ASSERT_TRUE(Ended(Run({}), 0));
  const Arguments more = {"--resume", "--epochs", "2"};
  SaveLine(/*rate=*/0.5, /*examples=*/1);
  EXPECT_TRUE(Ended(Run(more), 1, "different values of 'learning_rate_0'"));
  ProgramBuilder builder;
  const Var w = builder.Parameter({1}, DType::kFloat32, {"w"});
  optimizer::Minimize(ops::Mean(builder.Input("x", {-1, 1}) + w), {.learning_rate = 1.0});
  SaveWithState(initial_, builder);
  EXPECT_TRUE(Ended(Run(more), 1, "their ops, inputs or outputs differ"));
  SaveRagged();
  EXPECT_TRUE(Ended(Run(more), 1, "only one of them has"));
  EXPECT_EQ(Weight(trained_), 0);

  SaveLine(/*rate=*/1, /*examples=*/1);
  EXPECT_TRUE(Ended(Run(more), 0));
  EXPECT_TRUE(Ended(Lode({"train", trained_, "--input", folder_ / "data", "--checkpoint", trained_,
                          "--resume", "--epochs", "3"}),
                    0));
  EXPECT_EQ(Weight(trained_), -2);
}

TEST_F(LostWork, NoOutputMayBeAnInputOrAnotherOutput) {
  namespace fs = std::filesystem;
  const std::string model = TableModel();
  const std::string data = folder_ / "data";
  const std::string array = File("x.npy", NpyStart("{'descr': '|u1', 'shape': (1,)}") + "\1");
  const std::string requests = File("requests", R"({"feeds": {"ids": [[1]]}})");
  std::string values;
  for (const auto& [name, bytes] : Contents()) {
    if (name.starts_with(initial_ + ".lodeckpt-")) values = name;
  }
  fs::create_directory_symlink(".", folder_ / "here");
  fs::create_symlink(data, folder_ / "soft");
  fs::create_hard_link(data, folder_ / "hard");
  fs::create_symlink("initial-trained.lodeckpt", folder_ / "dangling");
  const auto exported = [&](const std::string& prefix, const std::string& log) {
    return Command({"--export", prefix, "--export-fetch", loss_, "--log", log});
  };
  const std::vector<Arguments> commands = {
      Command({"--log", values}),
      Command({"--log", array}),
      Command({"--log", folder_ / "soft"}),
      Command({"--log", folder_ / "hard"}),
      Command({"--log", folder_ / "new/../here/data"}),
      Command({"--log", folder_ / "dangling"}),
      Command({"--log", trained_ + ".lodeckpt-0123456789abcdef-0"}),
      Command({"--checkpoint", folder_ / "here/initial.lodeckpt"}),
      Command({"--checkpoint", initial_, "--resume"}),
      exported(folder_ / "out", folder_ / "out.pdiparams"),
      exported(folder_ / "out/model", folder_ / "out"),
      InShell(Cat("exec \"$@\" <", data),
              {LODE_CLI, "train", initial_, "--input", "-", "--log", data}),
      {LODE_CLI, "convert", model, model},
      {LODE_CLI, "convert", model, model + ".pbtxt"},
      {LODE_CLI, "convert", model, model, "--program-only"},
      {LODE_CLI, "graph", model, "--out", model + ".pdiparams"},
      {LODE_CLI, "graph", initial_, "--out", values},
      {LODE_CLI, "bench", model, "--input", requests, "--trace", folder_ / "here/requests"},
      {LODE_CLI, "bench", initial_, "--feed", "x=" + array, "--trace", array}};
  const auto before = Contents();
  for (const Arguments& command : commands) {
    EXPECT_TRUE(Ended(Process(command).Finish(), 1, "would overwrite"))
        << testing::PrintToString(command);
  }
  EXPECT_EQ(Contents(), before);
  EXPECT_TRUE(Ended(Lode({"convert", model, model + ".pbtxt", "--program-only"}), 0));
  EXPECT_TRUE(Ended(Lode({"convert", TableModel(), model, "--program-only"}), 1, "another model"));
  EXPECT_TRUE(Ended(Lode({"graph", model, "--out", "/dev/fd/1"}), 0, "digraph"));
}

TEST_F(LostWork, ASchedulerThatRelease01SavedIsNotFrozenSilently) {
  const Model model = Must(LoadModel(initial_));
  ASSERT_OK(SaveCheckpoint(initial_, model.program, Scope(model.weights),
                           {{"lr_scheduler", R"({"kind": "StepDecay", "state": {}})"}}));
  EXPECT_TRUE(Ended(Run({}), 1, "follows StepDecay"));
  EXPECT_TRUE(Ended(Run({"--epochs", "0", "--export", folder_ / "m", "--export-fetch", loss_}), 0));
  EXPECT_TRUE(Ended(Run({"--scheduler-step", "never"}), 0));
  EXPECT_EQ(Weight(trained_), 0);
}

TEST_F(LostWork, RunningACheckpointOrItsConvertedProgramDoesNotTrain) {
  ASSERT_TRUE(Ended(Lode({"convert", initial_, folder_ / "converted"}), 0));
  const std::string line = R"({"feeds": {"x": [3]}, "expect": [3, [1]]})";
  const std::string cases = File("cases", Cat(line, "\n", line, "\n", line));
  for (const std::string& model : {initial_, (folder_ / "converted").string()}) {
    for (const std::string& fetch : {loss_, std::string("w@GRAD")}) {
      const Outcome outcome =
          Lode({"run", model, "--input", cases, "--json", "--fetch", fetch, "--fetch", "w"});
      EXPECT_THAT(outcome.lines(),
                  testing::AllOf(testing::SizeIs(3),
                                 testing::Each(testing::ContainsRegex(R"(\[3.0\].*\[1.0\])"))));
    }
    EXPECT_TRUE(
        Ended(Lode({"check", model, "--input", cases, "--fetch", loss_, "--fetch", "w"}), 0));
    EXPECT_TRUE(Ended(Lode({"plan", model}), 0, "sgd"));
  }
}

}  // namespace
}  // namespace lode::test
