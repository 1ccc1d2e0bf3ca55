#include "check/compare.hpp"

#include <gmock/gmock.h>

#include <limits>

#include "core/number.hpp"

namespace opkiln::check {
namespace {

using testing::HasSubstr;
using testing::Optional;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

bool passes(DType dtype, Number got, Number expected, const Tolerance& tolerance) {
  const auto scalar = [&](Number value) {
    Tensor tensor = Tensor::empty(dtype, {});
    store_element(dtype, tensor.data(), 0, value);
    return tensor;
  };
  return !describe_mismatch(scalar(got), scalar(expected), tolerance);
}

TEST(Compare, TheTolerancesAddUpAndScaleWithTheExpectedValue) {
  for (const DType dtype : ordinary_dtypes()) {
    if (dtype == DType::boolean) continue;
    SCOPED_TRACE(name_of(dtype));
    EXPECT_TRUE(passes(dtype, 13.0, 8.0, {1, 0.5}));
    EXPECT_TRUE(passes(dtype, 3.0, 8.0, {1, 0.5}));
    EXPECT_FALSE(passes(dtype, 14.0, 8.0, {1, 0.5}));
    EXPECT_FALSE(passes(dtype, 2.0, 8.0, {1, 0.5}));
  }
}

TEST(Compare, InfinityAndNanMatchOnlyThemselves) {
  for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16, DType::float64}) {
    SCOPED_TRACE(name_of(dtype));
    const Tolerance wide{1e300, 1e300, true};
    EXPECT_TRUE(passes(dtype, infinity, infinity, {}));
    EXPECT_TRUE(passes(dtype, -0.0, 0.0, {}));
    EXPECT_TRUE(passes(dtype, nan, nan, wide));
    EXPECT_FALSE(passes(dtype, nan, nan, {}));
    EXPECT_FALSE(passes(dtype, -infinity, infinity, wide));
    EXPECT_FALSE(passes(dtype, 1.0, infinity, wide));
    EXPECT_FALSE(passes(dtype, infinity, 1.0, wide));
    EXPECT_FALSE(passes(dtype, nan, 1.0, wide));
    EXPECT_FALSE(passes(dtype, 1.0, nan, wide));
  }
}

TEST(Compare, SeesTheSmallestDifferences) {
  using Limits = std::numeric_limits<std::int64_t>;
  EXPECT_FALSE(passes(DType::int64, Limits::max(), Limits::max() - 1, {}));
  EXPECT_FALSE(passes(DType::int64, Limits::max(), Limits::min(), {1}));
  EXPECT_FALSE(passes(DType::uint64, ~std::uint64_t{0}, ~std::uint64_t{1}, {}));
  EXPECT_FALSE(passes(DType::float32, 0.0, 0x1p-149, {}));
  EXPECT_FALSE(passes(DType::boolean, 0.0, 1.0, {}));
}

TEST(Compare, ShowsTheCountTheFirstAndTheWorst) {
  const Tensor got = Tensor::of<float>({0, 1.5, 2, 3, 9, 6}, {2, 3});
  const Tensor expected = Tensor::of<float>({0, 1, 2, 3, 4, 5}, {2, 3});
  EXPECT_THAT(describe_mismatch(got, expected, {0.25}),
              Optional(testing::AllOf(HasSubstr("3 of 6 elements"), HasSubstr("first at [0, 1]: got 1.5, expected 1;"),
                                      HasSubstr("worst at [1, 1]: got 9, expected 4"))));
}

}  // namespace
}  // namespace opkiln::check
