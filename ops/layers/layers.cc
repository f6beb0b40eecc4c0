#include "ops/layers/layers.h"

#include "framework/builder/block_writer.h"
#include "framework/op/kernel.h"
#include "ops/ops.h"

namespace lode::nn {
namespace {

// Makes the parameters of one layer. As with ops, an error is kept by the builder and all that
// follows gives variables that are not valid.
class Layer {
 public:
  Layer(const char* name, Var input, SourceLocation where)
      : name_(name), input_(input), where_(where) {}

  // Not valid once a requirement has failed.
  Var input() const { return input_; }

  template <class... Parts>
  void Require(bool holds, const Parts&... message) {
    if (holds || !input_.valid()) return;
    input_ = input_.builder()->Fail(
        Invalid(name_, " of '", input_.name(), "' (", input_.desc(), "): ", message...), where_);
  }

  int64_t Positive(const char* what, int64_t size) {
    Require(size > 0, what, " is ", size, ", but must be positive");
    return size;
  }

  // The input's size on an axis, which may count from the end.
  int64_t Size(int axis) {
    const Shape& shape = input_.shape();
    const bool present = axis >= -shape.rank() && axis < shape.rank();
    const int64_t size = present ? shape[WrapAxis(axis, shape.rank())] : kUnknown;
    Require(Known(size), "the input needs an axis ", axis,
            " of known size, to size the parameters");
    return size;
  }

  Var Weight(const Shape& shape, const ParameterOptions& options,
             std::optional<DType> dtype = std::nullopt) const {
    if (!input_.valid()) return input_;
    return input_.builder()->Parameter(shape, dtype.value_or(input_.dtype()), options, where_);
  }

  Var Filled(const Shape& shape, ParameterOptions options, double value) const {
    if (!options.initializer) options.initializer = Initializer::Constant(value);
    return Weight(shape, options);
  }

  // Adds a bias along an axis of `x`, if the options ask for one.
  template <class Options>
  Var Biased(Var x, int64_t size, const Options& options, int axis = -1) const {
    if (!options.use_bias) return x;
    return ops::ElementwiseAdd(x, Filled({size}, options.bias, 0), {.axis = axis}, where_);
  }

  // The shape of the weights of a recurrent layer with this many gates.
  Shape RecurrentShape(int gates, int64_t width) {
    const int64_t columns = MultiplySizes(gates, Positive("width", width));
    Require(Size(-1) == columns, "the input needs ", columns,
            " columns; project it with Linear(x, ", gates, " * width)");
    return {width, columns};
  }

