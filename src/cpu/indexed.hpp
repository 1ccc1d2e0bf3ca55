// Loops over elements whose places are computed.
#pragma once

#include "cpu/kernels.hpp"
#include "graph/graph.hpp"

namespace opkiln::cpu {

// Calls body(done, offset, rows, length) for as few rectangles of the last two axes as cover `count` row-major
// positions.
template <class Body>
void for_each_rectangle(const Shape& shape, const Shape& strides, std::int64_t position, std::int64_t count,
                        const Body& body) {
  const std::size_t rank = shape.size();
  const std::int64_t length = shape.back();
  const std::int64_t height = rank > 1 ? shape[rank - 2] : 1;
  std::int64_t column = position % length;
  std::int64_t row = position / length % height;
  std::int64_t offset = offset_at(shape, strides, position - column);
  for (std::int64_t done = 0; done < count; column = 0) {
    const std::int64_t run = std::min(length - column, count - done);
    const std::int64_t rows = run == length ? std::min((count - done) / length, height - row) : 1;
    body(done, offset + column * strides.back(), rows, run);
    done += rows * run;
    row += rows;
    if (row < height) {
      offset += rows * strides[rank - 2];
    } else if (done < count) {
      row = 0;
      offset = offset_at(shape, strides, position + done);
    }
  }
}

inline std::int64_t row_stride_of(const Shape& strides) { return strides.size() > 1 ? strides[strides.size() - 2] : 0; }

// Calls body(done, offset, length) for each of their rows.
template <class Body>
void for_each_run(const Shape& shape, const Shape& strides, std::int64_t position, std::int64_t count,
                  const Body& body) {
  const std::int64_t row_stride = row_stride_of(strides);
  for_each_rectangle(shape, strides, position, count,
                     [&](std::int64_t done, std::int64_t offset, std::int64_t rows, std::int64_t length) {
                       for (std::int64_t row = 0; row < rows; ++row)
                         body(done + row * length, offset + row * row_stride, length);
                     });
}

// Calls body with a null pointer to the unsigned integer type of that size.
template <class Body>
void with_size(std::size_t size, const Body& body) {
  if (size == 4) return body(static_cast<std::uint32_t*>(nullptr));
  if (size == 8) return body(static_cast<std::uint64_t*>(nullptr));
  return size == 2 ? body(static_cast<std::uint16_t*>(nullptr)) : body(static_cast<std::uint8_t*>(nullptr));
}

// Some row-major positions of a shape.
struct Positions {
  const Shape& shape;
  std::int64_t first;
  std::int64_t count;
};

// The elements of an operand of the counting buffer.
void fill_coordinates(const Operand& operand, Positions positions, void* out);

// The elements of an operand, each displaced by an integer of `index_size` bytes. With a mask of 0, each run along the
// last axis takes one displacement; otherwise they are dense.
void load_displaced(const KernelTable& kernels, const Operand& operand, const std::byte* buffer, Positions positions,
                    const Source& displacements, std::size_t index_size, void* out);

// The inverse of a gather: writes dense elements to their places.
void store_strided(const Operand& destination, std::byte* buffer, Positions positions, const void* elements);

// A step of Kind::check.
void check_indices(const KernelTable& kernels, const Step& step, std::int64_t size, const void* indices,
                   std::size_t index_size, std::size_t count, void* out);

}  // namespace opkiln::cpu
