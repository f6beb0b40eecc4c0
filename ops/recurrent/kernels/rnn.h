// The layers of `rnn`, on whichever kernels do their arithmetic.
#pragma once

#include "ops/recurrent/kernels/layer_steps.h"

namespace lode::kernels {

RecurrentCell CellOf(const RnnAttrs& attrs);

inline int DirectionsOf(const RnnAttrs& attrs) { return attrs.is_bidirec ? 2 : 1; }

inline Sequences RnnSequences(const RnnArgs& op) {
  return Sequences::Padded(op.input.shape[1], op.input.shape[0], op.sequence_length,
                           /*time_major=*/true);
}

// out[rows, columns] = in[rows, depth] times the transpose of `weights`, plus `bias`.
template <class T>
struct InputProjection {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  const T* in;
  const T* weights;
  const T* bias;
  T* out;
};

// One direction of one layer.
template <class T>
struct RnnPass {
  // `projected` has room for the projection, and `out` for both directions' states.
  static RnnPass Of(const RnnArgs& op, int64_t layer, int direction, const T* in, T* projected,
                    T* out) {
    const Sequences sequences = RnnSequences(op);
    const int directions = DirectionsOf(op.attrs);
    const int64_t size = op.attrs.hidden_size;
    const int64_t rows = sequences.count * sequences.steps;
    const int64_t index = layer * directions + direction;
    const InputList matrices = op.weight_list.subspan(2 * index);
    const InputList biases = matrices.subspan(op.weight_list.size() / 2);
    const auto state = [&](auto list, size_t i) {
      return i < list.size() ? list[i]->template as<T>() + index * sequences.count * size : nullptr;
    };
    RecurrentCell cell = CellOf(op.attrs);
    cell.reverse = direction == 1;
    return {{.rows = rows,
             .depth = layer == 0 ? op.input.shape[2] : directions * size,
             .columns = cell.gates() * size,
             .in = in,
             .weights = matrices[0]->as<T>(),
             .bias = biases[0]->as<T>(),
             .out = projected},
            {.cell = cell,
             .size = size,
             .sequences = sequences,
             .longest = sequences.steps,
             .input = projected,
             .weights = matrices[1]->as<T>(),
             .hidden = rows > 0 ? out + direction * size : nullptr,
             .hidden_stride = directions * size,
             .bias = biases[1]->as<T>(),
             .initial_hidden = state(op.pre_state, 0),
             .initial_cell = state(op.pre_state, 1),
             .last_hidden = state(op.state, 0),
             .last_cell = state(op.state, 1)}};
  }

  InputProjection<T> projection;
  Recurrence<T> recurrence;
};

// `kernels` has Zero(data, count), Project(projection) and Recur(directions), each of which returns
// a Status.
template <class T, class Kernels>
absl::Status RunRnnLayers(const RnnArgs& op, const Kernels& kernels) {
  const int directions = DirectionsOf(op.attrs);
  const int64_t rows = op.input.shape.Product(0, 2);
  const int64_t columns = CellOf(op.attrs).gates() * op.attrs.hidden_size;
  T* projected = op.scratch.Take<T>(MultiplySizes(rows, directions * columns));
  // A layer's input is all projected before its output is written, so Out serves every layer.
  T* out = op.out.as<T>();
  if (op.sequence_length != nullptr) LODE_RETURN_IF_ERROR(kernels.Zero(out, op.out.numel()));

  for (int64_t layer = 0; layer < op.attrs.num_layers; ++layer) {
    Recurrence<T> recurrences[RecurrentCells::kMost];
    for (int direction = 0; direction < directions; ++direction) {
      const auto pass = RnnPass<T>::Of(op, layer, direction, layer == 0 ? op.input.as<T>() : out,
                                       projected + direction * rows * columns, out);
      LODE_RETURN_IF_ERROR(kernels.Project(pass.projection));
      recurrences[direction] = pass.recurrence;
    }
    LODE_RETURN_IF_ERROR(kernels.Recur(absl::MakeConstSpan(recurrences, directions)));
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
