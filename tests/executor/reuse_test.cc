// A body works in place on a value that only its loop holds.
#include "executor/profile.h"
#include "framework/device/memory_use.h"
#include "tests/support/loops.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

class Reuse : public testing::Test {
 protected:
  TensorMap Feeds(int64_t count) const {
    return {{"n", Vector<int64_t>({count})}, {"x", Random({64, 64})}, {"row", Random({1, 64}, 1)}};
  }

  void ExpectReferenceResults(const Vars& fetches) {
    const TensorMap feeds = Feeds(9);
    EXPECT_TRUE(AllNear(Runnable(b_, fetches).Run(feeds),
                        Runnable(b_, fetches, {.optimize = false}).Run(Feeds(9)), {0, 0}));
    EXPECT_TRUE(Near(feeds.at("x"), Random({64, 64}), {0, 0}));
  }

  // Beyond those of the counter and the condition.
  int64_t AllocationsFor(const Var& result, int64_t count) {
    const auto allocations = [&](const Var& fetch) {
      Runnable model(b_, {fetch});
      model.Run(Feeds(1));
      const int64_t before = GetMemoryStats().host_allocations;
      model.Run(Feeds(count));
      return GetMemoryStats().host_allocations - before;
    };
    return allocations(result) -
           allocations(Iterate(n_, x_, [](const Var& x, const Var&) { return x; }));
  }

  ProgramBuilder b_;
  const Var n_ = b_.Input("n", {1}, DType::kInt64);
  const Var x_ = b_.Input("x", {-1, 64});
  const Var row_ = b_.Input("row", {1, 64});
};

TEST_F(Reuse, SettingARowCopiesTheRestOnlyOnce) {
  const Var filled = Iterate(n_, x_, [&](const Var& x, const Var& i) {
    return ops::Scatter(ops::Scatter(x, i, row_), i + 1, ops::Abs(row_));
  });
  ExpectReferenceResults({filled});
  EXPECT_LT(AllocationsFor(filled, 60), 5);
}

TEST_F(Reuse, ACacheGrowsByDoubling) {
  const Var cache = Iterate(n_, x_, [&](const Var& x, const Var& i) {
    return ops::Concat({x, row_ * ops::Cast(i, DType::kFloat32), row_});
  });
  ExpectReferenceResults({cache});
  EXPECT_LT(AllocationsFor(cache, 500), 10);
}

TEST_F(Reuse, AppendingAlongAnInnerAxisMovesTheRows) {
  ExpectReferenceResults({Iterate(n_, x_, [&](const Var& x, const Var&) {
    return ops::Concat({x, x_}, {.axis = 1});
  })});
}

TEST_F(Reuse, WhatDoesNotChangeIsComputedOnceForEachLoop) {
  const Var w = b_.Parameter({64, 64});
  const Var last = Iterate(n_, x_, [&](const Var& outer, const Var&) {
    return Iterate(n_, x_, [&](const Var& inner, const Var&) {
      return ops::Tanh(ops::Matmul(ops::Cos(outer), w) + ops::Sin(inner));
    });
  });
  Runnable model(b_, {last});
  Profile profile(/*max_spans=*/0);
  EXPECT_TRUE(AllNear(Must(model.plan.Run(model.scope, Feeds(4), {.profile = &profile})),
                      Runnable(b_, {last}, {.optimize = false}).Run(Feeds(4))));
  std::map<std::string, int64_t> calls;
  for (const Profile::Entry& entry : profile.entries()) calls[entry.name] += entry.calls;
  EXPECT_EQ(calls["cos"], 4);
  EXPECT_EQ(calls["linear"], 4);
  EXPECT_EQ(calls["sin"], 16);
}

TEST_F(Reuse, LeavesAValueThatSomethingElseHolds) {
  const Var start = ops::Abs(x_);
  TensorArray history(b_);
  const Var last = Iterate(n_, start, [&](const Var& x, const Var& i) {
    history.Append(x);
    return ops::Scatter(x, i, row_);
  });
  const Var reread =
      Iterate(n_, start, [&](const Var& x, const Var& i) { return ops::Scatter(x, i, row_) + x; });
  ExpectReferenceResults({last, history.Stack(), reread, start});
}

}  // namespace
}  // namespace lode::test
