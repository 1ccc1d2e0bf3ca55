#include "cpu/products/results.hpp"

#include "core/small_array.hpp"

namespace opkiln::cpu {
namespace {

// The other operand, over `shape`, of an epilogue that adds one to the sums and does nothing else.
std::optional<Value> addend_of(const Sums& sums, const Shape& shape) {
  const Elements& elements = sums.epilogue->elements;
  const std::vector<Step>& steps = elements.tape.steps;
  if (steps.size() != 3 || steps[2].name != "add" || elements.operands.size() != 2) return {};
  const Operand& other = elements.operands[elements.operands[0].buffer == sums.buffer ? 1 : 0];
  if (!other.is_plain() || other.dtype != sums.dtype) return {};
  std::optional<Value> view =
      Value{other.buffer, other.dtype, elements.shape, other.strides, other.offset}.reshaped(shape);
  if (view && shape.back() == 1) view->strides.back() = 0;
  return view && (view->strides.back() == 0 || view->strides.back() == 1) ? view : std::nullopt;
}

}  // namespace

std::byte* product_workspace(std::size_t bytes) {
  thread_local Workspace workspace;
  return workspace.get(bytes);
}

void run_on(const DivisibleKernel& map, const Machine& machine, Addresses addresses, const LocalRows& local) {
  SmallArray<std::byte*> own(machine.buffers.size());
  std::copy_n(addresses, machine.buffers.size(), own.data());
  const std::int64_t at_once = local.columns == local.length && local.step == local.length ? local.rows : 1;
  for (std::int64_t row = 0; row < local.rows; row += at_once) {
    const std::int64_t position = local.position + row * local.length;
    own[local.buffer] = local.first + (row * local.step - position) * local.element_bytes;
    map.run_part(own.data(), position, position + at_once * local.columns, {});
  }
}

Results::Results(const Sums& sums, const Shape& shape, const Machine& machine)
    : machine_(machine),
      batch_(shape.begin(), shape.end() - 2),
      columns_(shape.back()),
      sums_(sums.buffer),
      output_(sums.epilogue ? sums.epilogue->destination.buffer : sums.buffer),
      word_(static_cast<std::int64_t>(size_of(sums.dtype))) {
  if (!sums.epilogue) return;
  in_output_ = size_of(sums.epilogue->destination.dtype) == size_of(sums.dtype);
  addend_ = addend_of(sums, shape);
  if (!addend_) epilogue_ = compile_divisible(*sums.epilogue, machine, false);
}

Source Results::addend_at(Addresses addresses, std::int64_t batch, std::int64_t row, std::int64_t column) const {
  if (!addend_) return {};
  const Shape& strides = addend_->strides;
  const std::int64_t row_step = strides[batch_.size()];
  const std::int64_t offset =
      addend_->offset + batch_offset(batch_, strides, batch) + row * row_step + column * strides.back();
  return {addresses[addend_->buffer] + offset * word_, strides.back() == 0 ? 0 : ~std::size_t{0}, row_step};
}

void Results::finish(Addresses addresses, std::byte* sums, std::int64_t step, std::int64_t position, std::int64_t rows,
                     std::int64_t columns) const {
  if (epilogue_) run_on(*epilogue_, machine_, addresses, {sums_, word_, sums, step, position, columns_, rows, columns});
}

}  // namespace opkiln::cpu
