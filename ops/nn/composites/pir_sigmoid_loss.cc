// Paddle 3's sigmoid_cross_entropy_with_logits, whose pos_weight differs from Paddle 2.6's.
#include <utility>

#include "framework/io/pir/rule.h"
#include "ops/nn/args.h"

namespace lode::pir {

void SigmoidCrossEntropy(const Op& op, Translator& t) {
  ApplyRule(op, t);
  if (!t.status().ok()) return;
  OpDesc loss = t.TakeLastOp();
  if (loss.inputs.contains("pos_weight")) loss.attrs["weighs_signed_logits"] = true;
  t.Emit(std::move(loss));
}

}  // namespace lode::pir
