// Activation functions, and what a kernel may do to its sums before it stores them.
#pragma once

#include <cstdint>
#include <limits>

namespace lode::simd {

// A function of one float. The smooth ones are within 1e-6 of the true value, relatively (the two
// GELUs: times |x|), but sigmoid gives zero where the true value is subnormal. NaN gives NaN.
struct Activation {
  enum class Kind : uint8_t {
    kIdentity,
    kClip,         // min(max(x, low), high)
    kLeakyRelu,    // x < 0 ? alpha * x : x
    kHardSigmoid,  // clip(alpha * x + beta)
    kHardSwish,    // x * (clip(x + beta) * alpha)
    kSigmoid,
    kSwish,  // x * sigmoid(alpha * x)
    kTanh,
    kGelu,
    kGeluTanh,
    kExp,
    kElu,  // x < 0 ? alpha * (exp(x) - 1) : x
    kMish,
  };

  static constexpr Activation Clip(float low, float high) { return {Kind::kClip, 1, 0, low, high}; }
  static constexpr Activation Relu() { return Clip(0, std::numeric_limits<float>::infinity()); }
  static constexpr Activation LeakyRelu(float slope) { return {Kind::kLeakyRelu, slope}; }
  static constexpr Activation HardSigmoid(float slope, float offset) {
    return {Kind::kHardSigmoid, slope, offset};
  }
  static constexpr Activation Affine(float scale, float shift) {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    return {Kind::kHardSigmoid, scale, shift, -kInfinity, kInfinity};
  }
  // x * min(max(x + offset, 0), threshold) / scale, for a positive scale.
  static constexpr Activation HardSwish(float threshold = 6, float scale = 6, float offset = 3) {
    return {Kind::kHardSwish, 1 / scale, offset, 0, threshold};
  }
  static constexpr Activation Sigmoid() { return {Kind::kSigmoid}; }
  static constexpr Activation Swish(float beta = 1) { return {Kind::kSwish, beta}; }
  static constexpr Activation Tanh() { return {Kind::kTanh}; }
  static constexpr Activation Gelu() { return {Kind::kGelu}; }
  static constexpr Activation GeluTanh() { return {Kind::kGeluTanh}; }
  static constexpr Activation Exp() { return {Kind::kExp}; }
  static constexpr Activation Elu(float alpha) { return {Kind::kElu, alpha}; }
  static constexpr Activation Mish() { return {Kind::kMish}; }

  Kind kind = Kind::kIdentity;
  float alpha = 1;
  float beta = 0;
  float low = 0;
  float high = 1;
};

// The values that a quantised tensor can have: `step` times each whole *level* from low to high.
struct Grid {
  float inverse;  // What a value is multiplied by to give its level.
  float step;
  float low;   // Not above zero,
  float high;  // and not below it.
};

// What a product or a convolution does with each sum:
//
//   x   = sum + bias[column] + (out, if accumulate) + (residual, unless residual_last)
//   out = activation(x) * scale + shift + (residual, if residual_last), moved onto any grid
//
// Each step is rounded, as it is in the ops that it stands for.
struct Epilogue {
  const float* bias = nullptr;  // One for each column or output channel, or null.
  Activation activation = {};
  float scale = 1;
  float shift = 0;
  // Null, or laid out as the output is, with the same stride. It must not overlap the output: to
  // add in place, use `accumulate`.
  const float* residual = nullptr;
  bool residual_last = false;
  bool accumulate = false;
  const Grid* grid = nullptr;
};

// out[i] = activation(in[i]). `out` may be `in`.
void Activate(const Activation& activation, const float* in, float* out, int64_t count);

// The softmax of each row of a dense matrix. `out` may be `in`.
void Softmax(const float* in, float* out, int64_t rows, int64_t columns);

}  // namespace lode::simd
