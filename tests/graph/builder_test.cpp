#include "graph/builder.hpp"

#include <gtest/gtest.h>

namespace opkiln {
namespace {

TEST(Builder, MergesAxesThatEveryOperandAllows) {
  Builder builder;
  const Value x = builder.input({DType::float32, {8, 3, 1, 5, 7}});
  const Value scale = builder.input({DType::float32, {3, 1, 1, 1}});
  const Value y = builder.map(Expr(x) * scale);
  const Graph graph = std::move(builder).finish({y});
  ASSERT_EQ(graph.primitives.size(), 1);
  EXPECT_EQ(to_string(graph.primitives[0]),
            "multiply(x0, x1) over [8, 3, 35]; x0 is float32 with strides [105, 35, 1]; x1 is float32 with strides [0, "
            "1, 0]");
}

TEST(Builder, DropsDeadWorkAndReusesScratch) {
  Builder builder;
  Value value = builder.input({DType::float32, {100}});
  builder.map(Expr(value) * 2);
  for (int i = 0; i < 6; ++i) value = builder.map(Expr(value) + 1);
  const Graph graph = std::move(builder).finish({value});
  EXPECT_EQ(graph.primitives.size(), 6);
  EXPECT_EQ(graph.scratch, (std::vector<std::size_t>{400, 400}));
}

TEST(Builder, HoistsBroadcastWorkOnlyWhenAsked) {
  for (const bool hoist : {false, true}) {
    Builder builder({.cheap_primitives = hoist});
    const Value x = builder.input({DType::float32, {1000, 8}});
    const Value row = builder.input({DType::float32, {8}});
    const Value y = builder.map(Expr(x) * formula_of("sqrt", {row}));
    EXPECT_EQ(std::move(builder).finish({y}).primitives.size(), hoist ? 2 : 1);
  }
}

TEST(Value, ReshapesWithoutCopyingWhereStridesAllow) {
  const Value transposed = Value{0, DType::float32, {4, 6}, {6, 1}}.permuted({1, 0});
  EXPECT_EQ(transposed.reshaped({2, 3, 2, 2})->strides, (Shape{3, 1, 12, 6}));
  EXPECT_FALSE(transposed.reshaped({24}));
  EXPECT_FALSE(transposed.reshaped({4, 6}));
}

}  // namespace
}  // namespace opkiln
