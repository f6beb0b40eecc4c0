// Where the examples of a batch go in the sequence ops that do more than follow rows.

#include "framework/op/batch_rule.h"
#include "ops/sequence/args.h"

namespace lode::kernels {

void FollowSequencePad(BatchCall& call) {
  FollowRows(call);
  const bool to_longest = call.attrs_as<SequencePadAttrs>().padded_length < 0;
  if (call.first().followed && to_longest) call.mixing = Mixing::kPadding;
}

void FollowSequenceMask(BatchCall& call) {
  BatchOperand& lengths = call.first();
  call.Follow(lengths, lengths.axis());
  const bool to_longest = call.IsFixed("maxlen") && call.attrs_as<SequenceMaskAttrs>().maxlen < 0;
  if (lengths.followed && to_longest) call.mixing = Mixing::kPadding;
}

// Offsets that are given as numbers are those of the whole batch.
void FollowLodReset(BatchCall& call) {
  const BatchOperand* source = call.input("Y");
  if (source != nullptr && source->ragged) call.Follow({"X", "Y"}, 0, 0);
}

}  // namespace lode::kernels
