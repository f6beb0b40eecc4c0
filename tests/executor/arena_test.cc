#include "executor/run/arena.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace lode::internal {
namespace {

TEST(Arena, FillsAGapBetweenLargerTenants) {
  std::vector<Tenant> tenants = {{100, 0, 1}, {90, 1, 3}, {60, 2, 3}, {40, 2, 3}};
  EXPECT_EQ(AssignOffsets(absl::MakeSpan(tenants)), 190U);
}

TEST(Arena, TenantsThatLiveTogetherNeverOverlap) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<Tenant> tenants(round == 0 ? 2000 : 30);  // Too many to pack by size alone.
    for (int step = 0; step < std::ssize(tenants); ++step) {
      tenants[step] = {1 + random() % 1000, step, step + static_cast<int>(random() % 8)};
    }
    const size_t total = AssignOffsets(absl::MakeSpan(tenants));
    for (const Tenant& a : tenants) {
      ASSERT_LE(a.offset + a.bytes, total);
      for (const Tenant& b : tenants) {
        if (b.first_step <= a.first_step || b.first_step > a.last_step) continue;
        ASSERT_TRUE(a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
      }
    }
  }
}

TEST(Arena, AVeryLongChainStillSharesItsBytes) {
  std::vector<Tenant> tenants(20'000);
  for (int step = 0; step < std::ssize(tenants); ++step) tenants[step] = {64, step, step + 1};
  EXPECT_LE(AssignOffsets(absl::MakeSpan(tenants)), 4 * 64U);
}

}  // namespace
}  // namespace lode::internal
