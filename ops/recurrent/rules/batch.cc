// Where the examples of a batch go in `rnn`, whose steps come first.

#include "framework/op/batch_rule.h"
#include "ops/recurrent/args.h"

namespace lode::kernels {

// The steps come first, and so do the layers of a state.
void FollowRnn(BatchCall& call) {
  BatchOperand* lengths = call.input("SequenceLength");
  if (lengths != nullptr && lengths->axis() != 0) return;
  if (call.Follow({"Input", "PreState"}, 1, 1) && lengths != nullptr) call.Follow(*lengths, 1);
}

}  // namespace lode::kernels
