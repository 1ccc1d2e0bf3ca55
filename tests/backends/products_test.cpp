// Products, windows and attention on every target and variant against the reference, over seeded ragged shapes.
#include "graph/indexing.hpp"
#include "support/property.hpp"

namespace opkiln::testing {
namespace {

using enum DType;
using Build = std::function<Value(Builder&, const Values&)>;

class Products : public Property {
 protected:
  // A forced variant is tried only on its own primitive.
  static bool concerns(std::string_view primitive) {
    return GetParam().options.variant.empty() || GetParam().options.variant.starts_with(primitive);
  }

  // Sizes whose product is within a budget, which the reference's speed sets.
  static Shape sizes(std::size_t count, std::int64_t budget) {
    Shape all(count);
    for (std::size_t i = 0, first = any(0, 7); i < count; ++i) {
      const std::int64_t limit = std::array<std::int64_t, 6>{1, 4, 20, 70, 150, 1200}[any(0, 5)];
      budget /= all[(first + i) % count] = any(1, std::min(limit, budget));
    }
    return all;
  }

  // Many are square over a plane, as those in networks are, with one of these sides and at most this stride.
  static Window any_window(std::int64_t budget, const Shape& sides, std::int64_t most_stride) {
    const bool usual = any(0, 1) == 0;
    const std::int64_t side = sides[any(0, std::ssize(sides) - 1)];
    const std::int64_t stride = any(1, most_stride);
    Window window{.output = sizes(usual ? 2 : any(1, 3), budget)};
    for (const std::int64_t output : window.output) {
      window.kernel.push_back(usual ? side : any(1, window.output.size() == 1 ? 9 : 3));
      window.strides.push_back(usual ? stride : std::array{1, 1, 2, 2, 3, 5}[any(0, 5)]);
      window.dilations.push_back(usual ? 1 : std::array{1, 1, 2, 7}[any(0, 3)]);
      window.pads.push_back(any(-1, 3));
      const std::int64_t reach =
          (output - 1) * window.strides.back() + (window.kernel.back() - 1) * window.dilations.back();
      window.input.push_back(std::max<std::int64_t>(reach + 1 - window.pads.back() - any(-1, 3), 1));
    }
    return window;
  }

