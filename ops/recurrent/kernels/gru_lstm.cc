#include "ops/recurrent/kernels/gru_lstm.h"

namespace lode::kernels {
namespace {

absl::Status RunLayerPlainly(const RaggedLayer& layer, Scratch& scratch) {
  VisitFloat(layer.input.dtype,
             [&]<class T>(T) { RecurPlainly(layer.On<T>(Side::kHost), scratch); });
  return absl::OkStatus();
}

RaggedLayer PackedLayer(const TracedLayerArgs& op) {
  RaggedLayer layer = {op.attrs.cell, op.input, op.weight, op.hidden,
                       op.bias,       op.h0,    op.c0,     op.cell};
  layer.packed = true;
  return layer;
}

}  // namespace

RecurrentCell CellOf(const GruAttrs& attrs) {
  return {.kind = RecurrentCell::Kind::kGru,
          .gate = attrs.gate_activation,
          .candidate = attrs.activation,
          .reverse = attrs.is_reverse,
          .origin_mode = attrs.origin_mode};
}

RecurrentCell CellOf(const GruUnitAttrs& attrs) {
  return {.kind = RecurrentCell::Kind::kGru,
          .gate = static_cast<GateFunction>(attrs.gate_activation),
          .candidate = static_cast<GateFunction>(attrs.activation),
          .origin_mode = attrs.origin_mode,
          .single_step = true};
}

RecurrentCell CellOf(const LstmAttrs& attrs) {
  return {.kind = RecurrentCell::Kind::kLstm,
          .gate = attrs.gate_activation,
          .candidate = attrs.candidate_activation,
          .cell = attrs.cell_activation,
          .reverse = attrs.is_reverse,
          .peepholes = attrs.use_peepholes};
}

RaggedLayer RaggedLayer::Of(const GruArgs& op) {
  return {CellOf(op.attrs), op.input, op.weight, op.hidden, op.bias, op.h0};
}

RaggedLayer RaggedLayer::Of(const GruUnitArgs& op) {
  RaggedLayer layer = {CellOf(op.attrs), op.input, op.weight, op.hidden, op.bias, &op.hidden_prev};
  layer.reset_states = op.reset_hidden_prev;
  layer.gates = op.gate;
  return layer;
}

RaggedLayer RaggedLayer::Of(const LstmArgs& op) {
  return {CellOf(op.attrs), op.input, op.weight, op.hidden, &op.bias, op.h0, op.c0, op.cell};
}

RaggedLayer RaggedLayer::Of(const RecurrentLayersArgs& op, size_t index) {
  const auto own = [&](InputList list) { return list.empty() ? nullptr : list[index]; };
  return {.cell = op.attrs.cells.each[index],
          .input = *op.input[index],
          .weight = *op.weight[index],
          .hidden = op.hidden,
          .bias = own(op.bias),
          .initial_hidden = own(op.h0),
          .initial_cell = own(op.c0),
          .cells = op.cell,
          .input_rows = op.input_rows,
          .packed = op.attrs.packed,
          .first_column = index > 0 ? Of(op, 0).size() : 0};
}

absl::Status RaggedLayer::Infer() const {
  if (!cell.single_step) LODE_RETURN_IF_ERROR(CheckRagged("Input", steps()));
  LODE_RETURN_IF_ERROR(CheckRank("Weight", weight, packed ? 3 : 2));
  const int64_t columns = MultiplySizes(cell.gates(), size());
  if (!packed) LODE_RETURN_IF_ERROR(CheckShape("Weight", weight, {size(), columns}));
  LODE_RETURN_IF_ERROR(CheckShape("Input", input, {kUnknown, columns}));
  if (bias != nullptr) {
    LODE_RETURN_IF_ERROR(CheckOneValueEach(
        "Bias", *bias, cell.peepholes ? MultiplySizes(7, size()) : columns,
        cell.peepholes ? "gate and peephole, as use_peepholes is set" : "column of the gates"));
  }
  const Shape state = {cell.single_step ? input.rows() : steps().lod.sequences(), size()};
  if (initial_hidden != nullptr) {
    LODE_RETURN_IF_ERROR(
        CheckShape(cell.single_step ? "HiddenPrev" : "H0", *initial_hidden, state));
  }
  if (initial_cell != nullptr) LODE_RETURN_IF_ERROR(CheckShape("C0", *initial_cell, state));
  for (Operand* out : {&hidden, cells, reset_states, gates}) {
    if (out == nullptr) continue;
    out->shape = {steps().rows(), out == gates ? columns : size()};
    if (!cell.single_step) out->lod = steps().lod;
  }
  return absl::OkStatus();
}

absl::Status Infer(const GruArgs& op) { return RaggedLayer::Of(op).Infer(); }
absl::Status Infer(const LstmArgs& op) { return RaggedLayer::Of(op).Infer(); }

absl::Status Infer(const GruUnitArgs& op) {
  for (const int64_t function : {op.attrs.activation, op.attrs.gate_activation}) {
    LODE_REQUIRE(function >= 0 && function <= 3, "there is no activation ", function,
                 "; use 0 for identity, 1 for sigmoid, 2 for tanh or 3 for relu");
  }
  return RaggedLayer::Of(op).Infer();
}

absl::Status RunCpu(const GruArgs& op) { return RunLayerPlainly(RaggedLayer::Of(op), op.scratch); }
absl::Status RunCpu(const LstmArgs& op) { return RunLayerPlainly(RaggedLayer::Of(op), op.scratch); }
absl::Status RunCpu(const GruUnitArgs& op) {
  return RunLayerPlainly(RaggedLayer::Of(op), op.scratch);
}

absl::Status Infer(const RecurrentLayersArgs& op) {
  const RaggedLayer first = RaggedLayer::Of(op, 0);
  LODE_RETURN_IF_ERROR(first.Infer());
  if (op.input.size() == 1) return absl::OkStatus();
  const Shape own = op.hidden.shape;
  const LoD lod = op.hidden.lod;
  LODE_RETURN_IF_ERROR(RaggedLayer::Of(op, 1).Infer());
  LODE_REQUIRE(Compatible(own[0], op.hidden.rows()), "states of shapes ", own, " and ",
               op.hidden.shape, " cannot be joined side by side");
  op.hidden.shape[1] = AddSizes(own[1], op.hidden.shape[1]);
  op.hidden.lod = lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const RecurrentLayersArgs& op) {
  for (size_t i = 0; i < op.input.size(); ++i) {
    RecurWithVectors(RaggedLayer::Of(op, i).On<float>(Side::kHost), op.scratch);
  }
  return absl::OkStatus();
}

absl::Status Infer(const TracedLayerArgs& op) {
  LODE_RETURN_IF_ERROR(PackedLayer(op).Infer());
  const int64_t size = op.hidden.shape[1];
  op.trace.shape = {op.hidden.rows(),
                    Known(size) ? simd::TraceStride(op.attrs.cell.gates(), size) : kUnknown};
  return absl::OkStatus();
}

absl::Status RunCpu(const TracedLayerArgs& op) {
  Recurrence<float> layer = PackedLayer(op).On<float>(Side::kHost);
  layer.trace = op.trace.as<float>();
  layer.trace_stride = op.trace.shape[1];
  RecurWithVectors(layer, op.scratch);
  return absl::OkStatus();
}

}  // namespace lode::kernels
