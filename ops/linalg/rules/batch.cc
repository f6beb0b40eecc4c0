// Where the examples of a batch go in a product of matrices.
#include "framework/op/batch_rule.h"
#include "ops/linalg/args.h"

namespace lode::kernels {
namespace {

constexpr int kContracted = -2;

// The axis of the product at which one factor has its examples.
int AxisInProduct(const BatchOperand& factor, const BatchOperand& other, bool is_left,
                  bool transposed, int out_rank) {
  const int from_end = factor.rank() - factor.axis();
  if (from_end > 2) return out_rank - from_end + (other.rank() == 1 ? 1 : 0);
  if (factor.rank() == 1 || (from_end == 1) == (is_left != transposed)) return kContracted;
  return out_rank - (is_left && other.rank() > 1 ? 2 : 1);
}

}  // namespace

void FollowMatmul(BatchCall& call) {
  const auto [trans_x, trans_y] = call.attrs_as<MatmulAttrs>();
  BatchOperand& x = *call.input("X");
  BatchOperand& y = *call.input("Y");
  if (!x.has_examples() && !y.has_examples()) return;
  const int rank = call.output().rank();
  const int of_x = x.has_examples() ? AxisInProduct(x, y, true, trans_x, rank) : kNoAxis;
  const int of_y = y.has_examples() ? AxisInProduct(y, x, false, trans_y, rank) : kNoAxis;
  if (of_x == kContracted && of_y == kContracted && IsFloating(x.dtype)) {
    call.mixing = Mixing::kSum;
    x.followed = y.followed = true;
  }
  if (of_x == kContracted || of_y == kContracted) return;
  const BatchOperand& leader = x.has_examples() ? x : y;
  const BatchOperand& other = x.has_examples() ? y : x;
  const int axis = x.has_examples() ? of_x : of_y;
  // Where the examples are whole matrices, the other factor has a matrix for each or one for all.
  const int from_end = leader.rank() - leader.axis();
  const bool agrees = other.has_examples()
                          ? of_x == of_y
                          : from_end <= 2 || other.Broadcasts(other.rank() - from_end);
  if (!agrees) return call.Mix(leader, axis);
  call.Follow(x, axis);
  call.Follow(y, axis);
}

void FollowSquareMatrices(BatchCall& call) { FollowAcross(call, {-2, -1}); }

}  // namespace lode::kernels