  static Shape joined(Shape first, const Shape& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  static Tensor elements(DType dtype, const Shape& shape, Random& random) {
    const Tensor tensor = fenced(
        is_float(dtype) ? uniform(dtype, shape, -1, 1, random) : random_bits(dtype, shape, random), any(0, 2) != 0);
    return any(0, 2) == 0 ? tensor.as_constant() : tensor;
  }
  static DType any_factor() { return any(0, 3) == 0 ? any_of({int8, uint8}) : any_float(); }

  // Nothing, a bias, or something that no kernel does by itself.
  static Value finished(Builder& builder, std::int64_t which, const Value& sums, const Value& bias, DType dtype) {
    if (which == 0) return sums;
    return builder.map(which == 1 ? Expr(sums) + bias : formula_of("maximum", {Expr(sums) - bias, 0}).to(dtype));
  }

  // For sums of `terms` products of numbers up to 1. Each addition rounds a partial sum of about sqrt(terms) / 3, and
  // those errors add up as a random walk. Winograd's transforms of 4 x 4 tiles magnify them up to tenfold.
  static void sums_agree(const std::vector<Tensor>& inputs, const Build& build, std::int64_t terms, double factor = 2) {
    for (const Tensor& input : inputs) RC_LOG() << to_string(input.type()) << " ";
    const Tensor expected = run_graph(reference(), inputs, build);
    const double error =
        is_float(expected.dtype()) ? factor * static_cast<double>(terms + 2) * epsilon_of(inputs[0].dtype()) : 0;
    // The second run finds what the first one packed.
    for (int run = 0; run < 2; ++run) close(run_graph(device(), inputs, build), expected, 2, error);
  }
};

TEST_P(Products, Matrices) {
  if (!concerns("product") || GetParam().options.variant.starts_with("product.winograd")) return;
  holds(70, 20, [] {
    Random random(any(0, 1000));
    const DType dtype = any_factor();
    const Shape size = sizes(4, 150000);  // Batch, rows, depth and columns.
    const std::array<bool, 2> turned = {any(0, 2) == 0, any(0, 1) == 0};
    const std::int64_t step = any(0, 5) == 0 ? 2 : 1;
    const auto matrix = [&](DType type, std::int64_t rows, std::int64_t columns, bool turn) {
      return elements(type, {any(0, 1) == 0 ? 1 : size[0], turn ? columns : rows, step * (turn ? rows : columns)},
                      random);
    };
    const DType other = is_float(dtype) ? dtype : any_of({int8, uint8});
    const std::vector inputs = {
        matrix(dtype, size[1], size[2], turned[0]), matrix(other, size[2], size[3], turned[1]),
        elements(is_float(dtype) ? dtype : int32, {any(0, 1) == 0 ? 1 : size[1], any(0, 1) == 0 ? 1 : size[3]}, random),
        elements(dtype, {any(0, 1) == 0 ? 1 : size[1], 1}, random),
        elements(other, {any(0, 1) == 0 ? 1 : size[3]}, random)};
    const std::int64_t zeros = is_float(dtype) ? 0 : any(0, 3);
    const std::int64_t epilogue = any(0, 2);
    const auto build = [&](Builder& builder, const Values& in) {
      const auto side = [&](int i) {
        const Value view = in[i].sliced(2, 0, in[i].shape[2] / step, step);
        return Side(turned[i] ? view.permuted({0, 2, 1}) : view,
                    (zeros >> i & 1) != 0 ? std::optional(in[3 + i]) : std::nullopt);
      };
      return finished(builder, epilogue, builder.multiply(side(0), side(1)), in[2], dtype);
    };
    sums_agree(inputs, build, size[2]);
  });
}

// Large enough for the widest kernels, with something left over along each axis.
TEST_P(Products, LargeMatricesOfBytesAreExact) {
  if (!GetParam().options.variant.empty()) return;
  constexpr std::int64_t rows = 107;
  constexpr std::int64_t depth = 1203;
  constexpr std::int64_t columns = 211;
  Random random(1);
  const Tensor a = random_bits(uint8, {rows, depth}, random);
  const Tensor b = random_bits(int8, {depth, columns}, random);
  std::vector<std::int32_t> sums(rows * columns);
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    const std::uint8_t* const row = &a.values<std::uint8_t>()[i / columns * depth];
    const std::int8_t* const column = &b.values<std::int8_t>()[i % columns];
    for (std::int64_t k = 0; k < depth; ++k) sums[i] += row[k] * column[k * columns];
  }
  for (const Tensor& weights : {b, b.as_constant()})
    EXPECT_TRUE(has_same_bits(device().run({"MatMulInteger"}, {a, weights})[0], Tensor::of(sums, {rows, columns})));
}

TEST_P(Products, Convolutions) {
  if (!concerns("product")) return;
  holds(50, 16, [] {
    Random random(any(0, 1000));
    const DType dtype = any_factor();
    const Window window = any_window(700, {3}, 1);
    const Shape size = sizes(2, std::max<std::int64_t>(50000 / window.taps() / element_count(window.output), 2));
    const std::int64_t groups = any(1, 2);
    const DType other = is_float(dtype) ? dtype : any_of({int8, uint8});
    const Shape per_filter = joined({groups, size[1]}, Shape(window.rank(), 1));
    const std::vector inputs = {elements(dtype, joined({any(1, 2), groups, size[0]}, window.input), random),
                                elements(other, joined({groups, size[1], size[0]}, window.kernel), random),
                                elements(is_float(dtype) ? dtype : int32, per_filter, random),
                                elements(dtype, {}, random), elements(other, joined(per_filter, {1}), random)};
    const std::int64_t zeros = is_float(dtype) ? 0 : any(0, 3);
    const std::int64_t epilogue = any(0, 2);
    const auto build = [&](Builder& builder, const Values& in) {
      const auto side = [&](int i) {
        return Side(in[i], (zeros >> i & 1) != 0 ? std::optional(in[3 + i]) : std::nullopt);
      };
      return finished(builder, epilogue, builder.convolve(side(0), side(1), window), in[2], dtype);
    };
    sums_agree(inputs, build, size[0] * window.taps(), window.taps() == 9 ? 20 : 2);
  });
}

TEST_P(Products, ConvolutionsKeepANaNToItsOwnWindows) {
  if (!concerns("product")) return;
  Random random(1);
  const Tensor x = uniform(float32, {1, 1, 16, 12, 12}, -1, 1, random);
  x.values<float>()[40] = NAN;
  x.values<float>()[250] = INFINITY;
  const std::vector inputs = {x, uniform(float32, {1, 16, 16, 3, 3}, -1, 1, random)};
  const auto build = [](Builder& builder, const Values& in) {
    return builder.convolve(in[0], in[1], {{12, 12}, {12, 12}, {3, 3}, {1, 1}, {1, 1}, {1, 1}});
  };
  EXPECT_TRUE(is_close(run_graph(device(), inputs, build), run_graph(reference(), inputs, build), 2, 2e-5));
}

TEST_P(Products, Windows) {
  if (!concerns("sliding")) return;
  holds(120, 20, [] {
    Random random(any(0, 1000));
    const DType dtype = any_of({float32, float32, float16, bfloat16});
    const Window window = any_window(4000, {2, 3, 5, 7}, 2);
    const std::int64_t channels = sizes(1, std::max<std::int64_t>(3000 / element_count(window.output), 1))[0];
    const Tensor x = elements(dtype, joined({any(1, 2), channels}, window.input), random);
    const std::int64_t kind = any(0, 2);
    if (kind == 0 && any(0, 2) == 0) store_element(dtype, x.data(), any(0, x.size() - 1), double{NAN});
    const std::vector inputs = {x, elements(dtype, joined({channels}, window.kernel), random),
                                elements(dtype, joined({channels}, Shape(window.rank(), 1)), random)};
    const std::int64_t epilogue = any(0, 2);
    const auto build = [&](Builder& builder, const Values& in) {
      const Value sums =
          builder.slide(kind == 0 ? "maximum" : "sum", in[0], window, kind == 2 ? std::optional(in[1]) : std::nullopt);
      return finished(builder, epilogue, sums, in[2], dtype);
    };
    sums_agree(inputs, build, kind == 0 ? 0 : window.taps());
  });
}

TEST_P(Products, Attention) {
  if (!concerns("attention")) return;
  holds(50, 14, [] {
    Random random(any(0, 1000));
    const DType dtype = any_of({float32, float32, float16, bfloat16});
    const Shape size = sizes(3, 24000);  // Queries, keys and depth.
    const std::int64_t value_depth = any(0, 1) == 0 ? size[2] : any(1, std::min<std::int64_t>(2 * size[2], 70));
    const std::int64_t heads = any(1, 2);
    const std::int64_t shared = any(1, 3);
    const std::vector inputs = {elements(dtype, {size[0], heads, shared, size[2]}, random),
                                elements(dtype, {heads, 1, size[1], size[2]}, random),
                                elements(dtype, {heads, 1, size[1], value_depth}, random),
                                uniform(float32, {any(0, 1) == 0 ? 1 : size[0], size[1]}, -3, 3, random)};
    Scoring scoring{.scale = 2 / std::sqrt(static_cast<double>(size[2]))};
    if (any(0, 1) == 0) scoring.diagonal = any(0, size[1]);
    const bool masked = any(0, 1) == 0;
    const auto build = [&](Builder& builder, const Values& in) {
      if (masked) {
        scoring.adjust = [&](const Value& scores) {
          return formula_of("if_less", {in[3], 0, -INFINITY, Expr(scores) + in[3]});
        };
      }
      const Value result = builder.empty(dtype, {size[0], heads, shared, value_depth});
      builder.attend(result.permuted({1, 2, 0, 3}), in[0].permuted({1, 2, 0, 3}), in[1], in[2], scoring);
      return result;
    };
    // The weights sum to 1, and each is off by what its score is.
    sums_agree(inputs, build, 16);
  });
}

INSTANTIATE_TEST_SUITE_P(Variants, Products, ::testing::ValuesIn(product_variants()), OnEach::name);

}  // namespace
}  // namespace opkiln::testing
