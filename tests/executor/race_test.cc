#include "tests/support/programs.h"
#include "tests/support/race_verifier.h"
#include "tests/support/random_program.h"

namespace lode::test {
namespace {

PlanReport RandomPlan(int seed) {
  const Program program = MakeRandomProgram(seed, {"", "cpu", "gpu:0", "gpu:1"}).main;
  CompileOptions options = {.optimize = seed % 4 != 0,
                            .place = seed % 2 == 0 ? CUDAPlace(0) : CPUPlace(),
                            .assume_gpus = 2};
  if (seed % 3 == 0) options.leave_on_gpu = program.fetches;
  TensorMap feeds = RandomProgramFeeds(seed, 4);
  // A report reads no values of a feed on a GPU, so this one needs only to say where it is.
  for (auto& [name, feed] : feeds) {
    if (seed % 5 == 0)
      feed = Tensor::FromMemory(feed.dtype(), feed.shape(), {nullptr, CUDAPlace(0)}, feed.lod());
  }
  return Must(Must(Plan::Compile(program, options)).Report(feeds));
}

TEST(Races, RandomPlansHaveNone) {
  for (int seed = 0; seed < 400; ++seed) {
    const PlanReport report = RandomPlan(seed);
    ASSERT_EQ(FindRace(report.steps, report.handed), std::nullopt) << "seed " << seed << '\n'
                                                                   << report;
  }
}

// As when a guard puts a view there, of which only the shape is then read.
bool VisitsAGpuForNothing(const PlanReport& report) {
  bool used = false;
  for (const StepReport& step : report.steps) {
    if (step.stream.ends_with("upload")) used = false;
    if (step.stream != "host" && !step.stream.ends_with("upload")) used |= !step.writes.empty();
    if (step.stream.ends_with("download") && step.kind == StepReport::Kind::kRecord && !used)
      return true;
  }
  return false;
}

// So the verifier sees races, and the scheduler adds no wait that it does not need.
TEST(Races, DeletingAnyWaitMakesOne) {
  int deleted = 0;
  for (int seed = 0; seed < 400; ++seed) {
    const PlanReport report = RandomPlan(seed);
    if (!report.sizes_complete) continue;  // A value of unknown size has no bytes to race for.
    if (VisitsAGpuForNothing(report)) continue;
    size_t uploaded = 0;
    for (size_t i = 0; i < report.steps.size(); ++i) {
      const StepReport& step = report.steps[i];
      if (step.kind == StepReport::Kind::kCopy) uploaded = step.bytes;
      // An upload is empty if it holds only offsets that equal earlier ones.
      if (step.kind != StepReport::Kind::kWait ||
          (step.stream.ends_with("compute") && uploaded == 0)) {
        continue;
      }
      std::vector<StepReport> damaged = report.steps;
      damaged.erase(damaged.begin() + static_cast<int>(i));
      ASSERT_NE(FindRace(damaged, report.handed), std::nullopt)
          << "seed " << seed << ", step " << i << '\n'
          << report;
      ++deleted;
    }
  }
  EXPECT_GT(deleted, 1000);
}

}  // namespace
}  // namespace lode::test
