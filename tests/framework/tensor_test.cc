#include "framework/tensor/tensor.h"

#include <bit>
#include <cmath>

#include "tests/support/tensors.h"

namespace lode::test {
namespace {

TEST(Tensor, HoldsEveryDtypeIncludingZeroDAndEmpty) {
  using enum DType;
  for (const DType dtype : {kBool, kInt8, kUInt8, kInt16, kUInt16, kInt32, kInt64, kFloat16,
                            kBFloat16, kFloat32, kFloat64}) {
    EXPECT_EQ(Must(Empty({}, dtype)).byte_size(), SizeOf(dtype));
    EXPECT_EQ(Must(Empty({3, 0}, dtype)).numel(), 0);
    const Tensor bits = Dense({2}, {0, 1});
    EXPECT_TRUE(Near(Converted(Converted(bits, dtype), kFloat32), bits)) << dtype;
  }
}

TEST(Tensor, RefusesImpossibleShapes) {
  EXPECT_ERROR(Empty({2, -1}, DType::kFloat32), "negative size");
  EXPECT_ERROR(Empty({1LL << 40, 1LL << 40}, DType::kFloat32), "too large");
  EXPECT_ERROR(Empty({1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, DType::kFloat32), "at most 9 dimensions");
  EXPECT_ERROR(Tensor::FromValues<float>({2, 2}, {1, 2, 3}), "takes 4 values");
}

TEST(Tensor, CopiesShareBytesUntilOneIsWritten) {
  const Tensor original = Vector({1, 2});
  Tensor copy = original;
  EXPECT_EQ(copy.data(), original.data());
  copy.mutable_values<float>()[0] = 9;
  EXPECT_TRUE(Near(original, Vector({1, 2})));
  EXPECT_TRUE(Near(copy, Vector({9, 2})));
}

TEST(Half, EveryValueSurvivesATripThroughFloat) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const auto check = [&]<class Half>(Half half) {
      const auto wide = static_cast<float>(half);
      return std::isnan(wide) || std::bit_cast<uint16_t>(Half(wide)) == bits;
    };
    ASSERT_TRUE(check(std::bit_cast<Float16>(static_cast<uint16_t>(bits)))) << bits;
    ASSERT_TRUE(check(std::bit_cast<BFloat16>(static_cast<uint16_t>(bits)))) << bits;
  }
}

TEST(Half, RoundsToTheNearestEven) {
  EXPECT_EQ(static_cast<float>(Float16(2049.0F)), 2048);
  EXPECT_EQ(static_cast<float>(Float16(2051.0F)), 2052);
  EXPECT_EQ(static_cast<float>(Float16(1e6F)), kInf);
  EXPECT_EQ(static_cast<float>(BFloat16(257.0F)), 256);
  EXPECT_TRUE(std::isnan(static_cast<float>(BFloat16(kNaN))));
}

TEST(LoD, LengthsAndOffsetsAgreeAtAnyDepth) {
  const LoD::Levels lengths = {{2}, {1, 2}, {2, 0, 3}};
  const LoD lod = Must(LoD::FromLengths(lengths));
  EXPECT_EQ(lod, Must(LoD::FromOffsets({{0, 2}, {0, 1, 3}, {0, 2, 2, 5}})));
  EXPECT_EQ(lod.ToLengths(), lengths);
  EXPECT_EQ(lod.sequences(), 3);
  EXPECT_EQ(lod.WithoutInnermost(), Must(LoD::FromOffsets({{0, 2}, {0, 1, 3}})));
  EXPECT_NE(lod, lod.WithoutInnermost());
}

TEST(LoD, BadOffsetsAreRefusedWithTheirLevel) {
  EXPECT_ERROR(LoD::FromOffsets({{1, 2}}), "level 0");
  EXPECT_ERROR(LoD::FromOffsets({{0, 2}, {0, 3, 2}}), "level 1");
  EXPECT_ERROR(LoD::FromOffsets({{0, 3}, {0, 1, 2}}), "level 0");
  EXPECT_ERROR(LoD::FromLengths({{1, -1}}), "level 0");
  Tensor tensor = Ragged({{0, 3}}, {3}, {1, 2, 3});
  EXPECT_ERROR(tensor.SetLoD(Must(LoD::FromOffsets({{0, 9}}))), "3 rows");
  EXPECT_EQ(tensor.lod().ToOffsets(), LoD::Levels({{0, 3}}));
}

TEST(Place, IsAValueWithASpelling) {
  for (const Place place : {CPUPlace(), CUDAPinnedPlace(), CUDAPlace(0), CUDAPlace(3)}) {
    EXPECT_EQ(Must(ParsePlace(Cat(place))), place);
  }
  EXPECT_EQ(Must(ParsePlace("gpu")), CUDAPlace(0));
  for (const char* text : {"cuda", "GPU", "gpu:", "gpu:-1", "gpu:all", "cpu:0"}) {
    EXPECT_ERROR(ParsePlace(text), text);
    EXPECT_ERROR(ParseGuard(text), text);
  }
  EXPECT_ERROR(ParseGuard("pinned"), "pinned");
}

}  // namespace
}  // namespace lode::test
