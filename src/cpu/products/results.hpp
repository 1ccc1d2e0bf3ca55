// Where the sums of a Product or a Sliding go, and what is done with them.
#pragma once

#include <utility>

#include "cpu/kernel.hpp"

namespace opkiln::cpu {

// This thread's memory for a product. It is apart from thread_workspace(), which epilogues use.
std::byte* product_workspace(std::size_t bytes);

// Hands out consecutive parts of a workspace, before it exists.
struct WorkspaceLayout {
  std::size_t bytes = 0;

  std::size_t add(std::size_t size) { return std::exchange(bytes, bytes + round_up(size, 64) + 64); }
};

// Rows of a local buffer's elements, which are `step` apart where they lie and `length` apart among its positions.
struct LocalRows {
  int buffer;
  std::int64_t element_bytes;
  std::byte* first;
  std::int64_t step;
  std::int64_t position;
  std::int64_t length;
  std::int64_t rows;
  std::int64_t columns;
};
// Runs a map at those positions.
void run_on(const DivisibleKernel& map, const Machine& machine, Addresses addresses, const LocalRows& local);

class Results {
 public:
  // The sums are [batch..., rows, columns].
  Results(const Sums& sums, const Shape& shape, const Machine& machine);

  // Whether the sums can be gathered in the output itself.
  bool in_output() const { return in_output_; }
  std::byte* output_at(Addresses addresses, std::int64_t position) const {
    return addresses[output_] + position * word_;
  }

  // An epilogue that only adds an operand is left to the tile kernels. This is that operand from a corner on, or none.
  Source addend_at(Addresses addresses, std::int64_t batch, std::int64_t row, std::int64_t column) const;
  bool adds_along_rows() const { return addend_ && addend_->strides.back() != 0; }

  bool has_epilogue() const { return epilogue_ != nullptr; }
  // Runs any other epilogue over finished sums, in rows that are `step` apart, from the one at `position` on.
  void finish(Addresses addresses, std::byte* sums, std::int64_t step, std::int64_t position, std::int64_t rows,
              std::int64_t columns) const;

 private:
  Machine machine_;
  Shape batch_;
  std::int64_t columns_;
  int sums_;
  int output_;
  std::int64_t word_;
  bool in_output_ = true;
  std::optional<Value> addend_;
  std::unique_ptr<DivisibleKernel> epilogue_;
};

// The offset of a matrix in a batch, from strides that may go on past the batch's.
inline std::int64_t batch_offset(const Shape& batch, const Shape& strides, std::int64_t index) {
  std::int64_t offset = 0;
  for (std::size_t axis = batch.size(); index > 0; index /= batch[axis]) {
    --axis;
    offset += index % batch[axis] * strides[axis];
  }
  return offset;
}

}  // namespace opkiln::cpu
