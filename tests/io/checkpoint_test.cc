#include "executor/checkpoint.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

#include "absl/base/config.h"
#include "framework/io/checkpoint/reader.h"
#include "framework/io/checkpoint/writer.h"
#include "framework/io/model.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace lode::test {
namespace {

using internal::CheckpointReader;
using internal::RowShare;
using testing::ElementsAre;

constexpr Tolerance kExactly = {0, 0};

// Names that start with 'w' are parameters.
Program Declaring(const TensorMap& tensors) {
  Program program;
  for (const auto& [name, tensor] : tensors) {
    program.blocks[0].vars[name] = {.name = name,
                                    .dtype = tensor.dtype(),
                                    .shape = tensor.shape(),
                                    .persistable = true,
                                    .is_parameter = name.starts_with('w')};
  }
  return program;
}

Tensor Filled(int64_t count, uint8_t value) {
  Tensor tensor = Must(Empty({count}, DType::kUInt8));
  std::memset(tensor.mutable_data(), value, count);
  return tensor;
}

Tensor RowsOf(const Tensor& table, RowShare share) {
  std::vector<float> values;
  const int64_t width = table.shape()[1];
  for (int64_t row = share.index; row < table.shape()[0]; row += share.count) {
    const auto part = table.values<float>().subspan(row * width, width);
    values.insert(values.end(), part.begin(), part.end());
  }
  return Dense({std::ssize(values) / width, width}, values);
}

bool SameBytes(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

pid_t Fork(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  return child;
}

int WaitFor(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

int64_t PeakKilobytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

class Checkpoint : public testing::Test {
 protected:
  absl::Status Save(const TensorMap& tensors, const CheckpointNotes& notes = {}) {
    return SaveCheckpoint(prefix_, Declaring(tensors), Scope(tensors), notes);
  }

  Tensor Stored(const std::string& name) {
    return Must(Must(CheckpointReader::Open(prefix_)).Read(name));
  }

  // The manifest comes first.
  std::vector<std::filesystem::path> Files() const {
    std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(folder_.path()),
                                             {});
    std::ranges::sort(files);
    return files;
  }

  std::vector<std::string> WriteShares(const Tensor& table, int ranks, uint64_t generation) {
    std::vector<std::string> parts;
    for (int rank = 0; rank < ranks; ++rank) {
      const RowShare share = {rank, ranks};
      parts.push_back(Must(internal::WriteCheckpointPart(
          prefix_, generation, rank, {{"w", RowsOf(table, share), share, table.shape()[0]}})));
    }
    return parts;
  }

  absl::Status Commit(uint64_t generation, const std::vector<std::string>& parts) {
    return internal::CommitCheckpoint(prefix_, generation, parts, Program(), {});
  }

  TempFolder folder_;
  std::filesystem::path prefix_ = folder_ / "run";
};

TEST_F(Checkpoint, KeepsTheProgramItsVariablesAndNotes) {
  const TensorMap tensors = {{"w", Random({3, 4})},
                             {"step", Dense<int64_t>({}, {int64_t{1} << 60})},
                             {"none", Dense({0, 2}, {})},
                             {"ragged", Ragged({{0, 1, 3}}, {3}, {1, kNaN, kInf})}};
  Program program = Declaring(tensors);
  program.blocks[0].vars["x"] = {.name = "x", .shape = {-1, 3}, .exact = true};
  program.feeds = {"x"};
  Scope saved(tensors);
  saved.Set("of another program", Vector({1}));
  const CheckpointNotes notes = {{"position", std::string("\0\xff", 2)}};
  ASSERT_OK(SaveCheckpoint(prefix_, program, saved, notes));

  const Program again = Must(LoadProgram(prefix_));
  EXPECT_TRUE(again.FindVar("x")->exact);
  Scope scope;
  const LoadedCheckpoint loaded = Must(LoadCheckpoint(prefix_, again, scope));
  EXPECT_EQ(loaded.notes, notes);
  EXPECT_THAT(loaded.skipped, ElementsAre());
  const Model model = Must(LoadModel(Files()[0]));
  for (const auto& [name, tensor] : tensors) {
    EXPECT_TRUE(Near(scope.Find(name)->tensor, tensor, kExactly)) << name;
    EXPECT_TRUE(Near(model.weights.at(name), tensor, kExactly)) << name;
  }
}

TEST_F(Checkpoint, DownloadsFromTheGpu) {
  const Tensor table = Filled(3 * internal::kCheckpointChunk / 2, 7);
  const absl::StatusOr<Tensor> uploaded = table.To(CUDAPlace(0));
  if (!uploaded.ok()) GTEST_SKIP() << uploaded.status();
  ASSERT_OK(Save({{"w", *uploaded}}));
  EXPECT_TRUE(SameBytes(Stored("w"), table));
}

TEST_F(Checkpoint, SavingNamesWhatIsMissingOrWrong) {
  const Program program = Declaring({{"moment", Vector({1})}, {"w", Vector({1})}});
  EXPECT_ERROR(SaveCheckpoint(prefix_, program, Scope()), "'moment', 'w'; run the startup program");
  EXPECT_ERROR(SaveCheckpoint(prefix_, program, Scope({{"w", Vector({1, 2})}})), "declares");
  EXPECT_ERROR(SaveCheckpoint(folder_ / "", Program(), Scope()), "names no file");
  EXPECT_THAT(Files(), ElementsAre());
}

TEST_F(Checkpoint, WeightsOnlyListsWhatItSkipped) {
  ASSERT_OK(Save({{"w", Vector({1})}, {"moment", Vector({2})}, {"step", Vector({3})}}));
  const TensorMap fresh = {{"w", Vector({0})}, {"velocity", Vector({0})}, {"step", Vector({0})}};
  const Program program = Declaring(fresh);
  Scope scope(fresh);
  EXPECT_ERROR(LoadCheckpoint(prefix_, program, scope), "lacks 'velocity'; if the optimizer");
  EXPECT_THAT(Must(LoadCheckpoint(prefix_, program, scope, {.weights_only = true})).skipped,
              ElementsAre("moment", "step"));
  EXPECT_TRUE(Near(scope.Find("w")->tensor, Vector({1})));
  EXPECT_TRUE(Near(scope.Find("step")->tensor, Vector({0})));

  const std::vector<std::string> step = {"step"};
  EXPECT_THAT(Must(LoadCheckpoint(prefix_, program, scope, {.names = step})).skipped,
              ElementsAre("moment", "w"));
  EXPECT_ERROR(LoadCheckpoint(prefix_, Program(), scope, {.names = step}), "no such persistable");
  EXPECT_ERROR(LoadCheckpoint(prefix_, Declaring({{"w", Vector({1, 2})}}), scope),
               "has 'w' as float32 [1], but the program declares float32 [2]");
}

TEST_F(Checkpoint, AnyChangedOrLostByteIsFoundAndChangesNothing) {
  const TensorMap tensors = {{"a", Vector({1, 2})}, {"w", Vector({3})}};
  ASSERT_OK(Save(tensors));
  Scope scope;
  const uint64_t version = scope.version();
  for (const std::filesystem::path& file : Files()) {
    const std::string whole = ReadWholeFile(file);
    for (size_t i = 0; i < whole.size(); ++i) {
      std::string flipped = whole;
      flipped[i] ^= 1;
      for (const std::string& bytes : {flipped, whole.substr(0, i), whole + "x"}) {
        WriteWholeFile(file, bytes);
        EXPECT_ERROR(LoadCheckpoint(prefix_, Declaring(tensors), scope), file.string()) << i;
      }
    }
    WriteWholeFile(file, whole);
  }
  std::filesystem::remove(Files()[1]);
  EXPECT_ERROR(LoadCheckpoint(prefix_, Declaring(tensors), scope), "it is missing");
  EXPECT_EQ(scope.version(), version);
}

TEST_F(Checkpoint, ADamagedTableLeavesTheOneInTheScope) {
  const TensorMap tensors = {{"w1", Filled(1 << 21, 1)}, {"w2", Filled(1 << 21, 2)}};
  ASSERT_OK(Save(tensors));
  std::fstream(Files()[1], std::ios::in | std::ios::out).seekp(-1, std::ios::end).put('x');
  Scope scope(tensors);
  const uint64_t version = scope.version();
  EXPECT_ERROR(LoadCheckpoint(prefix_, Declaring(tensors), scope), "'w2': its values do not match");
  EXPECT_EQ(scope.version(), version);
}

TEST_F(Checkpoint, NamesOtherFilesAndNewerVersions) {
  EXPECT_ERROR(CheckpointReader::Open(prefix_), "there is no checkpoint");
  WriteWholeFile(folder_ / "run.pdparams", "\x80\x04}.");
  EXPECT_ERROR(CheckpointReader::Open(prefix_), "run.pdparams is a Python pickle");
  EXPECT_ERROR(CheckpointReader::Open(folder_ / "run.pdparams"), "set_program_state");
  ASSERT_OK(Save({}));
  WriteWholeFile(Files()[1], "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_ERROR(CheckpointReader::Open(prefix_), "git lfs pull");
  std::string bytes = ReadWholeFile(Files()[0]);
  bytes[8] = 3;
  WriteWholeFile(Files()[0], bytes);
  EXPECT_ERROR(CheckpointReader::Open(prefix_), "version 3, but this Lode reads up to version 2");
}

TEST_F(Checkpoint, AFullDiskLeavesTheLastOne) {
  ASSERT_OK(Save({{"w", Vector({1})}}));
  const auto before = Files();
  const pid_t child = Fork([&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit = {4096, 4096};
    setrlimit(RLIMIT_FSIZE, &limit);
    // First the data does not fit, and then the manifest.
    return FailsWith(Save({{"w", Filled(5000, 0)}}), "File too large") &&
           FailsWith(Save({{"w", Vector({2})}}, {{"", std::string(5000, 'x')}}), "File too large");
  });
  EXPECT_EQ(WaitFor(child), 0);
  EXPECT_EQ(Files(), before);
  EXPECT_TRUE(Near(Stored("w"), Vector({1})));
}

TEST_F(Checkpoint, AKilledSaveLeavesAWholeOneAndTheNextTidiesUp) {
  const auto save = [&](uint8_t value) {
    return Save({{"a", Filled(1 << 18, value)}, {"w", Filled(1 << 18, value)}});
  };
  ASSERT_OK(save(0));
  for (int trial = 0; trial < 20; ++trial) {
    const pid_t child = Fork([&] {
      for (uint8_t value = 0; save(value).ok();) ++value;
      return false;
    });
    std::this_thread::sleep_for(std::chrono::microseconds(700 * trial));
    EXPECT_OK(CheckpointReader::Open(prefix_));
    kill(child, SIGKILL);
    EXPECT_TRUE(WIFSIGNALED(WaitFor(child)));
    EXPECT_TRUE(SameBytes(Stored("a"), Stored("w")));
  }
  WriteWholeFile(folder_ / "run.lodeckpt-notes", "the user's");
  ASSERT_OK(save(0));
  EXPECT_EQ(Files().size(), 3u);
}

TEST_F(Checkpoint, HoldsNoSecondCopyOfATable) {
  constexpr int64_t kBytes = 48 << 20;
  const pid_t child = Fork([&] {
    Scope scope({{"w", Filled(kBytes, 1)}});
    const Program program = Declaring(scope.tensors());
    const int64_t peak = PeakKilobytes();
    const bool done = SaveCheckpoint(prefix_, program, scope).ok() &&
                      LoadCheckpoint(prefix_, program, scope).ok();
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
    return done && peak > 0;  // It keeps freed memory.
#else
    return done && PeakKilobytes() - peak < kBytes / 1024 / 2;
#endif
  });
  EXPECT_EQ(WaitFor(child), 0);
}

TEST_F(Checkpoint, AnyNumberOfRanksReadsWhatAnyNumberWrote) {
  // Fewer rows than ranks; and rows that straddle chunks.
  for (const Shape& shape : {Shape{2, 3}, Shape{23, 2}, Shape{7, 50'001}}) {
    const Tensor table = Iota(shape);
    for (const int writers : {1, 2, 3, 4}) {
      const uint64_t generation = internal::NewGeneration();
      ASSERT_OK(Commit(generation, WriteShares(table, writers, generation)));
      EXPECT_EQ(std::ssize(Files()), 1 + writers);
      CheckpointReader reader = Must(CheckpointReader::Open(prefix_));
      for (const int readers : {1, 2, 3, 6}) {
        for (int rank = 0; rank < readers; ++rank) {
          EXPECT_TRUE(
              SameBytes(Must(reader.Read("w", {rank, readers})), RowsOf(table, {rank, readers})))
              << shape << " from " << writers << " to " << rank << " of " << readers;
        }
      }
      EXPECT_ERROR(reader.Read("w", {2, 2}), "has no share 2 of 2");
    }
  }
}

TEST_F(Checkpoint, IsSeenOnlyOnceEveryPartIsCommitted) {
  ASSERT_OK(Save({{"w", Vector({1})}}));
  const auto before = Files();
  CheckpointReader early = Must(CheckpointReader::Open(prefix_));
  const Tensor table = Iota({5, 2});
  std::vector<std::string> parts = WriteShares(table, 3, /*generation=*/1);
  EXPECT_TRUE(Near(Stored("w"), Vector({1})));
  parts.pop_back();
  EXPECT_ERROR(Commit(1, parts), "tensor 'w': it has 2 pieces, not 3");
  EXPECT_EQ(Files(), before);
  EXPECT_ERROR(internal::WriteCheckpointPart(prefix_, 1, 0, {{"w", table, {0, 2}, 5}}),
               "is not share 0 of 2");

  // Of two saves at once, the first to commit stands.
  parts = WriteShares(Iota({4, 2}), 2, /*generation=*/2);
  ASSERT_OK(Commit(3, WriteShares(table, 2, /*generation=*/3)));
  EXPECT_ERROR(Commit(2, parts), "another save");
  EXPECT_TRUE(Near(Stored("w"), table));
  EXPECT_TRUE(Near(Must(early.Read("w")), Vector({1})));
}

}  // namespace
}  // namespace lode::test
