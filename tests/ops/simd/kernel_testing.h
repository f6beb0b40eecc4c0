// What the tests of the tuned kernels share: every target, fenced buffers and plain formulas.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <random>
#include <vector>

#include "framework/base/parallel.h"
#include "framework/base/scratch.h"
#include "framework/op/precision.h"
#include "ops/simd/arrays/activation.h"
#include "ops/simd/base/targets.h"

namespace lode::simd {

// Random floats in [-scale, scale] that end where an unreadable page begins, so that a vector read
// past the end is fatal. The floats before them are NaN, and the destructor checks that they stay.
class FencedFloats {
 public:
  FencedFloats(int64_t size, float scale, std::mt19937& random);
  ~FencedFloats();
  FencedFloats(const FencedFloats&) = delete;
  FencedFloats& operator=(const FencedFloats&) = delete;

  float* data() const { return data_; }
  float& operator[](int64_t i) const { return data_[i]; }
  std::vector<double> Doubles() const { return {data_, data_ + size_}; }

  // Whether each value is within tolerance * (1 + |expected|), or the same NaN or infinity.
  testing::AssertionResult Matches(const std::vector<double>& expected, double tolerance) const;

 private:
  int64_t size_;
  size_t mapped_bytes_;
  float* mapping_;
  float* data_;
};

// A test that runs once for each instruction set that the machine supports, on three threads.
class KernelTest : public testing::TestWithParam<Target> {
 protected:
  KernelTest();
  ~KernelTest() override;

  FencedFloats Floats(int64_t size, float scale = 1) { return {size, scale, random_}; }
  int64_t Between(int64_t low, int64_t high);
  bool Coin() { return Between(0, 1) == 1; }
  // Any mix of the options, drawing on these arrays.
  Epilogue RandomEpilogue(const FencedFloats& bias, const FencedFloats& residual);

  Scratch scratch_;  // Filled with NaN when new.

 private:
  std::mt19937 random_;
  ScopedThreads threads_{3};
};

std::vector<Target> Targets();
std::string TargetName(const testing::TestParamInfo<Target>& info);

#define LODE_KERNEL_TEST_SUITE(Suite) \
  using Suite = KernelTest;           \
  INSTANTIATE_TEST_SUITE_P(Simd, Suite, testing::ValuesIn(Targets()), TargetName)

// One of each kind.
const std::vector<Activation>& Activations();

// An operand as a product reads it.
double AsRead(float x, Precision precision);

double PlainActivation(const Activation& activation, double x);

// Stores `sum` to out[index] as the epilogue says.
void PlainStore(const Epilogue& epilogue, double sum, int64_t column, int64_t index,
                std::vector<double>& out);

}  // namespace lode::simd
