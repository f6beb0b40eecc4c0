// Whole training steps on the GPU: every op has a kernel there, and the losses are the CPU's.
#include <gmock/gmock.h>

#include <cstdlib>
#include <functional>
#include <set>

#include "lode/lode.h"
#include "ops/optimizer/optimizer.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

class WholeStep : public testing::Test {
 protected:
  using Batches = std::function<TensorMap(int seed)>;

  void SetUp() override {
    if (std::getenv("LODE_CUDA_PLUGIN") == nullptr) GTEST_SKIP() << "no GPU";
  }

  // The first of `fetches` is the loss. `kernels` must be among those that the GPU runs.
  void ExpectToTrainOnGpu(const std::vector<Var>& fetches, const Batches& batches,
                          const std::vector<std::string>& kernels) const {
    const std::vector<Tensor> expected = Train(fetches, batches, {.optimize = false});
    // The same batch, two updates later.
    EXPECT_LT(expected[2 * fetches.size()].values<float>()[0], expected[0].values<float>()[0]);
    for (const bool optimize : {false, true}) {
      SCOPED_TRACE(optimize ? "optimised" : "op by op");
      const CompileOptions options = {.optimize = optimize, .place = CUDAPlace(0)};
      const Plan plan = Must(Plan::Compile(Must(b.Build(fetches)), options));
      const PlanReport report = Must(plan.Report(batches(0)));
      std::set<std::string> on_gpu;
      for (const StepReport& step : report.steps) {
        if (step.kind != StepReport::Kind::kLaunch) continue;
        if (step.place.is_gpu()) on_gpu.insert(step.kernel);
        EXPECT_TRUE(step.place.is_gpu() || step.view || step.reason == "shape arithmetic")
            << step.kernel << " runs on the host: " << step.reason;
      }
      EXPECT_THAT(on_gpu, testing::IsSupersetOf(kernels));
      const std::vector<Tensor> got = Train(fetches, batches, options);
      EXPECT_TRUE(AllNear(got, expected, {1e-4, 1e-4}));
      EXPECT_TRUE(AllNear(Train(fetches, batches, options), got, {0, 0}));
    }
  }

  ProgramBuilder b;

 private:
  // Each step's fetches, and then the weights and the optimizer's state.
  std::vector<Tensor> Train(const std::vector<Var>& fetches, const Batches& batches,
                            const CompileOptions& options) const {
    Runnable model(b, fetches, options);
    std::vector<Tensor> results;
    for (int step = 0; step < 4; ++step) {
      for (const Tensor& result : model.Run(batches(step % 2))) results.push_back(result);
    }
    for (const auto& [name, tensor] : model.scope.tensors()) results.push_back(tensor);
    return results;
  }
};

TEST_F(WholeStep, OfAConvNet) {
  const auto weights = [&](const Shape& shape) { return b.Parameter(shape, DType::kFloat32); };
  const Var label = b.Input("label", {-1, 1}, DType::kInt64);
  Var x = nn::Conv2d(b.Input("image", {-1, 3, 8, 8}), 8, {3}, {.paddings = {1, 1}});
  x = ops::Pool2d(ops::Relu(nn::BatchNorm(x)), {.ksize = {2, 2}, .strides = {2, 2}});
  x = ops::Tanh(nn::Conv2d(x, 8, {3}, {.paddings = {1, 1}, .groups = 8}));
  x = ops::GroupNorm(nn::Conv2d(x, 12, {1}), 3, {.scale = weights({12}), .bias = weights({12})});
  x = ops::Conv2dTranspose(ops::Tanh(x), weights({12, 6, 2, 2}), {.strides = {2, 2}});
  x = ops::BilinearInterpV2(ops::InstanceNorm(x), {.out_h = 5, .out_w = 6});
  x = ops::Pool2d(ops::Tanh(x), {.pooling_type = "avg", .ksize = {2, 2}, .adaptive = true});
  const Var logits = nn::Linear(ops::Reshape(x, {-1, 24}), 5);
  const Var loss = ops::Mean(ops::SoftmaxWithCrossEntropy(logits, label).loss);
  const auto [scores, best] = ops::TopK(logits, {.k = 2});
  const Var accuracy = ops::Accuracy(scores, best, label).accuracy;
  optimizer::Minimize(loss, {.rule = optimizer::Momentum(), .learning_rate = 0.02});
  ExpectToTrainOnGpu(
      {loss, accuracy},
      [](int seed) -> TensorMap {
        return {{"image", Random({4, 3, 8, 8}, seed)}, {"label", RandomIds({4, 1}, 5, seed)}};
      },
      {"conv2d_backward", "conv2d_transpose_backward", "pool2d_backward", "batch_norm_backward",
       "group_norm_backward", "bilinear_interp_v2_backward", "accuracy"});
}

