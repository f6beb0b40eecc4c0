#include "framework/distributed/empty_share.h"
#include "tests/support/batch_rule_check.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

Tensor Joined(const std::vector<Tensor>& parts) {
  std::string bytes;
  int64_t rows = 0;
  LoD::Levels lengths(parts[0].lod().levels());
  for (const Tensor& part : parts) {
    bytes.append(static_cast<const char*>(part.data()), part.byte_size());
    rows += part.shape()[0];
    const LoD::Levels own = part.lod().ToLengths();
    for (size_t level = 0; level < own.size(); ++level) {
      lengths.at(level).insert(lengths[level].end(), own[level].begin(), own[level].end());
    }
  }
  return Must(Tensor::FromBytes(parts[0].dtype(), parts[0].shape().With(0, rows), bytes.data(),
                                bytes.size(), Must(LoD::FromLengths(lengths))));
}

}  // namespace

void OpTest::ExpectBatchLaw(const std::function<OpTest(const Lengths&)>& make,
                            const std::vector<std::string>& slots) {
  const std::vector<Lengths> batches = {{3, 1, 4},
                                        {0, 2, 3},
                                        {2, 0, 0, 3},
                                        {2, 3, 0},
                                        {0, 0, 0},
                                        {0, 1, 0},
                                        {5, 9, 1, 7, 2, 2, 8, 3}};
  for (const Lengths& lengths : batches) {
    const OpTest batch = make(lengths);
    const testing::ScopedTrace trace(batch.where_.file, batch.where_.line,
                                     "lengths " + testing::PrintToString(lengths));
    std::vector<std::vector<Tensor>> parts(slots.size());
    for (int64_t i = 0; i < std::ssize(lengths); ++i) {
      OpTest alone = batch;
      for (auto& [slot, tensor, role] : alone.arguments_) {
        if (role == Role::kPerSequence) tensor = Cut(tensor, 0, i, i + 1);
        if (role == Role::kFeed && !tensor.lod().empty()) tensor = CutSequences(tensor, i, i + 1);
      }
      const std::vector<Tensor> results = Must(alone.RunWith(slots, {.optimize = false}));
      for (size_t slot = 0; slot < slots.size(); ++slot) parts[slot].push_back(results[slot]);
    }
    const std::vector<Tensor> whole = batch.Run(slots);
    for (size_t slot = 0; slot < slots.size(); ++slot) {
      EXPECT_TRUE(Near(whole[slot], Joined(parts[slot]), batch.tolerance_)) << "in " << slots[slot];
    }
  }

  // A rank of a job may have no example at all.
  OpTest none = make(batches[0]);
  for (auto& [slot, tensor, role] : none.arguments_) {
    if (role == Role::kPerSequence || (role == Role::kFeed && !tensor.lod().empty())) {
      tensor = internal::NoSequences(tensor, tensor.lod().levels());
    }
  }
  const testing::ScopedTrace trace(none.where_.file, none.where_.line, "no sequences");
  for (const Tensor& result : none.Run(slots)) EXPECT_EQ(result.shape()[0], 0);
}

}  // namespace lode::test
