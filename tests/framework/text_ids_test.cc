#include "framework/data/text_ids.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "framework/builder/program_builder.h"

namespace lode::test {
namespace {

TEST(TextIds, FillTheRowsOfAHashedInput) {
  ProgramBuilder builder;
  const Var pairs = builder.HashedInput("pairs", {-1, 2});
  const absl::StatusOr<Tensor> feed = HashedFeed(pairs.desc(), {"abc", "", "", "abc"});
  ASSERT_TRUE(feed.ok());
  EXPECT_EQ(feed->shape(), Shape({2, 2}));
  constexpr int64_t kAbc = 0x44bc2cf5ad770999;
  EXPECT_THAT(feed->values<int64_t>(), ::testing::ElementsAre(kAbc, HashId(""), HashId(""), kAbc));
  EXPECT_FALSE(HashedFeed(pairs.desc(), {"abc"}).ok());
  EXPECT_FALSE(HashedFeed(builder.Input("plain", {-1}, DType::kInt64).desc(), {"abc"}).ok());
}

}  // namespace
}  // namespace lode::test
