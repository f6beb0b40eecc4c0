// A seeded run of each fuzz target that any compiler can build. `make fuzz` is the long one.
#include <gtest/gtest.h>

#include "tests/fuzz/mutate.h"
#include "tests/fuzz/targets.h"

namespace lode::test {
namespace {

class Fuzz : public testing::TestWithParam<FuzzTarget> {};

TEST_P(Fuzz, SurvivesKeptAndMutatedInputs) {
  const FuzzTarget& target = GetParam();
  std::vector<std::string> inputs = target.make_seeds();
  for (const std::string& seed : inputs) ASSERT_TRUE(target.run(seed));
  for (const std::string& kept : target.KeptInputs()) target.run(inputs.emplace_back(kept));

  int refused = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    const std::string& input = inputs[seed % inputs.size()];
    const std::string& donor = inputs[seed / 7 % inputs.size()];
    refused += !target.run(target.mutates_programs ? MutateProgram(input, donor, seed)
                                                   : MutateBytes(input, seed));
  }
  EXPECT_GT(refused, 100) << "the mutations hardly reach the checks";
}

INSTANTIATE_TEST_SUITE_P(Target, Fuzz, testing::ValuesIn(FuzzTargets()),
                         [](const auto& target) { return target.param.name; });

}  // namespace

void PrintTo(const FuzzTarget& target, std::ostream* out) { *out << target.name; }

}  // namespace lode::test
