#include "cpu/products/form.hpp"

#include "core/error.hpp"
#include "core/host_memory.hpp"

namespace opkiln::cpu {

DerivedForms* derived_forms_of(int buffer, const Machine& machine, const Binding* inputs) {
  const Buffer& where = machine.buffers[buffer];
  if (where.role == Buffer::Role::constant) return machine.constants[where.index].derived_forms();
  return where.role == Buffer::Role::input ? inputs[where.index].derived : nullptr;
}

Value distinct_view(const Operand& operand, const Shape& shape, std::size_t batch_rank) {
  Value view{operand.buffer, operand.dtype, shape, operand.strides, operand.offset};
  for (std::size_t axis = 0; axis < batch_rank; ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = 1;
  }
  return view;
}

std::string key_of(std::string_view name, const Value& view) {
  // A batch of size 1 makes no difference.
  const auto first = std::ranges::find_if(view.shape, [](std::int64_t size) { return size != 1; }) - view.shape.begin();
  return fmt::format("cpu {} of {}{} by {} from {}", name, view.dtype, std::span(view.shape).subspan(first),
                     std::span(view.strides).subspan(first), view.offset);
}

Form::Form(const Value& view, std::string_view name, const Rewrite& rewrite, const Machine& machine)
    : source_(view), machine_(machine), key_(key_of(name, view)) {
  Builder builder(preferences);
  const Value given = builder.input({view.dtype, view.shape, view.strides});
  value_ = rewrite(builder, given);
  if (value_.buffer != given.buffer)
    rewrite_ = compile(std::move(builder).finish({{value_.buffer, value_.dtype, {value_.size()}, {1}}}),
                       {machine.kernels, machine.threads, {}});
  for (int axis = 0; axis < value_.rank(); ++axis) {
    if (value_.shape[axis] == 1) value_.strides[axis] = 0;
  }
}

Form Form::in_rows(const Value& view, DType lane, const Machine& machine) {
  const auto rewrite = [&](Builder& builder, const Value& x) {
    const Value rows = x.strides.back() == 1 || x.shape.back() == 1 ? x : builder.map(x);
    return x.dtype == lane ? rows : builder.map(Expr(rows).to(lane));
  };
  return {view, "rows", rewrite, machine};
}

std::shared_ptr<const std::byte> Form::get(Addresses addresses, const Binding* inputs) const {
  std::byte* const source =
      addresses[source_.buffer] + source_.offset * static_cast<std::int64_t>(size_of(source_.dtype));
  if (!rewrite_) return {std::shared_ptr<void>(), source};
  const auto make = [&] {
    std::shared_ptr<void> memory = allocate_host(size_of(value_.dtype, value_.size()));
    const Binding from{source, nullptr, nullptr};
    const Binding to{memory.get(), nullptr, nullptr};
    rewrite_->run(&from, &to);
    return memory;
  };
  DerivedForms* const forms = derived_forms(inputs);
  return std::static_pointer_cast<const std::byte>(forms != nullptr ? forms->get(key_, make) : make());
}

}  // namespace opkiln::cpu
