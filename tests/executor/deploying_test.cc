// What a service counts on as the sizes of its requests change.
#include "lode/lode.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

// Scores each column of a line of text, as a recogniser does.
Var ColumnScores(ProgramBuilder& b) {
  const Var image = b.Input("x", {-1, 3, 5, -1});
  const Var strokes = ops::Relu(nn::BatchNorm(nn::Conv2d(image, 8, {3}, {.paddings = {0, 1}})));
  return ops::Sigmoid(nn::Conv2d(strokes, 4, {3, 1}));
}

TensorMap Lines(int64_t count, int64_t width) { return {{"x", Random({count, 3, 5, width})}}; }

Var SentenceScores(ProgramBuilder& b) {
  const Var words = nn::Embedding(b.Input("x", {-1, 1}, DType::kInt64, /*lod_level=*/1), 9, 16);
  const Var states = nn::DynamicGru(nn::SequenceConv(words, 3 * 16, /*window=*/3), 16);
  return ops::SequencePool(nn::DynamicLstm(nn::Linear(states, 4 * 16), 16).hidden);
}

TensorMap Sentences(int64_t count, int64_t length) {
  return {{"x", RandomIdSequences(Lengths(count, length), 9)}};
}

// What a plan keeps after this one request.
size_t WorkingBytes(Runnable& model, const TensorMap& feeds) {
  model.plan.Trim();
  model.Run(feeds);
  const size_t held = GetMemoryStats().host_bytes;
  model.plan.Trim();
  return held - GetMemoryStats().host_bytes;
}

TEST(Deploying, MemoryLevelsOffOverTwoThousandWidthsAndTrimReturnsIt) {
  ProgramBuilder b;
  Runnable model(b, {ColumnScores(b)}, {.threads = 1});
  const size_t widest = WorkingBytes(model, Lines(1, 2000));
  const size_t idle = GetMemoryStats().host_bytes;
  const std::vector<float> blank(3 * 5 * 2000);
  for (int i = 0; i < 2000; ++i) {
    const int width = 1 + i * 769 % 2000;
    model.Run({{"x", Must(Tensor::FromBytes(DType::kFloat32, {1, 3, 5, width}, blank.data(),
                                            sizeof(float) * 3 * 5 * width))}});
  }
  EXPECT_LT(GetMemoryStats().host_bytes - idle, 3 * widest);
  model.plan.Trim();
  EXPECT_EQ(GetMemoryStats().host_bytes, idle);
}

TEST(Deploying, ANewWidthAllocatesNoMoreThanAKnownOne) {
  ProgramBuilder b;
  Runnable model(b, {ColumnScores(b)}, {.threads = 1});
  const auto allocations = [&](const TensorMap& feeds) {
    const int64_t before = GetMemoryStats().host_allocations;
    model.Run(feeds);
    return GetMemoryStats().host_allocations - before;
  };
  for (int warming = 0; warming < 2; ++warming) model.Run(Lines(1, 320));
  const int64_t known = allocations(Lines(1, 320));
  for (const int width : {319, 7, 100, 257})
    EXPECT_EQ(allocations(Lines(1, width)), known) << width;
}

TEST(Deploying, ABatchGivesWhatItsRowsGiveOneByOne) {
  ProgramBuilder b;
  Runnable model(b, {ColumnScores(b)});
  const auto row = [](const Tensor& batch, int64_t index) {
    const int64_t size = batch.numel() / batch.shape()[0];
    const auto values = batch.values<float>().subspan(index * size, size);
    return Dense(batch.shape().With(0, 1), {values.begin(), values.end()});
  };
  const TensorMap feeds = Lines(6, 37);
  const Tensor together = model.Run(feeds)[0];
  for (int i = 0; i < 6; ++i) {
    EXPECT_TRUE(Near(model.Run({{"x", row(feeds.at("x"), i)}})[0], row(together, i))) << i;
  }
}

TEST(Deploying, MemoryGrowsInProportionToBatchAndLength) {
  for (const auto& [scores, request] :
       {std::pair(&ColumnScores, &Lines), std::pair(&SentenceScores, &Sentences)}) {
    for (const bool train : {false, true}) {
      ProgramBuilder b;
      const Var loss = ops::Mean(scores(b));
      if (train) optimizer::Minimize(loss, {});
      Runnable model(b, {loss}, {.threads = 1});
      const size_t usual = WorkingBytes(model, request(8, 40));
      for (const TensorMap& tenfold : {request(80, 40), request(8, 400)}) {
        const size_t bytes = WorkingBytes(model, tenfold);
        EXPECT_GT(bytes, usual) << tenfold.at("x");
        EXPECT_LT(bytes, 11 * usual) << tenfold.at("x");
      }
    }
  }
}

}  // namespace
}  // namespace lode::test
