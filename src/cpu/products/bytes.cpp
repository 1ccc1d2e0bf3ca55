#include "cpu/products/bytes.hpp"

#include "cpu/products/results.hpp"
#include "graph/matrices.hpp"

namespace opkiln::cpu {

Value words_of(Builder& builder, const Value& bytes, DType wanted) {
  const int axis = bytes.rank() - 2;
  const std::int64_t depth = bytes.shape[axis];
  const bool shifts = bytes.dtype != wanted;
  Value padded = bytes.reinterpreted(DType::uint8);
  Shape shape = bytes.shape;
  if (depth % 4 != 0) {
    shape[axis] = round_up(depth, 4);
    padded = builder.empty(DType::uint8, shape);
    builder.store(padded.sliced(axis, 0, depth), bytes.reinterpreted(DType::uint8));
    builder.store(padded.sliced(axis, depth, shape[axis] - depth), shifts ? 128 : 0);
  }
  shape[axis] /= 4;
  Shape split = shape;
  split.insert(split.end() - 1, 4);
  const Value words{builder.map(transposed(builder.reshape(padded, split))).buffer, DType::int32, shape,
                    dense_strides(shape)};
  return shifts ? builder.map(formula_of("bit_xor", {words, static_cast<int>(0x80808080)})) : words;
}

ZeroPoints::ZeroPoints(const Product& product, const Value& a, const Machine& machine)
    : product_(product),
      kernels_(*machine.kernels.products),
      row_sums_(
          a, "row sums",
          [](Builder& builder, const Value& x) {
            return builder.reduce({"sum"}, Expr(x).to(DType::int32), {x.rank() - 1}, as_it_is);
          },
          machine) {
  const std::int64_t taps = product.window ? product.window->taps() : 1;
  for (std::int64_t left = product.depth / taps; left > 0; left -= 4)
    ones_.insert(ones_.end(), taps, 0x01010101 >> 8 * std::max<std::int64_t>(4 - left, 0));
}

ZeroPoints::Zeros ZeroPoints::zeros_of(const Factor& factor, DType wanted, const Run& run, std::int64_t batch) const {
  const DType dtype = factor.operand.dtype;
  const std::int32_t shift = dtype == wanted ? 0 : wanted == DType::uint8 ? 128 : -128;
  if (!factor.zero) return {nullptr, 0, dtype, shift};
  const Operand& zero = *factor.zero;
  const std::byte* const first =
      run.addresses[zero.buffer] + zero.offset + batch_offset(product_.batch, zero.strides, batch);
  return {reinterpret_cast<const std::uint8_t*>(first), zero.strides.back(), dtype, shift};
}

std::uint32_t ZeroPoints::fill(const Run& run, std::int64_t batch) const {
  return 0x01010101U * zeros_of(product_.b, DType::uint8, run, batch)[0];
}

bool ZeroPoints::needs_column_sums(const Run& run, std::int64_t batch, std::int64_t row, std::int64_t rows) const {
  const Zeros zeros = zeros_of(product_.a, DType::int8, run, batch);
  for (std::int64_t i = row; i < row + rows; ++i) {
    if (zeros[i] != 0) return true;
  }
  return false;
}

void ZeroPoints::correct(const Run& run, std::int64_t batch, std::int64_t row, std::int64_t column, const Tile& tile,
                         bool first_part, const std::int32_t* column_sums, std::int32_t* room) const {
  const Zeros of_a = zeros_of(product_.a, DType::int8, run, batch);
  const Zeros of_b = zeros_of(product_.b, DType::uint8, run, batch);
  for (std::size_t j = 0; j < tile.columns; ++j) room[j] = of_b[column + static_cast<std::int64_t>(j)];
  const auto* const row_sums = reinterpret_cast<const std::int32_t*>(run.row_sums.get()) +
                               batch_offset(product_.batch, row_sums_.strides(), batch);
  auto* sums = static_cast<std::int32_t*>(tile.out);
  for (std::int64_t i = row; i < row + static_cast<std::int64_t>(tile.rows); ++i, sums += tile.out_step) {
    const auto centred = static_cast<std::int32_t>(row_sums[i] - product_.depth * (of_a[i] - of_a.shift));
    kernels_.recentre(sums, tile.columns, first_part ? centred : 0, room, of_a[i], column_sums);
  }
}

}  // namespace opkiln::cpu