 private:
  const char* name_;
  Var input_;
  SourceLocation where_;
};

int ChannelAxis(const std::string& layout) { return layout == "NHWC" ? -1 : 1; }

}  // namespace

Var Embedding(Var ids, int64_t rows, int64_t width, const EmbeddingOptions& options,
              SourceLocation where) {
  Layer layer("Embedding", ids, where);
  const Shape shape = {layer.Positive("rows", rows), layer.Positive("width", width)};
  int64_t padding = -1;
  if (options.padding_idx) {
    padding = *options.padding_idx;
    layer.Require(rows > 0 && padding >= -rows && padding < rows, "padding_idx is ", padding,
                  ", but the table has ", rows, " rows");
    if (padding < 0 && rows > 0) padding += rows;
  }
  const Var table = layer.Weight(shape, options.weight, options.dtype);
  const bool column =
      !options.keep_column && ids.lod_level() > 0 && ids.shape().rank() == 2 && ids.shape()[1] == 1;
  return ops::LookupTable(table, column ? ops::Reshape(ids, {0}, {}, where) : ids,
                          {.padding_idx = padding, .is_sparse = options.is_sparse}, where);
}

Var Linear(Var x, int64_t width, const LinearOptions& options, SourceLocation where) {
  Layer layer("Linear", x, where);
  const Var weight = layer.Weight({layer.Size(-1), layer.Positive("width", width)}, options.weight);
  return layer.Biased(ops::Matmul(x, weight, {}, where), width, options);
}

Var Conv2d(Var x, int64_t channels, const std::vector<int64_t>& window,
           const Conv2dOptions& options, SourceLocation where) {
  Layer layer("Conv2d", x, where);
  const int axis = ChannelAxis(options.data_format);
  const int64_t inputs = layer.Size(axis);
  const int64_t groups = options.groups;
  layer.Require(groups > 0 && inputs % groups == 0, "groups is ", groups, ", but must divide the ",
                inputs, " input channels");
  layer.Require(window.size() == 1 || window.size() == 2, "the window has ", window.size(),
                " sizes, but must be {height, width} or {size}");
  if (!layer.input().valid()) return layer.input();
  const Var filter = layer.Weight({layer.Positive("channels", channels), inputs / groups,
                                   layer.Positive("the window's height", window.front()),
                                   layer.Positive("the window's width", window.back())},
                                  options.weight);
  const Var sums = ops::Conv2d(x, filter,
                               {.strides = options.strides,
                                .paddings = options.paddings,
                                .padding_algorithm = options.padding_algorithm,
                                .dilations = options.dilations,
                                .groups = groups,
                                .data_format = options.data_format},
                               where);
  return layer.Biased(sums, channels, options, axis);
}

Var BatchNorm(Var x, const BatchNormOptions& options, SourceLocation where) {
  Layer layer("BatchNorm", x, where);
  const Shape channels = {layer.Size(ChannelAxis(options.data_layout))};
  const auto statistic = [&](ParameterOptions parameter, double start) {
    parameter.trainable = false;
    return layer.Filled(channels, parameter, start);
  };
  const Var mean = statistic(options.mean, 0);
  const Var variance = statistic(options.variance, 1);
  const Var y = ops::BatchNorm(x, mean, variance,
                               {.scale = layer.Filled(channels, options.scale, 1),
                                .bias = layer.Filled(channels, options.bias, 0),
                                .epsilon = options.epsilon,
                                .data_layout = options.data_layout,
                                .is_test = options.is_test.value_or(true),
                                .use_global_stats = options.use_global_stats,
                                .momentum = options.momentum},
                               where);
  if (!options.is_test && y.valid())
    internal::BlockWriter(*y.builder()).KeepTestModeUntilTrained(y);
  return y;
}

Var LayerNorm(Var x, const LayerNormOptions& options, SourceLocation where) {
  Layer layer("LayerNorm", x, where);
  const int rank = x.shape().rank();
  int64_t size = layer.Size(options.begin_norm_axis);
  const int first = WrapAxis(options.begin_norm_axis, rank);
  for (int axis = first; Known(size) && axis + 1 < rank; ++axis) {
    size = MultiplySizes(size, layer.Size(axis + 1));
  }
  return ops::LayerNorm(x,
                        {.scale = layer.Filled({size}, options.scale, 1),
                         .bias = layer.Filled({size}, options.bias, 0),
                         .begin_norm_axis = first,
                         .epsilon = options.epsilon},
                        where)
      .y;
}

Var SequenceConv(Var x, int64_t width, int64_t window, const SequenceConvOptions& options,
                 SourceLocation where) {
  Layer layer("SequenceConv", x, where);
  const int64_t depth = MultiplySizes(layer.Size(-1), layer.Positive("window", window));
  const Var filter = layer.Weight({depth, layer.Positive("width", width)}, options.weight);
  const int64_t start = options.context_start.value_or(-(window / 2));
  return layer.Biased(ops::SequenceConv(x, filter, window, {.context_start = start}, where), width,
                      options);
}

Var MultiHeadAttention(Var x, int heads, const MultiHeadAttentionOptions& options,
                       SourceLocation where) {
  Layer layer("MultiHeadAttention", x, where);
  layer.Require(x.lod_level() > 0, "the input must be sequences; sequence_unpad makes them");
  const int64_t width = layer.Size(-1);
  const Var memory = options.memory.valid() ? options.memory : layer.input();
  // One after another, so that the parameters have the same names with every compiler.
  const Var query = Linear(layer.input(), width, {}, where);
  const Var key = Linear(memory, width, {}, where);
  const Var value = Linear(memory, width, {}, where);
  const Var mixed = ops::SequenceAttention(
      query, key, value, heads, {.causal = options.causal, .dropout_prob = options.dropout}, where);
  return Linear(mixed, width, {}, where);
}

Var TransformerEncoderLayer(Var x, int heads, int64_t hidden,
                            const TransformerEncoderLayerOptions& options, SourceLocation where) {
  const int64_t width = Layer("TransformerEncoderLayer", x, where).Size(-1);
  const auto dropped = [&](Var y) {
    if (options.dropout == 0) return y;
    return ops::Dropout(
        y, {.dropout_prob = options.dropout, .dropout_implementation = "upscale_in_train"}, where);
  };
  const auto with_residual = [&](Var input, const auto& part) {
    const Var result = part(options.normalize_before ? LayerNorm(input, {}, where) : input);
    const Var sum = ops::ElementwiseAdd(input, dropped(result), {}, where);
    return options.normalize_before ? sum : LayerNorm(sum, {}, where);
  };
  const Var attended = with_residual(x, [&](Var y) {
    return MultiHeadAttention(y, heads, {.causal = options.causal, .dropout = options.dropout},
                              where);
  });
  return with_residual(attended, [&](Var y) {
    const Var wide = Linear(y, hidden, {}, where);
    const Var active = options.activation ? options.activation(wide) : ops::Relu(wide, where);
    return Linear(dropped(active), width, {}, where);
  });
}

Var DynamicGru(Var gates, int64_t width, const DynamicGruOptions& options, SourceLocation where) {
  Layer layer("DynamicGru", gates, where);
  const Shape shape = layer.RecurrentShape(3, width);
  const Var weight = layer.Weight(shape, options.weight);
  return ops::Gru(gates, weight,
                  {.bias = layer.Filled({1, shape[1]}, options.bias, 0),
                   .h0 = options.h0,
                   .activation = options.candidate_activation,
                   .gate_activation = options.gate_activation,
                   .is_reverse = options.is_reverse,
                   .origin_mode = options.origin_mode},
                  where);
}

DynamicLstmResult DynamicLstm(Var gates, int64_t width, const DynamicLstmOptions& options,
                              SourceLocation where) {
  Layer layer("DynamicLstm", gates, where);
  const Var weight = layer.Weight(layer.RecurrentShape(4, width), options.weight);
  const Var bias =
      layer.Filled({1, MultiplySizes(options.use_peepholes ? 7 : 4, width)}, options.bias, 0);
  const auto [hidden, cell] = ops::Lstm(gates, weight, bias,
                                        {.h0 = options.h0,
                                         .c0 = options.c0,
                                         .use_peepholes = options.use_peepholes,
                                         .is_reverse = options.is_reverse,
                                         .gate_activation = options.gate_activation,
                                         .cell_activation = options.cell_activation,
                                         .candidate_activation = options.candidate_activation},
                                        where);
  return {hidden, cell};
}

Var CrfTransition(Var emission, const ParameterOptions& options, SourceLocation where) {
  Layer layer("Crf", emission, where);
  const int64_t tags = layer.Size(-1);
  return layer.Weight({AddSizes(tags, 2), tags}, options);
}

Var CrfDecoding(Var emission, const CrfDecodingOptions& options, SourceLocation where) {
  const Var transition = CrfTransition(emission, options.transition, where);
  return ops::CrfDecoding(emission, transition, {.length = options.length}, where);
}

}  // namespace lode::nn
