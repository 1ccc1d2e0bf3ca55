#include <cmath>

#include "support/devices.hpp"
#include "support/graphs.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

using Conversion = OnEach;

// Random bits, after the values around every limit and tie that the type has.
Tensor awkward_values(DType dtype) {
  Random random(7);
  Tensor tensor = random_bits(dtype, {1501}, random);
  std::int64_t next = 0;
  for (const int exponent : {-149, -126, -25, -24, -14, -1, 0, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64, 127}) {
    for (const double factor : {0.0, 1 - 0x1p-24, 1 - 0x1p-12, 1.0, 1 + 0x1p-11, 1 + 0x3p-8, 1.5, 2.5}) {
      for (const double sign : {1, -1})
        store_element(dtype, tensor.data(), next++, sign * std::ldexp(factor, exponent));
    }
  }
  for (const double special : {INFINITY, -INFINITY, NAN}) store_element(dtype, tensor.data(), next++, special);
  return tensor;
}

TEST_P(Conversion, EveryPairOfTypesIsExact) {
  for (const DType from : ordinary_dtypes()) {
    for (const DType to : ordinary_dtypes()) {
      if (!GetParam().has(from) || !GetParam().has(to)) continue;
      const Tensor x = awkward_values(from);
      const auto build = [&](Builder& builder, const Values& in) { return builder.map(Expr(in[0]).to(to)); };
      EXPECT_TRUE(is_close(run_graph(device(), {x}, build), run_graph(reference(), {x}, build), 0))
          << "from " << name_of(from);
    }
  }
}

TEST_P(Conversion, ConstantsKeepEveryBit) {
  for (const DType dtype : all_dtypes()) {
    if (!GetParam().has(dtype)) continue;
    const Tensor value = awkward_values(dtype);
    EXPECT_TRUE(has_same_bits(device().run({"Constant", {{"value", value}}}, {})[0], value));
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, Conversion, ::testing::ValuesIn(targets()), OnEach::name);

}  // namespace
}  // namespace opkiln::testing
