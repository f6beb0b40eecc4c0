// `make sanitize` runs these under ThreadSanitizer.
#include <functional>
#include <thread>

#include "ops/layers/layers.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "ops/optimizer/optimizer.h"
#include "tests/support/programs.h"
#include "tests/support/random_program.h"

namespace lode::test {
namespace {

// Eight threads make their first calls together, each on feeds of its own, while another trims.
void ExpectThreadsAgree(const Program& program, const Program& startup, int calls,
                        const std::function<TensorMap(int thread)>& feeds_of) {
  Runnable reference(program, startup, {.optimize = false});
  std::vector<std::pair<TensorMap, std::vector<Tensor>>> work;
  for (int thread = 1; thread <= 8; ++thread) {
    work.emplace_back(feeds_of(thread), reference.Run(feeds_of(thread)));
  }
  for (const bool frozen : {false, true}) {
    Scope scope(reference.scope.tensors());
    const Plan plan = Must(frozen ? Plan::CompileFrozen(program, scope, {.threads = 3})
                                  : Plan::Compile(program, {.threads = 3}));
    std::vector<std::jthread> threads;
    threads.reserve(work.size());
    for (const auto& own : work) {
      threads.emplace_back([&] {
        for (int i = 0; i < calls; ++i) {
          ASSERT_TRUE(AllNear(Must(plan.Run(scope, own.first)), own.second, {1e-4, 1e-4}));
        }
      });
    }
    for (int i = 0; i < calls; ++i) {
      plan.Trim();
      for (const auto& [name, tensor] : scope.tensors()) scope.Set(name, tensor);
    }
  }
}

TEST(Threads, ShareRandomPrograms) {
  for (const int seed : {7, 8, 9}) {
    const RandomProgram made = MakeRandomProgram(seed);
    ExpectThreadsAgree(made.main, made.startup, 50,
                       [](int thread) { return RandomProgramFeeds(thread, 5 * thread); });
  }
}

TEST(Threads, ShareConvolutionsAndRecurrentLayers) {
  ProgramBuilder b;
  Var image = b.Input("image", {1, 16, -1, 24});
  image = ops::Relu(nn::BatchNorm(nn::Conv2d(image, 32, {3, 3}, {.paddings = {1, 1}})));
  image = nn::Conv2d(nn::Conv2d(image, 32, {3, 3}, {.groups = 32}), 16, {1, 1});
  const Var words = nn::Embedding(b.Input("words", {-1, 1}, DType::kInt64, 1), 50, 32);
  const Var forward = nn::DynamicGru(nn::Linear(words, 3 * 32), 32);
  const Var backward =
      nn::DynamicLstm(nn::Linear(forward, 4 * 32), 32, {.is_reverse = true}).hidden;
  ExpectThreadsAgree(Must(b.Build({image, ops::SequencePool(backward)})), b.startup(), 10,
                     [](int thread) -> TensorMap {
                       return {{"image", Random({1, 16, 8 + 3 * thread, 24}, thread)},
                               {"words", RandomIdSequences(Lengths(4 * thread, 9), 50, thread)}};
                     });
}

TEST(Threads, LoseNoStepOfTrainingWhileOthersRead) {
  ProgramBuilder b;
  const Var w = b.Parameter({64}, DType::kFloat32, {"w", Initializer::Constant(0)});
  const Plan read = Must(Plan::Compile(Must(b.Build({ops::ReduceMax(w) - ops::ReduceMin(w)}))));
  const Var loss = ops::ReduceSum(w);
  optimizer::Minimize(loss, {.learning_rate = 1.0});
  Runnable train(b, {loss});
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&] {
      for (int step = 0; step < 50; ++step) {
        train.Run();
        ASSERT_EQ(Must(read.Run(train.scope))[0].values<float>()[0], 0) << "saw half a step";
      }
    });
  }
  threads.clear();
  EXPECT_EQ(train.scope.tensors().at("w").values<float>()[0], -400);
}

}  // namespace
}  // namespace lode::test
