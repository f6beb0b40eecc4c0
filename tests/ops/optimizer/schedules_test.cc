#include "ops/optimizer/schedules.h"

#include <cmath>
#include <functional>

#include "ops/layers/operators.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

using MakeRate = std::function<Var(Var step)>;

void ExpectRates(const MakeRate& make, const std::vector<double>& rates,
                 SourceLocation where = {}) {
  const testing::ScopedTrace trace(where.file, where.line, "");
  ProgramBuilder b;
  Runnable schedule(b, {make(lr::CountSteps(b))});
  for (const double rate : rates) {
    EXPECT_TRUE(Near(schedule.Run()[0], Vector<double>({rate}), {1e-12, 1e-12}));
  }
}

TEST(Schedules, GiveARateForEachCall) {
  ExpectRates([](Var step) { return step; }, {0, 1, 2});
  ExpectRates([](Var step) { return lr::Exponential(step, 1, 0.1); }, {1, 0.1, 0.01});
  ExpectRates([](Var step) { return lr::Staircase(step, 1, 2, 0.5); }, {1, 1, 0.5, 0.5, 0.25});
  ExpectRates([](Var step) { return lr::InverseTime(step, 6, 1); }, {6, 3, 2});
  ExpectRates([](Var step) { return lr::Polynomial(step, 5, 2, 1, 2); }, {5, 2, 1, 1});
  ExpectRates([](Var step) { return lr::Cosine(step, 3, 2, 1); }, {3, 2, 1, 1});
  ExpectRates([](Var step) { return lr::Piecewise(step, {1, 3}, {0.7, 8, 9}); }, {0.7, 8, 8, 9});
  ExpectRates([](Var step) { return lr::Noam(step, 16, 4, 4); }, {0, 1, 2, 3, 4, 8 / std::sqrt(5)});
  ExpectRates([](Var step) { return lr::LinearWarmup(step, 2, 2, 6); }, {2, 4, 6, 6});
  ExpectRates(
      [](Var step) { return lr::LinearWarmup(step, 2, 0, 6, lr::Exponential(step - 2, 8, 0.5)); },
      {0, 3, 8, 4});
}

TEST(Schedules, ExplainMistakes) {
  const auto status = [](const MakeRate& make) {
    ProgramBuilder b;
    make(lr::CountSteps(b));
    return b.status();
  };
  EXPECT_ERROR(status([](Var step) { return lr::Cosine(step, 1, 0); }), "Cosine: steps is 0");
  EXPECT_ERROR(status([](Var step) { return lr::Piecewise(step, {1}, {}); }), "one more rate");
  EXPECT_ERROR(status([](Var step) { return lr::Noam(step > 1, 1, 1, 1); }), "must be float64");
}

}  // namespace
}  // namespace lode::test