TEST_F(WholeStep, OfATagger) {
  const Var words = nn::Embedding(b.Input("words", {-1, 1}, DType::kInt64, /*lod_level=*/1), 30, 8);
  const auto direction = [&](bool reverse) {
    return nn::DynamicGru(nn::Linear(words, 3 * 6), 6, {.is_reverse = reverse});
  };
  const Var forward = direction(false);
  const Var emission = nn::Linear(ops::Concat({forward, direction(true)}, {.axis = 1}), 5);
  const Var tags = b.Input("tags", {-1, 1}, DType::kInt64, /*lod_level=*/1);
  const Var loss =
      ops::Mean(ops::LinearChainCrf(emission, nn::CrfTransition(emission, {"crf"}), tags));
  const Var decoded = nn::CrfDecoding(emission, {.transition = {"crf"}});
  optimizer::Minimize(
      loss,
      {.rule = optimizer::Adam(), .learning_rate = 0.01, .clip = optimizer::ClipByGlobalNorm{1}});
  ExpectToTrainOnGpu({loss, decoded},
                     [](int seed) -> TensorMap {
                       const Lengths lengths = {4, 0, 7 - seed, 1, 3};
                       return {{"words", RandomIdSequences(lengths, 30, seed)},
                               {"tags", RandomIdSequences(lengths, 5, seed + 2)}};
                     },
                     {"gru_backward", "linear_chain_crf", "linear_chain_crf_backward"});
}

TEST_F(WholeStep, OfAClickModel) {
  std::vector<Var> pooled;
  for (int slot = 0; slot < 3; ++slot) {
    const Var ids = b.Input(Cat("slot", slot), {-1, 1}, DType::kInt64, /*lod_level=*/1);
    const Var vectors = nn::Embedding(
        ids, 50, 4,
        {.padding_idx = 1, .weight = {slot < 2 ? "items" : "users"}, .is_sparse = true});
    pooled.push_back(ops::SequencePool(vectors, {.pooltype = slot == 0 ? "SUM" : "AVERAGE"}));
  }
  const Var hidden = ops::Relu(nn::Linear(ops::Concat(pooled, {.axis = 1}), 8));
  const Var loss = ops::Mean(
      ops::SigmoidCrossEntropyWithLogits(nn::Linear(hidden, 1), b.Input("click", {-1, 1})));
  optimizer::Minimize(loss, {.rule = optimizer::Adam{.lazy_mode = true},
                             .learning_rate = 0.02,
                             .clip = optimizer::ClipByGlobalNorm{0.1}});
  ExpectToTrainOnGpu({loss},
                     [](int seed) -> TensorMap {
                       return {{"slot0", RandomIdSequences({2, 0, 3, 1}, 50, 3 * seed)},
                               {"slot1", RandomIdSequences({1, 1, 4, 2}, 5, 3 * seed + 1)},
                               {"slot2", RandomIdSequences({0, 0, 2 * seed, 0}, 50, 3 * seed + 2)},
                               {"click", Dense({4, 1}, {1, 0, 1, 0})}};
                     },
                     {"merge_rows", "adam", "sequence_pool_backward"});
}

}  // namespace
}  // namespace lode::test
