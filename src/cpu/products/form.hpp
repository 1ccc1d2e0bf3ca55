// An operand in the layout and the type that a kernel wants.
#pragma once

#include "core/derived_forms.hpp"
#include "cpu/kernel.hpp"

namespace opkiln::cpu {

// Null unless the buffer is constant in this run.
DerivedForms* derived_forms_of(int buffer, const Machine& machine, const Binding* inputs);

// The operand over a shape, with size 1 wherever it is broadcast along the first `batch_rank` axes.
Value distinct_view(const Operand& operand, const Shape& shape, std::size_t batch_rank);

// Tells views of one buffer apart, for the keys of derived forms.
std::string key_of(std::string_view name, const Value& view);

// A view as it is, or else rewritten by a small graph: in each run, or only once if its buffer is constant.
class Form {
 public:
  using Rewrite = std::function<Value(Builder&, const Value&)>;

  // The name stands for what `rewrite` does, which has to give a view of a whole buffer, or the one that it was given.
  Form(const Value& view, std::string_view name, const Rewrite& rewrite, const Machine& machine);

  // Widens floats to `lane`, and makes the last stride 1.
  static Form in_rows(const Value& view, DType lane, const Machine& machine);

  const Value& value() const { return value_; }
  // Its strides, with 0 on axes of size 1.
  const Shape& strides() const { return value_.strides; }
  // Null unless the form is constant in this run.
  DerivedForms* derived_forms(const Binding* inputs) const {
    return derived_forms_of(source_.buffer, machine_, inputs);
  }
  const std::string& key() const { return key_; }

  // The first element. It lives as long as the pointer does.
  std::shared_ptr<const std::byte> get(Addresses addresses, const Binding* inputs) const;

 private:
  Value source_;
  Value value_;
  Machine machine_;
  std::string key_;
  std::unique_ptr<Executable> rewrite_;
};

}  // namespace opkiln::cpu
