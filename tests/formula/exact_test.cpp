// Formulas that have one right answer, against the reference, on edge values and random bits.
#include <cmath>

#include "support/devices.hpp"
#include "support/graphs.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

using ExactFormulas = OnEach;

struct Formula {
  std::string name;
  int arity;
};

// Three operands that start with every combination of the edge values, and go on with random bits.
std::vector<Tensor> operands(DType dtype) {
  std::vector<double> edges = {0, -0.0, 1, -1, 2.5, -3.5, 7, 31, 32, 64, 1e-42, -1e-42, 1e30, -INFINITY, NAN};
  Random random(5);
  std::vector<Tensor> tensors;
  for (std::int64_t period = 1; tensors.size() < 3; period *= std::ssize(edges)) {
    tensors.push_back(random_bits(dtype, {6001}, random));
    for (std::int64_t i = 0; i < std::ssize(edges) * std::ssize(edges) * std::ssize(edges); ++i) {
      store_element(dtype, tensors.back().data(), i, edges[i / period % edges.size()]);
    }
  }
  return tensors;
}

void check(const std::vector<Formula>& formulas, const std::vector<DType>& dtypes) {
  for (const DType dtype : dtypes) {
    if (!OnEach::GetParam().has(dtype)) continue;
    const std::vector<Tensor> inputs = operands(dtype);
    for (const Formula& formula : formulas) {
      const auto build = [&](Builder& builder, const Values& in) {
        return builder.map(formula_of(formula.name, {in.begin(), in.begin() + formula.arity}).keeping_subnormals(true));
      };
      EXPECT_TRUE(is_close(run_graph(OnEach::device(), inputs, build), run_graph(reference(), inputs, build), 0))
          << formula.name << " on " << name_of(dtype);
    }
  }
}

TEST_P(ExactFormulas, OnEveryLane) {
  using enum DType;
  check({{"negate", 1},
         {"abs", 1},
         {"sign", 1},
         {"maximum", 2},
         {"minimum", 2},
         {"clip", 3},
         {"equal", 2},
         {"less", 2},
         {"less_equal", 2},
         {"where", 3},
         {"remainder", 2},
         {"truncated_remainder", 2}},
        {float32, float64, int32, uint32, int64, uint64});
}

TEST_P(ExactFormulas, OnIntegers) {
  using enum DType;
  check({{"multiply", 2},
         {"divide", 2},
         {"bit_and", 2},
         {"bit_or", 2},
         {"bit_xor", 2},
         {"shift_left", 2},
         {"shift_right", 2}},
        {int32, uint32, int64, uint64});
}

TEST_P(ExactFormulas, OnFloats) {
  check({{"floor", 1}, {"ceil", 1}, {"round", 1}, {"is_nan", 1}}, {DType::float32, DType::float64});
}

INSTANTIATE_TEST_SUITE_P(Targets, ExactFormulas, ::testing::ValuesIn(targets()), OnEach::name);

}  // namespace
}  // namespace opkiln::testing
