#include "tests/support/random_program.h"

#include <random>

#include "ops/layers/control_flow.h"
#include "ops/ops.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

constexpr int64_t kWidth = 8;
constexpr int64_t kVocabulary = 30;

// Every value has kWidth columns, and a row for each token or else for each sequence. Every op
// keeps its values small, so that rounding does not grow from op to op.
class Generator {
 public:
  Generator(int seed, const std::vector<std::string>& guards)
      : random_(seed), guards_(guards), builder_(seed) {}

  RandomProgram Run() {
    ids_ = builder_.Input("ids", {-1, 1}, DType::kInt64, /*lod_level=*/1);
    tokens_ = {builder_.Input("tokens", {-1, kWidth}, DType::kFloat32, /*lod_level=*/1)};
    dense_ = {builder_.Input("dense", {-1, kWidth})};
    std::string device;
    for (int steps = 4 + Below(20); steps > 0; --steps) {
      if (Below(2) == 0) device = Pick(guards_);
      const DeviceGuard guard(builder_, device);
      Below(3) == 0 ? AddRaggedOp() : dense_.push_back(DenseOp(Pick(dense_), Pick(dense_)));
    }
    const std::vector<Var> fetches = {dense_.back(), tokens_.back(), Pick(dense_), Pick(tokens_)};
    return {Must(builder_.Build(fetches)), builder_.startup()};
  }

 private:
  int Below(size_t limit) { return static_cast<int>(random_() % limit); }

  // Mostly one of the last few, so that programs are deep.
  template <class T>
  T Pick(const std::vector<T>& items) {
    const size_t choices = Below(4) == 0 ? items.size() : std::min<size_t>(items.size(), 4);
    return items[items.size() - 1 - Below(choices)];
  }

  Var Weight(const Shape& shape) {
    return builder_.Parameter(shape, DType::kFloat32,
                              {.initializer = Initializer::Uniform(-0.3F, 0.3F)});
  }

  void AddRaggedOp() {
    const Var x = Pick(tokens_);
    switch (Below(5)) {
      case 0:
        return tokens_.push_back(
            ops::Reshape(ops::LookupTable(Weight({kVocabulary, kWidth}), ids_), {-1, kWidth}));
      case 1:
        return dense_.push_back(ops::SequencePool(x, {.pooltype = "AVERAGE"}));
      case 2:
        return tokens_.push_back(ops::SequenceExpandAs(Pick(dense_), x));
      case 3:
        return tokens_.push_back(ops::SequenceReverse(x));
      default:
        return tokens_.push_back(RowwiseOp(x, Pick(tokens_)));
    }
  }

  Var RowwiseOp(const Var& x, const Var& y) {
    switch (Below(7)) {
      case 0:
        return ops::Scale(ops::ElementwiseAdd(x, y), {.scale = 0.5});
      case 1:
        return ops::ElementwiseMul(ops::Sigmoid(x), y);
      case 2: {
        const Var product = ops::Matmul(x, Weight({kWidth, kWidth}));
        return ops::Tanh(ops::ElementwiseAdd(product, Weight({kWidth})));
      }
      case 3:
        return ops::Relu(ops::ElementwiseSub(x, ops::Tanh(Weight({kWidth}))));
      case 4:
        return ops::Softmax(x);
      case 5: {
        const Var joined = ops::Concat({x, y}, {.axis = 1});
        return ops::Matmul(joined, Weight({2 * kWidth, kWidth}));
      }
      default:
        return ops::Assign(x);
    }
  }

  Var DenseOp(const Var& x, const Var& y) {
    switch (Below(12)) {
      case 0: {  // Sizes from shape arithmetic.
        const Var flat = ops::Tanh(ops::Reshape(x, {-1}));
        return ops::Reshape(flat, {-1, kWidth}, {.shape_var = ops::ShapeOf(y)});
      }
      case 1: {  // Sizes from data.
        const Var finite = ops::MaskedSelect(x, ops::Equal(y, y));
        return ops::Reshape(finite, {-1, kWidth});
      }
      case 2: {
        const std::vector<Var> halves = ops::Split(x, 2, {.axis = 1, .num = 2});
        return ops::Concat({halves[1], halves[0]}, {.axis = 1});
      }
      case 3:
        return Loop(x, y);
      default:
        return RowwiseOp(x, y);
    }
  }

  Var Loop(const Var& x, const Var& y) {
    const Var iterations = ops::FillConstant(builder_, {1}, {.value = 1.0 * Below(3)});
    const auto body = [&](const Vars& state) -> Vars {
      const DeviceGuard guard(builder_, Pick(guards_));
      return {ops::Increment(state[0]), RowwiseOp(state[1], y)};
    };
    return While([&](const Vars& state) { return ops::LessThan(state[0], iterations); }, body,
                 {ops::FillConstant(builder_, {1}), x})[1];
  }

  std::mt19937 random_;
  const std::vector<std::string>& guards_;
  ProgramBuilder builder_;
  Var ids_;
  std::vector<Var> tokens_;
  std::vector<Var> dense_;
};

}  // namespace

RandomProgram MakeRandomProgram(int seed, const std::vector<std::string>& guards) {
  return Generator(seed, guards).Run();
}

TensorMap RandomProgramFeeds(int seed, int sequences) {
  std::mt19937 random(seed);
  Lengths lengths = {3};
  while (std::ssize(lengths) < sequences) lengths.push_back(static_cast<int64_t>(random() % 6));
  return {{"ids", RandomIdSequences(lengths, kVocabulary, seed)},
          {"tokens", RandomSequences(lengths, {kWidth}, seed)},
          {"dense", Random({sequences, kWidth}, seed + 1)}};
}

void CheckRandomGuardedProgram(int seed) {
  SCOPED_TRACE(seed);
  const auto [program, startup] = MakeRandomProgram(seed, {"", "cpu", "gpu:0", "gpu:1"});
  Runnable reference(program, startup, {.optimize = false, .guards = {{"*", "cpu"}}});
  Runnable placed(program, startup,
                  {.optimize = seed % 4 != 0, .place = seed % 2 == 0 ? CUDAPlace(0) : CPUPlace()});
  for (const int sequences : {2, 9, 1}) {
    const TensorMap first = RandomProgramFeeds(seed, sequences);
    const TensorMap second = RandomProgramFeeds(seed + 1, sequences + 2);
    PendingRun earlier = placed.plan.Start(placed.scope, first);
    PendingRun later = placed.plan.Start(placed.scope, second);
    ASSERT_TRUE(AllNear(Must(earlier.Finish()), reference.Run(first)));
    ASSERT_TRUE(AllNear(Must(later.Finish()), reference.Run(second)));
  }
}

}  // namespace lode::test
