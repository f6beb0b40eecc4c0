#include "ops/recurrent/kernels/rnn.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "ops/simd/matmul/gemm.h"

namespace lode::kernels {
namespace {

template <class T>
struct PlainRnnKernels {
  absl::Status Zero(T* data, int64_t count) const {
    std::fill_n(data, count, 0);
    return absl::OkStatus();
  }
  absl::Status Project(const InputProjection<T>& p) const {
    for (int64_t row = 0; row < p.rows; ++row) {
      const T* in = p.in + row * p.depth;
      for (int64_t c = 0; c < p.columns; ++c) {
        p.out[row * p.columns + c] =
            std::inner_product(in, in + p.depth, p.weights + c * p.depth, p.bias[c]);
      }
    }
    return absl::OkStatus();
  }
  absl::Status Recur(absl::Span<const Recurrence<T>> directions) const {
    for (const Recurrence<T>& direction : directions) RecurPlainly(direction, scratch);
    return absl::OkStatus();
  }

  Scratch& scratch;
};

struct PackedRnnKernels : PlainRnnKernels<float> {
  static absl::Status Project(const InputProjection<float>& p) {
    simd::Gemm({p.rows, p.depth, p.columns}, {p.in, p.depth}, {p.weights}, p.out, p.columns,
               {.bias = p.bias});
    return absl::OkStatus();
  }
  absl::Status Recur(absl::Span<const Recurrence<float>> directions) const {
    for (const Recurrence<float>& direction : directions) RecurWithVectors(direction, scratch);
    return absl::OkStatus();
  }
};

RnnArgs AsRnn(const PackedRnnArgs& op) {
  return {op.input, op.pre_state, op.weight_list, op.sequence_length,
          op.out,   op.state,     op.attrs.rnn,   op.scratch};
}

absl::Status CheckRnnWeights(const RnnArgs& op, bool packed) {
  const int directions = DirectionsOf(op.attrs);
  const int64_t cells = op.attrs.num_layers * directions;
  LODE_REQUIRE(std::ssize(op.weight_list) == 4 * cells, "WeightList has ", op.weight_list.size(),
               " tensors, but needs ", 4 * cells,
               ": two matrices for each layer and direction, and then two biases for each");
  const int gates = CellOf(op.attrs).gates();
  const int64_t size = op.attrs.hidden_size;
  for (int64_t i = 0; i < 2 * cells; ++i) {
    const bool of_state = i % 2 == 1;
    const int64_t input_size = i < 2 * directions ? op.input.shape[2] : directions * size;
    const Shape packed_shape =
        of_state ? Shape{gates, size, kUnknown} : Shape{input_size, kUnknown};
    const Shape shape = {gates * size, of_state ? size : input_size};
    LODE_REQUIRE(Compatible(op.weight_list[i]->shape, packed ? packed_shape : shape), "tensor ", i,
                 " of WeightList must have shape ", shape, " to suit hidden_size ", size,
                 " and an Input of shape ", op.input.shape);
    LODE_RETURN_IF_ERROR(CheckShape("WeightList", *op.weight_list[2 * cells + i], {gates * size}));
  }
  return absl::OkStatus();
}

absl::Status InferRnn(const RnnArgs& op, bool packed) {
  const RnnAttrs& attrs = op.attrs;
  LODE_REQUIRE(std::min(attrs.hidden_size, attrs.num_layers) > 0 &&
                   std::max(attrs.hidden_size, attrs.num_layers) <= INT_MAX,
               "hidden_size is ", attrs.hidden_size, " and num_layers is ", attrs.num_layers,
               ", but both must be from 1 to ", INT_MAX);
  LODE_REQUIRE(attrs.is_test || attrs.dropout_prob == 0 || attrs.num_layers == 1,
               "dropout_prob is ", attrs.dropout_prob,
               ", but dropout between layers is not implemented; set is_test");
  LODE_RETURN_IF_ERROR(CheckRank("Input", op.input, 3));
  LODE_RETURN_IF_ERROR(CheckRnnWeights(op, packed));
  const int64_t count = op.input.shape[1];
  if (op.sequence_length != nullptr) {
    LODE_RETURN_IF_ERROR(CheckOneValueEach("SequenceLength", *op.sequence_length, count));
  }
  const size_t states = attrs.mode == RnnMode::kLstm ? 2 : 1;
  LODE_REQUIRE(op.pre_state.size() == states && op.state.size() <= states, "PreState has ",
               op.pre_state.size(), " tensors and State has ", op.state.size(),
               ", but this mode has ", states, " states");
  const Shape state = {attrs.num_layers * DirectionsOf(attrs), count, attrs.hidden_size};
  for (const Operand* initial : op.pre_state) {
    LODE_RETURN_IF_ERROR(CheckShape("PreState", *initial, state));
  }
  for (Operand* last : op.state) last->shape = state;
  op.out.shape = op.input.shape.With(2, DirectionsOf(attrs) * attrs.hidden_size);
  return absl::OkStatus();
}

}  // namespace

RecurrentCell CellOf(const RnnAttrs& attrs) {
  using enum RecurrentCell::Kind;
  return {.kind = attrs.mode == RnnMode::kLstm  ? kRnnLstm
                  : attrs.mode == RnnMode::kGru ? kRnnGru
                                                : kRnnSimple,
          .gate = GateFunction::kSigmoid,
          .candidate = attrs.mode == RnnMode::kRnnRelu ? GateFunction::kRelu : GateFunction::kTanh,
          .cell = GateFunction::kTanh};
}

absl::Status Infer(const RnnArgs& op) { return InferRnn(op, /*packed=*/false); }

absl::Status RunCpu(const RnnArgs& op) {
  LODE_RETURN_IF_ERROR(RnnSequences(op).CheckLengths());
  return VisitFloat(op.input.dtype, [&]<class T>(T) {
    return RunRnnLayers<T>(op, PlainRnnKernels<T>{op.scratch});
  });
}

absl::Status Infer(const PackedRnnArgs& op) { return InferRnn(AsRnn(op), /*packed=*/true); }

absl::Status RunCpu(const PackedRnnArgs& op) {
  LODE_RETURN_IF_ERROR(RnnSequences(AsRnn(op)).CheckLengths());
  return RunRnnLayers<float>(AsRnn(op), PackedRnnKernels{{op.scratch}});
}

absl::Status Infer(const PackInputWeightsArgs& op) {
  LODE_RETURN_IF_ERROR(CheckShape("WeightList", op.x, {op.attrs.columns, kUnknown}));
  op.out.shape = {op.x.shape[1], simd::PackedMatrixSize(1, op.attrs.columns)};
  return absl::OkStatus();
}

absl::Status RunCpu(const PackInputWeightsArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const int64_t depth = op.x.shape[1];
  simd::PackMatrix({op.x.as<float>(), 1, depth}, depth, op.attrs.columns, op.out.as<float>());
  return absl::OkStatus();
}

}  // namespace lode::kernels
