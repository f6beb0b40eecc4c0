// Public API: layers, which are ops together with the parameters that they need.
//
// A layer sizes its parameters from its input, so the sizes in question must be known. Weights
// start as Xavier's and biases as zeros, unless their options say otherwise. To share a parameter
// between layers, or to set it in a Scope, give it a name.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "framework/builder/program_builder.h"

namespace lode::nn {

struct EmbeddingOptions {
  std::optional<int64_t> padding_idx =
      std::nullopt;  // Gives zeros. If negative, counts from `rows`.
  DType dtype = DType::kFloat32;
  ParameterOptions weight = {};
  bool keep_column = false;  // Sequences of ids give [n, 1, width], as in Paddle 2.
  bool is_sparse = false;    // Lets an optimizer update only the rows that were looked up.
};
// A vector for each id, along a new last axis. Sequences of ids of shape [n, 1] give [n, width].
Var Embedding(Var ids, int64_t rows, int64_t width, const EmbeddingOptions& options = {},
              SourceLocation where = {});

struct LinearOptions {
  bool use_bias = true;
  ParameterOptions weight = {};  // [inputs, width]
  ParameterOptions bias = {};
};
// x weight + bias, on the last axis.
Var Linear(Var x, int64_t width, const LinearOptions& options = {}, SourceLocation where = {});

struct Conv2dOptions {
  std::vector<int64_t> strides = {1, 1};
  std::vector<int64_t> paddings = {0, 0};
  std::string padding_algorithm = "EXPLICIT";  // Or "SAME" or "VALID".
  std::vector<int64_t> dilations = {1, 1};
  int64_t groups = 1;
  std::string data_format = "NCHW";  // Or "NHWC".
  bool use_bias = true;
  ParameterOptions weight = {};  // [channels, inputs / groups, height, width]
  ParameterOptions bias = {};
};
// `window` is {height, width}, or {size} for a square.
Var Conv2d(Var x, int64_t channels, const std::vector<int64_t>& window,
           const Conv2dOptions& options = {}, SourceLocation where = {});

struct BatchNormOptions {
  float epsilon = 1e-5F;
  std::string data_layout = "NCHW";  // Or "NHWC".
  ParameterOptions scale = {};       // Starts as ones.
  ParameterOptions bias = {};
  ParameterOptions mean = {};
  ParameterOptions variance = {};  // Starts as ones.
  std::optional<bool> is_test = std::nullopt;
  bool use_global_stats = false;  // Keeps to the stored statistics in training too.
  float momentum = 0.9F;          // How much of them a step keeps.
};
// Normalises each channel. In training it uses the batch's mean and variance, and moves the stored
// ones towards them; in a test it uses the stored ones. Unless `is_test` says which, it trains from
// when Minimize or AppendBackward is given a loss that depends on it.
Var BatchNorm(Var x, const BatchNormOptions& options = {}, SourceLocation where = {});

struct LayerNormOptions {
  int begin_norm_axis = -1;
  float epsilon = 1e-5F;
  ParameterOptions scale = {};  // Starts as ones.
  ParameterOptions bias = {};
};
Var LayerNorm(Var x, const LayerNormOptions& options = {}, SourceLocation where = {});

struct SequenceConvOptions {
  // The first row of the window, from the row that it is for. By default the window is centred.
  std::optional<int64_t> context_start = std::nullopt;
  bool use_bias = true;
  ParameterOptions weight = {};  // [window * inputs, width]
  ParameterOptions bias = {};
};
// A linear layer on each window of rows, with zeros beyond the ends of a sequence.
Var SequenceConv(Var x, int64_t width, int64_t window, const SequenceConvOptions& options = {},
                 SourceLocation where = {});

struct MultiHeadAttentionOptions {
  Var memory = {};  // Sequences that give the keys and values. By default the input does.
  bool causal = false;
  float dropout = 0;  // Of the attention's weights.
};
// Attention within each sequence of [rows, width], between projections of that width.
Var MultiHeadAttention(Var x, int heads, const MultiHeadAttentionOptions& options = {},
                       SourceLocation where = {});

struct TransformerEncoderLayerOptions {
  bool normalize_before = false;
  bool causal = false;
  float dropout = 0;
  std::function<Var(Var)> activation = nullptr;  // Relu by default.
};
// Attention within each sequence, and then two linear layers with `hidden` columns between them.
// Each of the two parts has a residual connection and a layer norm.
Var TransformerEncoderLayer(Var x, int heads, int64_t hidden,
                            const TransformerEncoderLayerOptions& options = {},
                            SourceLocation where = {});

struct DynamicGruOptions {
  bool is_reverse = false;
  bool origin_mode = false;
  std::string gate_activation = "sigmoid";
  std::string candidate_activation = "tanh";
  Var h0 = {};  // One row for each sequence. Zeros by default.
  ParameterOptions weight = {};
  ParameterOptions bias = {};
};
// A GRU over sequences. As in Paddle, `gates` is projected already: Linear(x, 3 * width).
Var DynamicGru(Var gates, int64_t width, const DynamicGruOptions& options = {},
               SourceLocation where = {});

struct DynamicLstmOptions {
  bool is_reverse = false;
  bool use_peepholes = true;
  std::string gate_activation = "sigmoid";
  std::string cell_activation = "tanh";
  std::string candidate_activation = "tanh";
  Var h0 = {};
  Var c0 = {};
  ParameterOptions weight = {};
  ParameterOptions bias = {};
};
struct DynamicLstmResult {
  Var hidden;
  Var cell;
};
// An LSTM over sequences, whose state has `width` columns. `gates` is Linear(x, 4 * width).
DynamicLstmResult DynamicLstm(Var gates, int64_t width, const DynamicLstmOptions& options = {},
                              SourceLocation where = {});

// The transition scores that ops::LinearChainCrf learns and CrfDecoding reads.
Var CrfTransition(Var emission, const ParameterOptions& options = {}, SourceLocation where = {});

struct CrfDecodingOptions {
  Var length = {};                   // Of each sequence, if `emission` is a padded batch.
  ParameterOptions transition = {};  // [tags + 2, tags]
};
// The best tag for each row of scores.
Var CrfDecoding(Var emission, const CrfDecodingOptions& options = {}, SourceLocation where = {});

}  // namespace lode::nn
