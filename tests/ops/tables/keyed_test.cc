#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "framework/table/keyed_rows.h"
#include "lode/lode.h"
#include "tests/support/files.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace lode::test {
namespace {

using Keys = std::vector<int64_t>;

TEST(KeyedRows, AgreeWithAMapThroughGrowthErasureAndEviction) {
  internal::KeyedRows rows(1);
  std::map<int64_t, int64_t> steps;  // By key.
  std::mt19937_64 random(1);
  Keys all(3000);
  for (int64_t& key : all) key = static_cast<int64_t>(random());
  for (int64_t step = 1; step <= 150; ++step) {
    rows.Reserve(100, /*evicts=*/true);
    for (int i = 0; i < 100; ++i) {
      const size_t position = random() % all.size();
      const int64_t key = all[position];
      int64_t row = rows.Find(key);
      if (row >= 0 && i % 10 == 0) {
        rows.Erase(row);
        steps.erase(key);
        continue;
      }
      if (row < 0) *rows.at(row = rows.Insert({step, key})) = static_cast<float>(position);
      rows.Touch(row, steps[key] = step);
    }
    const int64_t cap = step < 100 ? 1500 : 40;
    rows.EvictDownTo(cap);
    std::vector<std::pair<int64_t, int64_t>> by_age;
    by_age.reserve(steps.size());
    for (const auto& [key, used] : steps) by_age.emplace_back(used, key);
    std::ranges::sort(by_age);
    for (int64_t i = 0; i < std::ssize(by_age) - cap; ++i) steps.erase(by_age[i].second);
    if (step % 7 == 0) rows = rows.Clone();
    if (step == 60) rows.Widen(3, -1);

    ASSERT_EQ(rows.size(), std::ssize(steps));
    Keys found(all.size());
    rows.FindAll(all, found.data());
    for (size_t i = 0; i < all.size(); ++i) {
      ASSERT_EQ(found[i] >= 0, steps.contains(all[i]));
      ASSERT_TRUE(found[i] < 0 || *rows.at(found[i]) == static_cast<float>(i));
    }
    int64_t recent = 0;
    rows.ForEachUsedAfter(step - 3, [&](int64_t) { ++recent; });
    ASSERT_EQ(recent,
              std::ranges::count_if(steps, [&](auto& use) { return use.second > step - 3; }));
  }
}

TEST(KeyedRows, TakeAtMostTheStatedOverheadAtEverySize) {
  const internal::KeyedRows rows(0);
  for (int64_t count = 100; count < 3'000'000'000; count += count / 100) {
    ASSERT_LE(rows.BytesFor(count, /*evicts=*/true), count * internal::KeyedRows::kMostOverhead);
  }
}

// A step takes 1 off each row for each use of its key. It fails unless "row" is 0.
struct KeyedCounting {
  KeyedCounting() {
    const Var ids = b.Input("ids", {-1}, DType::kInt64);
    rows = nn::SparseEmbedding(ids, 2, {.weight = {"table", Initializer::Constant(0)}});
    const Var fixed = nn::Embedding(b.Input("row", {1}, DType::kInt64), 1, 1);
    optimizer::Minimize(ops::ReduceSum(rows, {.reduce_all = true}), {.learning_rate = 1.0});
    program = Must(b.Build({fixed}));
    Must(RunOnce(b.startup(), scope));
  }

  static TensorMap Feeds(const Keys& keys, int64_t row = 0) {
    return {{"ids", Vector<int64_t>(keys)}, {"row", Vector<int64_t>({row})}};
  }
  Tensor table() const { return scope.Find("table").value_or(Scope::Variable()).tensor; }

