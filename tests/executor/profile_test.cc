#include "executor/profile.h"

#include <gmock/gmock.h>

#include <map>

#include "framework/base/parallel.h"
#include "ops/layers/control_flow.h"
#include "ops/ops.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

TEST(Profile, CountsTheStepsOfABodyAndKeepsThemInsideItsSpan) {
  ProgramBuilder b;
  const Var n = b.Input("n", {1}, DType::kInt64);
  const Var last = While([&](const Vars& v) { return ops::LessThan(v[0], n); },
                         [&](const Vars& v) -> Vars {
                           return {ops::Increment(v[0]), ops::Tanh(v[1])};
                         },
                         {ops::ElementwiseSub(n, n), b.Input("x", {2, 3})})[1];
  Runnable model(b, {last});
  Profile profile(/*max_spans=*/1000);
  const TensorMap feeds = {{"n", Vector<int64_t>({5})}, {"x", Random({2, 3})}};
  EXPECT_TRUE(
      AllNear(Must(model.plan.Run(model.scope, feeds, {.profile = &profile})), model.Run(feeds)));

  std::map<std::string, Profile::Entry> entries;
  for (const Profile::Entry& entry : profile.entries()) entries[entry.name] = entry;
  EXPECT_EQ(entries["while"].calls, 1);
  EXPECT_EQ(entries["tanh"].calls, 5);
  EXPECT_EQ(entries["tanh"].work.bytes, 5 * 2 * 6 * sizeof(float));
  EXPECT_EQ(entries["tanh"].shape, Shape({2, 3}));
  std::map<std::string, Profile::Span> spans;
  for (const Profile::Span& span : profile.spans())
    spans[profile.entries()[span.entry].name] = span;
  EXPECT_LE(spans["while"].start, spans["tanh"].start);
  EXPECT_LE(entries["while"].seconds + entries["tanh"].seconds, spans["while"].seconds);
}

TEST(Profile, SeesTheTasksOfAStepAndKeepsOnlySoManySpans) {
  const ScopedThreads threads(7);  // A pool that no other test has left resting.
  Profile profile(/*max_spans=*/6);
  const int entry = profile.Find(&profile, [] { return Profile::Entry{"step"}; });
  const auto step = [] {
    ParallelFor(5, [](int64_t) {});
    return absl::OkStatus();
  };
  EXPECT_OK(profile.Measure(entry, step));
  EXPECT_EQ(std::ranges::count(profile.spans(), true, &Profile::Span::is_task), 5);
  EXPECT_TRUE(profile.spans_complete());
  EXPECT_OK(profile.Measure(entry, step));
  EXPECT_EQ(profile.spans().size(), 6U);
  EXPECT_FALSE(profile.spans_complete());
}

}  // namespace
}  // namespace lode::test
