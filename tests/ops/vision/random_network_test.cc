#include <random>

#include "tests/ops/vision/network.h"

namespace lode::test {
namespace {

// Grows a network whose layers read recent results, so that rewrites meet shared values, fetched
// ones and each other.
class RandomNetwork {
 public:
  RandomNetwork(int seed, bool training) : random_(seed), training_(training), net_(training) {
    const Shape shape = {Pick({1, 2}), Pick({1, 3, 13}), Pick({1, 4, 7}), Pick({2, 5, 12})};
    maps_.push_back({net_.Image(shape), shape[1], 0});
  }

  void Check() {
    std::vector<Var> fetches;
    for (int layer = 0; layer < 14; ++layer) {
      maps_.push_back(Layer(maps_[maps_.size() - 1 - (OneIn(5) ? random_() % maps_.size() : 0)]));
      if (OneIn(10) || layer == 13) fetches.push_back(maps_.back().var);
    }
    if (!training_) return net_.ExpectSameResults(fetches);
    for (Var& fetch : fetches) fetch = ops::Mean(ops::Tanh(fetch));
    for (const Var& gradient : net_.GradientsOf(fetches)) fetches.push_back(gradient);
    net_.ExpectSameResults(fetches);
  }

 private:
  struct Map {
    Var var;
    int64_t channels;
    int level;  // How often its size has been doubled.
  };

  bool OneIn(unsigned count) { return random_() % count == 0; }
  int64_t Pick(std::vector<int64_t> choices) { return choices[random_() % choices.size()]; }

  // An earlier map that can be brought to the size of `x`, and is.
  Map Partner(const Map& x) {
    Map other = maps_[random_() % maps_.size()];
    if (other.level > x.level) return x;
    if (other.level < x.level)
      other.var = Network::Upsample(other.var, 1 << (x.level - other.level));
    return other;
  }

  Map Layer(Map x) {
    const int64_t c = x.channels;
    const int64_t wide = Pick({2, 16, 21});
    const int64_t size = Pick({1, 1, 3});
    // clang-format off
    switch (random_() % 14) {
      case 0: case 1: case 2: return {Dense(x, wide, size), wide, x.level};
      case 3: x.var = net_.Conv(x.var, c, c, 3, {.paddings = {}, .groups = c}); break;
      case 4: x.var = net_.Norm(x.var, c); break;
      case 5: x.var = OneIn(2) ? ops::Relu(x.var) : ops::HardSwish(x.var); break;
      case 6: x.var = x.var * net_.Weights({1}, 0.5, 1) + net_.Weights({Pick({1, c}), 1, 1}); break;
      case 7: x.var = x.var * net_.Gate(x.var, c); break;
      case 8: x.var = Pool(x.var); break;
      case 9: case 10: return Sum(x, Partner(x));
      case 11: return Join(x, Partner(x));
      default: return Enlarge(x, wide);
    }
    // clang-format on
    return x;
  }

  // Upsampling makes ties, which rounding would break in different ways for the gradient.
  Var Pool(Var x) const {
    return ops::Pool2d(
        x, {.pooling_type = training_ ? "avg" : "max", .ksize = {3, 3}, .paddings = {1, 1}});
  }

  // The weights keep values near 1, for which the tolerance is meant.
  Var Dense(const Map& x, int64_t outputs, int64_t size) {
    const float bound = 1 / std::sqrt(static_cast<float>(x.channels * size * size));
    return ops::Conv2d(x.var, net_.Weights({outputs, x.channels, size, size}, -bound, bound),
                       {.paddings = {size / 2, size / 2}});
  }

  Map Sum(const Map& x, const Map& y) {
    return {(x.channels == y.channels ? x.var : Dense(x, y.channels, 1)) + y.var, y.channels,
            x.level};
  }

  static Map Join(const Map& x, const Map& y) {
    return {ops::Concat({y.var, x.var}, {.axis = 1}), x.channels + y.channels, x.level};
  }

  Map Enlarge(const Map& x, int64_t outputs) {
    if (x.level == 2) return x;
    if (!OneIn(3)) return {Network::Upsample(x.var, 2), x.channels, x.level + 1};
    const Var filter = net_.Weights({x.channels, outputs, 2, 2});
    return {ops::Conv2dTranspose(x.var, filter, {.strides = {2, 2}}), outputs, x.level + 1};
  }

  std::mt19937 random_;
  bool training_;
  Network net_;
  std::vector<Map> maps_;
};

TEST(RandomNetworks, EqualTheReferencePath) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    RandomNetwork(seed, /*training=*/false).Check();
  }
}

TEST(RandomNetworks, HaveTheGradientsOfTheReferencePath) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    RandomNetwork(seed, /*training=*/true).Check();
  }
}

}  // namespace
}  // namespace lode::test
