// Products of bytes. The kernels multiply int8 by uint8, four along the depth in each word, so an operand of the other
// type is shifted by 128. With a' and b' the shifted bytes and za' and zb' their zeros,
//
//     sum (a' - za') (b' - zb') = sum a' b' - zb' sum (a' - za') - za' sum b'
#pragma once

#include "cpu/products/form.hpp"
#include "cpu/products/kernels.hpp"

namespace opkiln::cpu {

// Bytes [..., depth, inner] as words [..., depth / 4, inner] of the type `wanted`, padded with zeros.
Value words_of(Builder& builder, const Value& bytes, DType wanted);

class ZeroPoints {
 public:
  // `a` is a view of the product's a, as [batch..., rows, depth].
  ZeroPoints(const Product& product, const Value& a, const Machine& machine);

  // What one run needs.
  struct Run {
    Addresses addresses;
    std::shared_ptr<const std::byte> row_sums;
  };
  Run start(Addresses addresses, const Binding* inputs) const { return {addresses, row_sums_.get(addresses, inputs)}; }

  // A word of b's zero, for taps outside an image.
  std::uint32_t fill(const Run& run, std::int64_t batch) const;
  // Whether correct() needs the sums of b's columns for these rows.
  bool needs_column_sums(const Run& run, std::int64_t batch, std::int64_t row, std::int64_t rows) const;
  // A row of a whose product with b is those sums.
  const std::int32_t* ones() const { return ones_.data(); }

  // Corrects a tile's output, which starts at this row and column. Of a split depth, the first part takes
  // the term of a's row sums. `room` has a word for each column.
  void correct(const Run& run, std::int64_t batch, std::int64_t row, std::int64_t column, const Tile& tile,
               bool first_part, const std::int32_t* column_sums, std::int32_t* room) const;

 private:
  // Gives the shifted zero of each row or column.
  struct Zeros {
    const std::uint8_t* first;
    std::int64_t stride;
    DType dtype;
    std::int32_t shift;

    std::int32_t operator[](std::int64_t i) const {
      const std::uint8_t byte = first != nullptr ? first[i * stride] : 0;
      return shift + (dtype == DType::int8 ? static_cast<std::int8_t>(byte) : std::int32_t{byte});
    }
  };
  Zeros zeros_of(const Factor& factor, DType wanted, const Run& run, std::int64_t batch) const;

  Product product_;
  const ProductKernels& kernels_;
  Form row_sums_;
  std::vector<std::int32_t> ones_;
};

}  // namespace opkiln::cpu
