// The gradient of an op that only moves elements is its own RunCopies, given the gradients in place
// of its operands, with every copy turned round.
#pragma once

#include "ops/shape/kernels/copier.h"

namespace lode::kernels {

// How often an op reads each element of its inputs.
enum class Reads { kOnce, kAtMostOnce, kRepeatedly };

// Unless the op reads each element once, what it reads must hold zeros beforehand. Copies keep
// their order, so none may read what another writes.
class ReverseCopier final : public Copier {
 public:
  ReverseCopier(Copier& copier, Reads reads) : copier_(copier), reads_(reads) {}

  absl::Status Copy(const StridedView& to, const StridedView& from) override {
    return reads_ == Reads::kRepeatedly ? Add(to, from) : copier_.Copy(from, to);
  }
  absl::Status Add(const StridedView& to, const StridedView& from) override {
    return copier_.Add(from, to);
  }
  absl::Status Fill(const StridedView&, const void*) override { return absl::OkStatus(); }
  absl::Status Put(void*, const void*, size_t) override { return absl::OkStatus(); }
  absl::Status Interleave(Direction direction, InputList parts, const Operand& whole,
                          int64_t rows) override {
    const Direction back = direction == Direction::kJoin ? Direction::kSplit : Direction::kJoin;
    return copier_.Interleave(back, parts, whole, rows);
  }

 private:
  Copier& copier_;
  Reads reads_;
};

// The gradient of an output, to stand in for it. A ReverseCopier only reads it.
inline Operand& AsOutput(const Operand& gradient) { return const_cast<Operand&>(gradient); }
inline OutputList AsOutput(InputList gradients) {
  return {const_cast<Operand* const*>(gradients.data()), gradients.size()};
}

}  // namespace lode::kernels
