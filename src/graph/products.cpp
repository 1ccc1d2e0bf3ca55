// The Builder's products, windows and attention: primitives where the back end has them, and otherwise what they mean.
#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "graph/builder.hpp"
#include "graph/indexing.hpp"
#include "graph/matrices.hpp"

namespace opkiln {
namespace {

constexpr int window_rank = 3;

DType sum_type(DType factor) { return size_of(factor) == 1 ? DType::int32 : lane_of(factor); }

bool suits_product(const Side& a, const Side& b) {
  const DType lane = sum_type(a.value.dtype);
  return lane == sum_type(b.value.dtype) && (is_float(lane) || (size_of(a.value.dtype) | size_of(b.value.dtype)) == 1);
}

Value with_batch(const Value& matrices, const Shape& batch) {
  return matrices.broadcast_to(joined(batch, {matrices.shape[matrices.rank() - 2], matrices.shape.back()}));
}

Operand operand_of(const Value& value) { return {value.buffer, value.dtype, value.offset, value.strides}; }

// The side's elements less their zero, after the same change of view to both.
template <class View>
Expr centred(const Side& side, DType lane, const View& view) {
  const Expr elements = Expr(view(side.value)).to(lane);
  return side.zero ? elements - view(side.zero->broadcast_to(side.value.shape)) : elements;
}

// A single column of sums lies in memory as a single row does, and kernels then need only the one kind of vector.
void transpose(Product& product) {
  std::swap(product.a, product.b);
  std::swap(product.rows, product.columns);
  for (Shape* strides : {&product.a.operand.strides, &product.b.operand.strides})
    std::swap(strides->back(), (*strides)[strides->size() - 2]);
}

// Whether there is one window, which is the whole input.
bool covers_input(const Window& window) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (window.output[axis] != 1 || window.pads[axis] != 0 || window.kernel[axis] != window.input[axis] ||
        (window.dilations[axis] != 1 && window.kernel[axis] > 1))
      return false;
  }
  return true;
}

// Drops the batch's axes of size 1, and makes its last ones rows while b is the same along them.
void simplify(Product& product) {
  std::vector<Shape*> of_a = {&product.a.operand.strides};
  std::vector<Shape*> of_b = {&product.b.operand.strides};
  if (product.a.zero) of_a.push_back(&product.a.zero->strides);
  if (product.b.zero) of_b.push_back(&product.b.zero->strides);
  for (std::size_t axis = product.batch.size(); axis-- > 0;) {
    const auto is_shared = [&](const Shape* strides) { return (*strides)[axis] == 0; };
    const auto continues_rows = [&](const Shape* strides) {
      return product.rows == 1 || (*strides)[axis] == (*strides)[axis + 1] * product.rows;
    };
    if (product.batch[axis] > 1) {
      if (axis + 1 < product.batch.size() || !std::ranges::all_of(of_b, is_shared) ||
          !std::ranges::all_of(of_a, continues_rows))
        continue;
      for (Shape* strides : of_a) (*strides)[axis + 1] = (*strides)[product.rows == 1 ? axis : axis + 1];
      product.rows *= product.batch[axis];
    }
    const auto at = static_cast<std::ptrdiff_t>(axis);
    product.batch.erase(product.batch.begin() + at);
    for (const auto& all : {of_a, of_b}) {
      for (Shape* strides : all) strides->erase(strides->begin() + at);
    }
  }
}

}  // namespace

Value Builder::in_rows(const Value& value) {
  if (value.buffer == counting_buffer || (value.strides.back() != 1 && value.shape.back() > 1)) return map(value);
  Value same = value;
  same.strides.back() = 1;
  return same;
}

Value Builder::dense(const Value& value) {
  Value result = value.buffer != counting_buffer && is_dense(value.shape, value.strides) ? value : map(value);
  result.strides = dense_strides(result.shape);
  return result;
}

