// Random arithmetic that is rich in what the rewrites look for, and in near misses.
#include <algorithm>
#include <array>
#include <random>

#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "tests/support/rewrite_test.h"

namespace lode::test {
namespace {

// Every size is kSize or 1, so any two values broadcast and nearly any two multiply.
class RandomArithmetic {
 public:
  static constexpr int64_t kSize = 3;

  explicit RandomArithmetic(int seed) : random_(seed) {
    values_ = {test_.Feed(Data({kSize, kSize, kSize}), Below(4))};
    for (int step = 0; step < 12; ++step) values_.push_back(Next(Recent()));
  }

  void Check() {
    test_.ExpectSameResults({values_.back(), Below(2) == 0 ? Recent() : values_[0]}, {1e-4, 1e-4});
  }

 private:
  int Below(size_t limit) { return static_cast<int>(random_() % limit); }
  Tensor Data(const Shape& shape) { return Random(shape, Below(1000)); }
  Var Recent() {
    return values_.rbegin()[Below(3) > 0 ? 0 : Below(std::min<size_t>(values_.size(), 4))];
  }
  double Number() { return std::array{1.0, 0.5, -1.0, 3.0, 0.0}[Below(5)]; }

  Var Leaf() {
    Shape shape;
    for (int rank = Below(4); rank > 0; --rank) shape.Append(Below(3) == 0 ? 1 : kSize);
    return Below(2) == 0 ? test_.Weight(Data(shape)) : test_.Feed(Data(shape), Below(2));
  }

  Var Next(Var x) {
    const Var other = Below(2) == 0 ? values_[Below(values_.size())] : Leaf();
    const bool flag = Below(2) == 0;
    const double number = Number();
    const int axis = Below(2) == 0 ? -1 : Below(3);
    switch (Below(14)) {
      case 0:
        return flag ? x + other : other + x;
      case 1:
        return flag ? x * Recent() : other * x;
      case 2:
        return flag ? x + number : number - x;
      case 3:
        return flag ? x * number : x / 2;
      case 4:
        return flag ? ops::Sigmoid(x) : ops::Tanh(x);
      case 5:
        return flag ? ops::Relu6(x) : ops::HardSigmoid(x);
      case 6:
        return ops::Matmul(x, test_.Weight(Data({kSize, kSize})), {.trans_y = flag});
      case 7:
        return ops::Matmul(x, Recent(), {.trans_x = axis == 0, .trans_y = flag});
      case 8:
        return ops::Matmul(ops::Softmax(x, {.axis = axis}), values_[0], {.trans_y = flag});
      case 9:
        return ops::Matmul(values_[0], x, {.trans_y = flag});
      case 10: {
        std::vector<int64_t> order = {0, 1, 2};
        std::swap(order[Below(3)], order[2]);
        std::swap(order[Below(2)], order[1]);
        return ops::Transpose(x, order);
      }
      case 11:
        return ops::ElementwiseAdd(x, test_.Weight(Data({kSize})), {.axis = axis});
      case 12:
        return x - ops::ReduceMean(x, {.dim = {axis}, .keep_dim = true});
      default:
        return x /
               ops::Sqrt(ops::ReduceMean(ops::Square(x), {.dim = {axis}, .keep_dim = true}) + 1);
    }
  }

  std::mt19937 random_;
  RewriteTest test_;
  std::vector<Var> values_;
};

TEST(Rewrites, KeepTheResultsOfRandomArithmetic) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(Cat("seed ", seed));
    RandomArithmetic(seed).Check();
  }
}

}  // namespace
}  // namespace lode::test
