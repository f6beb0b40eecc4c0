// What kind of recurrent layer an op is.
#pragma once

#include "framework/base/host_device.h"
#include "ops/recurrent/args.h"

namespace lode::kernels {

enum class GateFunction : int;  // Declared by the schema.

struct RecurrentCell {
  // Those of `rnn` follow cuDNN: their weights are transposed, their gates come in another order,
  // and their GRU applies the reset gate after the product.
  enum class Kind { kGru, kLstm, kRnnGru, kRnnLstm, kRnnSimple };

  LODE_HOST_DEVICE bool is_lstm() const { return kind == Kind::kLstm || kind == Kind::kRnnLstm; }
  LODE_HOST_DEVICE bool is_of_rnn() const { return kind != Kind::kGru && kind != Kind::kLstm; }
  LODE_HOST_DEVICE int gates() const { return kind == Kind::kRnnSimple ? 1 : is_lstm() ? 4 : 3; }
  // Of an LSTM. The forget gate follows the input gate, and the output gate is last.
  LODE_HOST_DEVICE int input_gate() const { return is_of_rnn() ? 0 : 1; }
  LODE_HOST_DEVICE int candidate_gate() const { return is_of_rnn() ? 2 : 0; }
  // Those that the hidden state feeds directly. A kGru feeds its last from the reset state.
  LODE_HOST_DEVICE int direct_gates() const { return kind == Kind::kGru ? 2 : gates(); }

  friend bool operator==(const RecurrentCell&, const RecurrentCell&) = default;

  Kind kind = {};
  GateFunction gate = {};
  GateFunction candidate = {};
  GateFunction cell = {};
  bool reverse = false;
  bool origin_mode = false;
  bool peepholes = false;
  bool single_step = false;  // Each row is a sequence, as for gru_unit.
};

// Of layers that run side by side, as the two directions of a bidirectional one do.
struct RecurrentCells {
  static constexpr int kMost = 2;
  RecurrentCell each[kMost];
};

}  // namespace lode::kernels