Value Builder::add_product(Side a, Side b, const Shape& batch, std::optional<Window> window) {
  const auto factor_of = [&](Side& side, int depth_axis) {
    const Value value = with_batch(side.value.buffer == counting_buffer ? map(side.value) : side.value, batch);
    Factor factor{operand_of(value)};
    if (!side.zero) return factor;
    factor.zero = operand_of(side.zero->broadcast_to(value.shape));
    factor.zero->strides.erase(factor.zero->strides.end() + depth_axis);
    return factor;
  };
  const std::int64_t rows = a.value.shape[a.value.rank() - 2];
  const std::int64_t columns = window ? element_count(window->output) : b.value.shape.back();
  Product product{batch, rows, columns, a.value.shape.back(), factor_of(a, -1), factor_of(b, -2), std::move(window),
                  {}};
  Value sums = empty(sum_type(a.value.dtype), joined(batch, {rows, columns}));
  product.sums = {sums.buffer, sums.dtype};
  if (columns == 1 && rows > 1 && !product.window) transpose(product);
  simplify(product);
  graph_.primitives.emplace_back(std::move(product));
  return sums;
}

Value Builder::multiply(const Side& a, const Side& b) {
  const DType lane = sum_type(a.value.dtype);
  const Shape batch = broadcast_shapes(leading(a.value.shape, 2), leading(b.value.shape, 2));
  const Shape shape = joined(batch, {a.value.shape[a.value.rank() - 2], b.value.shape.back()});
  if (a.value.size() == 0 || b.value.size() == 0) return map(Expr(Number(0.0), lane).broadcast_to(shape));
  if (preferences_.has_product && suits_product(a, b)) return add_product(a, b, batch, std::nullopt);
  const Expr terms =
      centred(a, lane, [](const Value& value) { return value.unsqueezed(value.rank() - 1); }) *
      centred(b, lane, [](const Value& value) { return transposed(value).unsqueezed(value.rank() - 2); });
  return reshape(reduce({"sum"}, terms, {static_cast<int>(shape.size())}, as_it_is), shape);
}

Value Builder::convolve(const Side& x, const Side& w, const Window& window) {
  const DType lane = sum_type(x.value.dtype);
  const std::int64_t batch = x.value.shape[0];
  const std::int64_t groups = x.value.shape[1];
  const std::int64_t channels = x.value.shape[2];
  const std::int64_t filters = w.value.shape[1];
  const Shape shape = joined({batch, groups, filters}, window.output);
  if (element_count(shape) == 0 || x.value.size() == 0) return map(Expr(Number(0.0), lane).broadcast_to(shape));
  if (channels == 1 && filters == 1 && is_float(lane)) {
    return reshape(slide("sum", reshape(x.value, joined({batch, groups}, window.input)), window,
                         reshape(w.value, joined({groups}, window.kernel))),
                   shape);
  }
  const auto per_filter = [&](const Value& zero) {
    Value first = zero.broadcast_to(w.value.shape);
    first.shape = {groups, filters, 1};
    first.strides.resize(3);
    return first;
  };
  const Side matrix(reshape(w.value, {groups, filters, channels * window.taps()}),
                    w.zero ? std::optional(per_filter(*w.zero)) : std::nullopt);
  const std::optional<Value> zero = x.zero ? x.zero->reshaped({}) : std::nullopt;
  const Shape planes = {batch, groups, channels, element_count(window.input)};
  if (window.is_pointwise()) return reshape(multiply(matrix, {reshape(x.value, planes), zero}), shape);
  if (covers_input(window))
    return reshape(multiply(matrix, {reshape(x.value, {batch, groups, channels * window.taps(), 1}), zero}), shape);
  if (preferences_.has_product && suits_product(w, x) && window.rank() <= window_rank) {
    const Side images(in_rows(reshape(x.value, planes)), zero);
    return reshape(add_product(matrix, images, {batch, groups}, window.with_rank(window_rank)), shape);
  }
  // Over [batch, groups, filters, channels, output..., kernel...].
  const Expr taps = taps_of(x.value.unsqueezed(2), window, zero ? Expr(*zero) : Expr(0)).to(lane);
  const Expr weights = centred(w, lane, [&](Value value) {
    for (int axis = 0; axis < window.rank(); ++axis) value = value.unsqueezed(3);
    return value;
  });
  Axes folded = axes_from(4 + window.rank(), 4 + 2 * window.rank());
  folded.insert(folded.begin(), 3);
  return reshape(reduce({"sum"}, (zero ? taps - *zero : taps) * weights, folded, as_it_is), shape);
}

