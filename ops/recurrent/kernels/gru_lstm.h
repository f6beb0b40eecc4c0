// gru, gru_unit, lstm and recurrent_layers, in one form.
#pragma once

#include "ops/elementwise/kernels/optional.h"
#include "ops/recurrent/args.h"
#include "ops/recurrent/kernels/layer_steps.h"

namespace lode::kernels {

RecurrentCell CellOf(const GruAttrs& attrs);
RecurrentCell CellOf(const GruUnitAttrs& attrs);
RecurrentCell CellOf(const LstmAttrs& attrs);

struct RaggedLayer {
  static RaggedLayer Of(const GruArgs& op);
  static RaggedLayer Of(const GruUnitArgs& op);
  static RaggedLayer Of(const LstmArgs& op);
  static RaggedLayer Of(const RecurrentLayersArgs& op, size_t index);

  // Checks the inputs, and shapes the outputs as if this layer were alone.
  absl::Status Infer() const;

  int64_t size() const { return weight.shape[packed ? 1 : 0]; }
  // What has a row for each step, and the LoD.
  const Operand& steps() const { return input_rows != nullptr ? *input_rows : input; }

  template <class T>
  Recurrence<T> On(Side side) const {
    return {.cell = cell,
            .size = size(),
            .sequences = cell.single_step ? Sequences::Padded(input.rows(), 1)
                                          : Sequences::Ragged(steps(), side),
            .longest = cell.single_step ? 1 : LongestSequence(steps().lod),
            .input = input.as<T>(),
            .weights = weight.as<T>(),
            .hidden = hidden.rows() > 0 ? hidden.as<T>() + first_column : nullptr,
            .hidden_stride = hidden.shape[1],
            .bias = ElementsOrNull<T>(bias),
            .initial_hidden = ElementsOrNull<T>(initial_hidden),
            .initial_cell = ElementsOrNull<T>(initial_cell),
            .cells = ElementsOrNull<T>(cells),
            .reset_states = ElementsOrNull<T>(reset_states),
            .gates = ElementsOrNull<T>(gates),
            .input_rows = ElementsOrNull<int64_t>(input_rows)};
  }

  RecurrentCell cell;
  const Operand& input;
  const Operand& weight;
  Operand& hidden;
  const Operand* bias;
  const Operand* initial_hidden;
  const Operand* initial_cell = nullptr;
  Operand* cells = nullptr;
  Operand* reset_states = nullptr;
  Operand* gates = nullptr;
  const Operand* input_rows = nullptr;
  bool packed = false;
  int64_t first_column = 0;  // Of `hidden`.
};

}  // namespace lode::kernels
