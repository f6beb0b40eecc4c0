#include "tests/ops/simd/kernel_testing.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numbers>

#include "framework/tensor/half.h"

namespace lode::simd {
namespace {

constexpr int64_t kFenceFloats = 64;

std::shared_ptr<std::byte> PoisonedBlock(size_t bytes) {
  void* block = std::aligned_alloc(Scratch::kAlignment, bytes);
  return {static_cast<std::byte*>(std::memset(block, 0xFF, bytes)), std::free};
}

}  // namespace

FencedFloats::FencedFloats(int64_t size, float scale, std::mt19937& random) : size_(size) {
  const size_t page = getpagesize();
  const size_t usable = ((size + kFenceFloats) * sizeof(float) + page - 1) / page * page;
  mapped_bytes_ = usable + page;
  mapping_ = static_cast<float*>(
      mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  EXPECT_EQ(mprotect(mapping_, usable, PROT_READ | PROT_WRITE), 0);
  data_ = mapping_ + usable / sizeof(float) - size;
  std::fill(data_ - kFenceFloats, data_, NAN);
  std::uniform_real_distribution<float> uniform(-scale, scale);
  std::generate_n(data_, size, [&] { return uniform(random); });
}

FencedFloats::~FencedFloats() {
  EXPECT_TRUE(std::all_of(data_ - kFenceFloats, data_, [](float x) { return std::isnan(x); }))
      << "written before its start";
  munmap(mapping_, mapped_bytes_);
}

testing::AssertionResult FencedFloats::Matches(const std::vector<double>& expected,
                                               double tolerance) const {
  if (std::ssize(expected) != size_) return testing::AssertionFailure() << "sizes differ";
  for (int64_t i = 0; i < size_; ++i) {
    const double want = expected[i];
    const double got = data_[i];
    const bool same = std::isfinite(want) ? std::abs(got - want) <= tolerance * (1 + std::abs(want))
                                          : got == want || (std::isnan(got) && std::isnan(want));
    if (!same) return testing::AssertionFailure() << "[" << i << "] is " << got << ", not " << want;
  }
  return testing::AssertionSuccess();
}

KernelTest::KernelTest() : scratch_(PoisonedBlock) { CurrentTarget() = GetParam(); }

KernelTest::~KernelTest() { CurrentTarget() = BestTarget(); }

int64_t KernelTest::Between(int64_t low, int64_t high) {
  return std::uniform_int_distribution<int64_t>(low, high)(random_);
}

Epilogue KernelTest::RandomEpilogue(const FencedFloats& bias, const FencedFloats& residual) {
  // Half the time one of the first three, which are applied in registers.
  const int64_t activation = Between(0, Coin() ? 2 : std::ssize(Activations()) - 1);
  return {.bias = Coin() ? bias.data() : nullptr,
          .activation = Activations()[activation],
          .scale = Coin() ? 1 : -0.7F,
          .shift = Coin() ? 0 : 0.3F,
          .residual = Coin() ? residual.data() : nullptr,
          .residual_last = Coin(),
          .accumulate = Coin()};
}

std::vector<Target> Targets() {
  std::vector<Target> targets = {Target::kBaseline, Target::kSse4, Target::kAvx2, Target::kAvx512};
  std::erase_if(targets, [](Target target) { return target > BestTarget(); });
  return targets;
}

std::string TargetName(const testing::TestParamInfo<Target>& info) {
  constexpr const char* kNames[] = {"Baseline", "Sse4", "Avx2", "Avx512"};
  return kNames[static_cast<int>(info.param)];
}

const std::vector<Activation>& Activations() {
  using A = Activation;
  static const std::vector<A> all = {A{},
                                     A::Relu(),
                                     A::HardSwish(),
                                     A::Clip(-0.5F, 6),
                                     A::LeakyRelu(0.1F),
                                     A::HardSigmoid(0.25F, 0.5F),
                                     A::Sigmoid(),
                                     A::Swish(2),
                                     A::Tanh(),
                                     A::Gelu(),
                                     A::GeluTanh(),
                                     A::Exp(),
                                     A::Elu(1.5F),
                                     A::Mish()};
  return all;
}

double AsRead(float x, Precision precision) {
  return precision == Precision::kBf16 ? static_cast<float>(BFloat16(x)) : x;
}

double PlainActivation(const Activation& f, double x) {
  using Kind = Activation::Kind;
  const auto clip = [&](double y) { return std::clamp<double>(y, f.low, f.high); };
  switch (f.kind) {
    case Kind::kIdentity:
      return x;
    case Kind::kClip:
      return clip(x);
    case Kind::kLeakyRelu:
      return x < 0 ? f.alpha * x : x;
    case Kind::kHardSigmoid:
      return clip(f.alpha * x + f.beta);
    case Kind::kHardSwish:
      return x * clip(x + f.beta) * f.alpha;
    case Kind::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Kind::kSwish:
      return x / (1 + std::exp(-f.alpha * x));
    case Kind::kTanh:
      return std::tanh(x);
    case Kind::kGelu:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Kind::kElu:
      return x < 0 ? f.alpha * std::expm1(x) : x;
    case Kind::kMish:
      return x * std::tanh(std::log1p(std::exp(x)));
    case Kind::kGeluTanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    case Kind::kExp:
      return std::exp(x);
  }
  return NAN;
}

void PlainStore(const Epilogue& e, double sum, int64_t column, int64_t index,
                std::vector<double>& out) {
  const double residual = e.residual ? e.residual[index] : 0;
  sum += (e.bias ? e.bias[column] : 0) + (e.accumulate ? out[index] : 0);
  const double x = PlainActivation(e.activation, sum + (e.residual_last ? 0 : residual));
  out[index] = x * e.scale + e.shift + (e.residual_last ? residual : 0);
}

}  // namespace lode::simd