Value Builder::slide(const std::string& fold, const Value& x, const Window& given,
                     const std::optional<Value>& weights) {
  const Window window = weights ? given : given.trimmed();
  // A kernel may hold something for each tap, and a pool's window can be far larger than any tensor.
  constexpr std::int64_t most_taps = 1 << 20;
  const DType lane = lane_of(x.dtype);
  const Shape shape = joined({x.shape[0], x.shape[1]}, window.output);
  if (element_count(shape) == 0) return empty(lane, shape);
  if (preferences_.has_sliding && lane == DType::float32 && window.rank() <= window_rank && x.size() > 0 &&
      window.taps() <= most_taps && !covers_input(window)) {
    Sliding sliding{x.shape[0], x.shape[1], operand_of(dense(x)), window.with_rank(window_rank), fold, {}, {}};
    if (weights) sliding.weights = operand_of(dense(*weights));
    Value sums = empty(lane, shape);
    sliding.sums = {sums.buffer, lane};
    graph_.primitives.emplace_back(std::move(sliding));
    return sums;
  }
  Expr taps = taps_of(x, window, Expr(Number(fold == "sum" ? 0.0 : -INFINITY), x.dtype));
  if (weights) {
    Value spread = *weights;
    for (int axis = 0; axis < window.rank(); ++axis) spread = spread.unsqueezed(1);
    taps = taps * spread;
  }
  return reshape(reduce({fold}, taps, axes_from(2 + window.rank(), 2 + 2 * window.rank()), as_it_is), shape);
}

Value attention_scores(Builder& builder, const Value& q, const Value& k, const Scoring& scoring) {
  Value scores = builder.map(Expr(builder.multiply(q, transposed(k))) * scoring.scale);
  if (!scoring.adjust && !scoring.diagonal) return scores;
  Expr adjusted = scoring.adjust ? scoring.adjust(scores).to(scores.dtype) : Expr(scores);
  if (scoring.diagonal) {
    const int axis = scores.rank() - 1;
    const Expr hidden = formula_of(
        "less", {Expr(coordinate(scores.shape, axis - 1)) + *scoring.diagonal, coordinate(scores.shape, axis)});
    adjusted = formula_of("where", {hidden.to(scores.dtype), -INFINITY, adjusted});
  }
  return builder.map(adjusted);
}

Value Builder::attention_weights(const Value& q, const Value& k, const Scoring& scoring) {
  const Value scores = attention_scores(*this, q, k, scoring);
  const int axis = scores.rank() - 1;
  // A finite top makes every weight of a fully masked row 0.
  const Value top = reduce({"any_maximum"}, scores, {axis}, [&](const Expr& largest) {
    return formula_of("maximum", {largest, -largest_finite(scores.dtype)});
  });
  const Expr weight = formula_of("exp_below", {scores, top});
  const Value inverse =
      reduce({"sum"}, weight, {axis}, [](const Expr& sum) { return 1 / formula_of("where", {sum, sum, 1}); });
  return map(weight * inverse);
}

void Builder::attend(const Value& destination, const Value& q, const Value& k, const Value& v, const Scoring& scoring) {
  if (destination.size() == 0) return;
  const bool single = std::ranges::all_of(std::array{q.dtype, k.dtype, v.dtype, destination.dtype},
                                          [](DType dtype) { return lane_of(dtype) == DType::float32; });
  if (!preferences_.has_attention || !single || k.size() == 0 ||
      (destination.strides.back() != 1 && destination.shape.back() > 1)) {
    return store(destination, multiply(attention_weights(q, k, scoring), v));
  }
  const Shape batch = leading(q.shape, 2);
  const auto rows_of = [&](const Value& matrices) { return operand_of(with_batch(in_rows(matrices), batch)); };
  Attention attention{batch,
                      q.shape[q.rank() - 2],
                      k.shape[k.rank() - 2],
                      q.shape.back(),
                      v.shape.back(),
                      rows_of(q),
                      rows_of(k),
                      rows_of(v),
                      scoring.scale,
                      scoring.diagonal,
                      {},
                      -1,
                      rows_of(destination)};
  if (scoring.adjust) {
    const Value scores =
        add_buffer(Buffer::Role::local, 0, DType::float32, joined(batch, {attention.queries, attention.keys}));
    attention.scores = scores.buffer;
    attention.adjusted = flat_elements(scoring.adjust(scores).to(DType::float32));
  }
  graph_.primitives.emplace_back(std::move(attention));
}

}  // namespace opkiln
