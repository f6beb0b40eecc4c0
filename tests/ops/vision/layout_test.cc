#include "tests/ops/vision/network.h"

namespace lode::test {
namespace {

// Max pooling starts a region and fuses with nothing.
class Layout : public testing::Test {
 protected:
  static Var Pool(Var x) { return ops::Pool2d(x, {.ksize = {2, 2}}); }

  void ExpectInside(Var y, std::vector<std::string> kernels, SourceLocation where = {}) {
    kernels.insert(kernels.begin(), "pool2d");
    kernels.emplace_back("pool2d");
    net_.ExpectKernels({Pool(y)}, Region(kernels), where);
  }

  Network net_;
  Var x_ = Pool(net_.Feed(Random({2, 4, 7, 6}), /*known_axes=*/3));
};

TEST_F(Layout, PassesThroughElementwiseOps) {
  ExpectInside(ops::Tanh(x_) * x_, {"tanh", "elementwise_mul"});
  ExpectInside(x_ + net_.Weights({5}), {"elementwise_add"});
  ExpectInside(ops::ElementwiseMax(x_, net_.Weights({4, 6}), {.axis = 1}), {"elementwise_max"});
  ExpectInside(net_.Weights({6, 1}) - x_, {"elementwise_sub"});
  ExpectInside(ops::Prelu(x_, net_.Weights({4}), {.mode = "channel"}), {"prelu"});
  ExpectInside(ops::Softmax(x_, {.axis = 1}), {"softmax"});
}

TEST_F(Layout, PassesThroughShapeOps) {
  const std::vector<Var> halves = ops::Split(x_, 2, {.axis = 1, .num = 2});
  ExpectInside(ops::Concat({halves[1], halves[0]}, {.axis = -1}), {"split", "concat"});
  ExpectInside(ops::Slice(x_, {1, 3}, {1, 0}, {3, 4}), {"slice"});
  ExpectInside(ops::Pad(x_, {0, 0, 1, 2, 3, 0, 0, 1}), {"pad"});
  ExpectInside(ops::PixelShuffle(ops::Concat({x_, x_}, {.axis = 1}), 2),
               {"concat", "pixel_shuffle"});
  const Var volume = ops::Pad3d(ops::Unsqueeze(x_, {2}), {1, 2, 0, 1, 0, 0}, {.mode = "reflect"});
  ExpectInside(ops::Squeeze(volume, {.axes = {2}}), {"pad3d"});
}

TEST_F(Layout, PassesThroughNormsAndResizing) {
  ExpectInside(ops::InstanceNorm(x_), {"group_norm"});
  ExpectInside(ops::Relu(net_.Norm(x_, 4)), {"scale_channels"});
  ExpectInside(ops::BilinearInterpV2(x_, {.scale = {1.5, 2}}), {"bilinear_interp_v2"});
  ExpectInside(x_ * ops::ReduceMean(x_, {.dim = {2, 3}, .keep_dim = true}),
               {"reduce_mean", "elementwise_mul"});
}

TEST_F(Layout, ShufflesChannels) {
  const auto shuffle = [&](const std::vector<int64_t>& grouped, const std::vector<int64_t>& like) {
    return ops::Reshape(ops::Transpose(ops::Reshape(x_, grouped), {0, 2, 1, 3, 4}), like);
  };
  ExpectInside(shuffle({-1, 2, 2, 6, 5}, {-1, 4, 6, 5}), {"shuffle_groups"});
  ExpectInside(shuffle({-1, 3, 2, 2, 5}, {-1, 8, 5, 3}), {"shuffle_groups"});
}

TEST_F(Layout, EndsWithoutATransposition) {
  net_.ExpectKernels({ops::Transpose(x_, {0, 2, 3, 1})}, {"transpose2", "pool2d"});
  net_.ExpectKernels({ops::ArgMax(x_, {.axis = 1})}, {"transpose2", "pool2d", "arg_max"});
  net_.ExpectKernels({ops::ReduceMean(x_, {.dim = {2, 3}})},
                     {"transpose2", "pool2d", "reduce_mean"});
  net_.ExpectKernels({ops::Pool2d(x_, {.global_pooling = true})},
                     {"transpose2", "pool2d", "pool2d"});
  net_.ExpectKernels({ops::ExpandAs(net_.Weights({1}), {.y = x_})},
                     {"transpose2", "pool2d", "expand_as_v2"});
}

TEST_F(Layout, LeavesWhatDependsOnTheOrderOfAxes) {
  net_.ExpectKernels({ops::ReduceMean(x_, {.dim = {2}})},
                     {"transpose2", "pool2d", "transpose2", "reduce_mean"});
  net_.ExpectKernels({x_, Pool(x_)},
                     {"transpose2", "pool2d", "transpose2", "pool2d", "transpose2"});
}

}  // namespace
}  // namespace lode::test