  ProgramBuilder b;
  Var rows;
  Program program;
  Scope scope;
};

std::map<int64_t, float> UsesIn(const Tensor& table) {
  const TableRows rows = Must(ReadTableRows(table));
  std::map<int64_t, float> uses;
  for (int64_t i = 0; i < rows.keys.numel(); ++i) {
    uses[rows.keys.values<int64_t>()[i]] = -rows.values.values<float>()[2 * i];
  }
  return uses;
}

TEST(KeyedTable, IsUpdatedInPlaceUnlessSomethingHoldsIt) {
  KeyedCounting model;
  const Plan plan = Must(Plan::Compile(model.program));
  const void* address = model.table().data();
  ASSERT_OK(plan.Run(model.scope, KeyedCounting::Feeds({7, -7, 7})));
  EXPECT_EQ(model.table().data(), address);

  const Tensor held = model.table();
  ASSERT_OK(plan.Run(model.scope, KeyedCounting::Feeds({7, 8})));
  EXPECT_EQ(UsesIn(held), (std::map<int64_t, float>{{-7, 1}, {7, 2}}));
  EXPECT_EQ(UsesIn(model.table()), (std::map<int64_t, float>{{-7, 1}, {7, 3}, {8, 1}}));
}

TEST(KeyedTable, GetsNoKeyFromAStepThatFailsOrIsStopped) {
  KeyedCounting model;
  const Plan plan = Must(Plan::Compile(model.program));
  EXPECT_ERROR(plan.Run(model.scope, KeyedCounting::Feeds({1}, /*row=*/5)), "outside the table");
  for (int allowed = 0;; ++allowed) {
    ASSERT_EQ(Must(StatsOfTable(model.table())).rows, 0);
    int asked = 0;
    const RunOptions options = {[&] { return asked++ == allowed; }};
    if (plan.Run(model.scope, KeyedCounting::Feeds({1}), options).ok()) break;
  }
  EXPECT_EQ(UsesIn(model.table()), (std::map<int64_t, float>{{1, 1}}));
}

TEST(KeyedTable, TakesEachOfSeveralOverlappingSteps) {
  KeyedCounting model;
  const Plan plan = Must(Plan::Compile(model.program));
  PendingRun first = plan.Start(model.scope, KeyedCounting::Feeds({1, 2}));
  PendingRun second = plan.Start(model.scope, KeyedCounting::Feeds({2, 3}));
  ASSERT_OK(second.Finish());
  ASSERT_OK(first.Finish());
  EXPECT_EQ(UsesIn(model.table()), (std::map<int64_t, float>{{1, 1}, {2, 2}, {3, 1}}));
}

absl::StatusOr<Tensor> TrainAndShip(const std::filesystem::path& folder) {
  ProgramBuilder b;
  const Var ids = b.Input("ids", {-1}, DType::kInt64);
  const Var rows = nn::SparseEmbedding(
      ids, 16, {.entry = nn::CountFilterEntry{2}, .max_rows = 1'000'000, .weight = {"table"}});
  optimizer::Minimize(ops::Mean(rows), {.rule = optimizer::RowwiseAdagrad()});
  LODE_ASSIGN_OR_RETURN(const Program training, b.Build({}));
  Scope scope;
  LODE_RETURN_IF_ERROR(RunOnce(b.startup(), scope).status());

  LODE_ASSIGN_OR_RETURN(const Program serving, ForInference(training, {"ids"}, {rows.name()}));
  LODE_ASSIGN_OR_RETURN(const Model small,
                        PackTables({serving, scope.tensors()}, RowFormat::kInt8));
  LODE_RETURN_IF_ERROR(SaveModel(folder / "model", small.program, small.weights));

  LODE_RETURN_IF_ERROR(RunOnce(training, scope, {{"ids", Vector<int64_t>({4, 5, 4})}}).status());
  LODE_RETURN_IF_ERROR(SaveDelta(folder / "1.delta", scope.tensors(), folder / "model").status());

  LODE_ASSIGN_OR_RETURN(Model model, LoadModel(folder / "model", {.map_tables = true}));
  Scope weights(std::move(model.weights));
  LODE_ASSIGN_OR_RETURN(const Plan plan, Plan::Compile(model.program));
  LODE_RETURN_IF_ERROR(ApplyDelta(folder / "1.delta", weights));

  LODE_ASSIGN_OR_RETURN(const auto results, plan.Run(weights, {{"ids", Vector<int64_t>({4, 5})}}));
  return results[0];
}

TEST(KeyedTable, IsShippedAsAnExportAndADelta) {
  const TempFolder folder;
  const Tensor rows = Must(TrainAndShip(folder.path()));
  EXPECT_LT(std::ranges::count(rows.values<float>().first(16), 0), 4);
  EXPECT_EQ(std::ranges::count(rows.values<float>().last(16), 0), 16);
}

}  // namespace
}  // namespace lode::test
