#include "operands.hpp"

#include <algorithm>

#include "dlpack.hpp"

namespace opkiln::python {
namespace {

// Each can stand for those after it.
enum class Numbers { booleans, integers, reals };

bool is_sequence(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) || PyRange_Check(object.ptr());
}

// Whether the object is Python's own numbers, which have no element type. NumPy's float64 is a float that has one.
bool is_literal(nb::handle object) {
  return PyLong_Check(object.ptr()) || PyFloat_CheckExact(object.ptr()) || is_sequence(object);
}

Numbers numbers_in(nb::handle literal, std::string_view name, std::size_t depth = 0) {
  PyObject* const object = literal.ptr();
  if (PyBool_Check(object) || PyArray_IsScalar(object, Bool)) return Numbers::booleans;
  if (PyLong_Check(object) || PyArray_IsScalar(object, Integer)) return Numbers::integers;
  if (PyFloat_Check(object) || PyArray_IsScalar(object, Floating)) return Numbers::reals;
  // Stacking a list of arrays would hide the mistake in Concat([a, b]).
  if (!is_sequence(literal)) wrong_type("{} is a list that holds {}, not numbers", name, class_of(literal));
  if (depth == max_rank) unsupported("the lists of {} are nested past the limit of {}", name, max_rank);
  Numbers widest = Numbers::booleans;
  for (const nb::handle item : literal) widest = std::max(widest, numbers_in(item, name, depth + 1));
  return widest;
}

// The first of the usual types for such numbers that is allowed.
DType default_dtype(Numbers numbers, std::span<const DType> allowed, bool beside_float64) {
  const std::array usual = {DType::boolean, DType::int64, DType::int32,
                            beside_float64 ? DType::float64 : DType::float32, DType::float32};
  const auto candidates = std::span(usual).subspan(numbers == Numbers::booleans   ? 0
                                                   : numbers == Numbers::integers ? 1
                                                                                  : 3);
  const auto found = std::ranges::find_first_of(candidates, allowed);
  return found != candidates.end() ? *found : allowed.empty() ? candidates.front() : allowed.front();
}

nb::object literal_array(nb::handle literal, std::string_view name, DType dtype) {
  const Numbers most = is_float(dtype)           ? Numbers::reals
                       : dtype == DType::boolean ? Numbers::booleans
                                                 : Numbers::integers;
  const Numbers numbers = numbers_in(literal, name);
  if (numbers > most) {
    wrong_type("{} must be {}, but {} were given", name, dtype, numbers == Numbers::reals ? "floats" : "integers");
  }
  auto* descriptor = reinterpret_cast<PyArray_Descr*>(numpy_dtype(dtype).inc_ref().ptr());
  return owned(PyArray_FromAny(literal.ptr(), descriptor, 0, 0, 0, nullptr));
}

// For anything but a literal.
Operand typed_operand(nb::handle object, std::string_view name) {
  if (Operand operand = memory_of(object)) return operand;
  const bool has_elements = PyObject_CheckBuffer(object.ptr()) != 0 || nb::hasattr(object, "__array__") ||
                            nb::hasattr(object, "__array_interface__");
  if (!has_elements) {
    wrong_type("{} must be an array, a tensor, a number or a list of numbers, not {}", name, class_of(object));
  }
  return {owned(PyArray_FromAny(object.ptr(), nullptr, 0, 0, 0, nullptr))};
}

const Schema::Parameter& formal_of(const Schema& schema, std::size_t index) {
  return schema.inputs[std::min(index, schema.inputs.size() - 1)];
}

bool is_given(PyObject* argument) { return argument != nullptr && argument != Py_None; }

DType literal_dtype(const Schema& schema, std::span<PyObject* const> arguments, const Operand* inputs,
                    const Schema::Parameter& formal) {
  Numbers widest = Numbers::booleans;
  bool beside_float64 = false;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!is_given(arguments[i])) continue;
    const Schema::Parameter& other = formal_of(schema, i);
    const bool tied = other.type_variable == formal.type_variable;
    if (inputs[i] && tied) return inputs[i].dtype();
    if (inputs[i]) beside_float64 |= inputs[i].dtype() == DType::float64;
    if (tied) widest = std::max(widest, numbers_in(arguments[i], other.name));
  }
  return default_dtype(widest, formal.dtypes, beside_float64);
}

}  // namespace

Operand memory_of(nb::handle object) {
  if (PyArray_Check(object.ptr())) return {nb::borrow(object)};
  if (const TensorObject* tensor = as_tensor(object)) return {tensor->array, tensor};
  if (!PyArray_IsScalar(object.ptr(), Generic) && nb::hasattr(object, "__dlpack__")) return {array_from_dlpack(object)};
  return {};
}

void read_inputs(const Schema& schema, std::span<PyObject* const> arguments, Operand* inputs) {
  bool has_literals = false;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!is_given(arguments[i])) continue;
    if (PyArray_CheckExact(arguments[i])) [[likely]] {
      inputs[i].array = nb::borrow(arguments[i]);
    } else if (is_literal(arguments[i])) {
      has_literals = true;
    } else {
      inputs[i] = typed_operand(arguments[i], formal_of(schema, i).name);
    }
  }
  for (std::size_t i = 0; has_literals && i < arguments.size(); ++i) {
    if (!is_given(arguments[i]) || inputs[i]) continue;
    const Schema::Parameter& formal = formal_of(schema, i);
    inputs[i].array = literal_array(arguments[i], formal.name, literal_dtype(schema, arguments, inputs, formal));
  }
}

nb::object to_array(nb::handle object, std::string_view name) {
  if (is_literal(object)) {
    return literal_array(object, name, default_dtype(numbers_in(object, name), all_dtypes(), false));
  }
  const Operand operand = typed_operand(object, name);
  if (operand.on_gpu() != nullptr) return to_numpy(*operand.tensor);
  dtype_of_array(operand.array);
  return is_usable(operand.array, false) ? operand.array : usable_copy(operand.array);
}

}  // namespace opkiln::python
