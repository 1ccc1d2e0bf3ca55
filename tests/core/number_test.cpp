#include "core/number.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace opkiln {
namespace {

TEST(Number, ShortFloatsRoundTripEveryValue) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for (std::uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
      const Number value = load_element(dtype, &bits, 0);
      if (std::isnan(to_double(value))) continue;
      ASSERT_EQ(to_bits(value, dtype), bits);
    }
  }
}

TEST(Number, RoundsOnceToNearestEven) {
  EXPECT_EQ(to_bits(1.0, DType::float16), 0x3C00);
  EXPECT_EQ(to_bits(1.0, DType::bfloat16), 0x3F80);
  EXPECT_EQ(to_bits(1 + 0x1p-11, DType::float16), 0x3C00);
  EXPECT_EQ(to_bits(1 + 0x1p-11 + 0x1p-40, DType::float16), 0x3C01);
  EXPECT_EQ(to_bits(0x1p-25, DType::float16), 0);
  EXPECT_EQ(to_bits(0x1.8p-24, DType::float16), 2);
  EXPECT_EQ(to_bits(65519.0, DType::float16), 0x7BFF);
  EXPECT_EQ(to_bits(65520.0, DType::float16), 0x7C00);
  EXPECT_EQ(to_bits(-3.4e38, DType::float16), 0xFC00);
}

TEST(Number, FloatsSaturateAndIntegersWrap) {
  EXPECT_EQ(convert(-1.9, DType::int8), Number(std::int64_t{-1}));
  EXPECT_EQ(convert(-300.0, DType::int8), Number(std::int64_t{-128}));
  EXPECT_EQ(convert(-1.0, DType::uint32), Number(std::uint64_t{0}));
  EXPECT_EQ(convert(0x1p63, DType::int64), Number(std::numeric_limits<std::int64_t>::max()));
  EXPECT_EQ(convert(std::nan(""), DType::int32), Number(std::int64_t{0}));
  EXPECT_EQ(convert(std::int64_t{200}, DType::int8), Number(std::int64_t{-56}));
  EXPECT_EQ(convert(std::int64_t{256}, DType::boolean), Number(std::uint64_t{1}));
}

}  // namespace
}  // namespace opkiln
