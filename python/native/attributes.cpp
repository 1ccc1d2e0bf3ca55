#include "attributes.hpp"

#include <bit>
#include <cstring>

#include "operands.hpp"

namespace opkiln::python {
namespace {

using Rule = Schema::AttributeRule;

[[noreturn]] void mismatch(const Rule& rule, std::string_view wanted, nb::handle value) {
  wrong_type("attribute {} takes {}, not {}", rule.name, wanted, class_of(value));
}

std::int64_t to_integer(const Rule& rule, nb::handle value) {
  // ONNX names an element type by its number, as in Cast's `to`.
  if (PyType_Check(value.ptr()) || PyArray_DescrCheck(value.ptr())) return static_cast<int>(dtype_from_python(value));
  if (PyArray_IsScalar(value.ptr(), Bool)) return PyObject_IsTrue(value.ptr());
  if (PyIndex_Check(value.ptr()) == 0) mismatch(rule, "an integer", value);
  const std::int64_t integer = PyLong_AsLongLong(value.ptr());
  if (PyErr_Occurred() != nullptr) nb::raise_python_error();
  return integer;
}

double to_real(const Rule& rule, nb::handle value) {
  if (PyNumber_Check(value.ptr()) == 0 || PyComplex_Check(value.ptr())) mismatch(rule, "a float", value);
  const double real = PyFloat_AsDouble(value.ptr());
  if (PyErr_Occurred() != nullptr) nb::raise_python_error();
  return real;
}

std::string to_text(const Rule& rule, nb::handle value) {
  if (nb::isinstance<nb::bytes>(value)) return {nb::bytes(value).c_str(), nb::bytes(value).size()};
  if (!nb::isinstance<nb::str>(value)) mismatch(rule, "a string", value);
  return std::string(text_of(value));
}

template <class T>
std::vector<T> to_list(const Rule& rule, nb::handle value, T (*convert)(const Rule&, nb::handle)) {
  if (PySequence_Check(value.ptr()) == 0 || nb::isinstance<nb::str>(value) || nb::isinstance<nb::bytes>(value)) {
    mismatch(rule, "a list", value);
  }
  std::vector<T> items;
  for (const nb::handle item : value) items.push_back(convert(rule, item));
  return items;
}

// Starts each value in a key, so that 1 and 1.0 differ and no two values run together.
enum Tag : std::int64_t { integer_tag, real_tag, text_tag, list_tag };

void add_item_to_key(PyObject* value, CallKey& key) {
  if (PyFloat_CheckExact(value)) {
    key.add(real_tag);
    key.add(std::bit_cast<std::int64_t>(PyFloat_AsDouble(value)));
  } else if (PyLong_CheckExact(value) || PyBool_Check(value)) {
    int overflow = 0;
    key.add(integer_tag);
    key.add(PyLong_AsLongLongAndOverflow(value, &overflow));
    if (overflow != 0) key.give_up();
  } else if (PyUnicode_CheckExact(value)) {
    const std::string_view text = text_of(value);
    key.add(text_tag);
    key.add(std::ssize(text));
    for (std::size_t first = 0; first < text.size(); first += sizeof(std::int64_t)) {
      std::int64_t word = 0;
      std::memcpy(&word, text.data() + first, std::min(sizeof(word), text.size() - first));
      key.add(word);
    }
  } else {
    key.give_up();
  }
}

}  // namespace

Attribute to_attribute(const Rule& rule, nb::handle value) {
  using enum Schema::AttributeType;
  switch (rule.type) {
    case integer:
      return to_integer(rule, value);
    case real:
      return to_real(rule, value);
    case string:
      return to_text(rule, value);
    case integers:
      return to_list(rule, value, to_integer);
    case reals:
      return to_list(rule, value, to_real);
    case strings:
      return to_list(rule, value, to_text);
    case tensor:
      return tensor_of(to_array(value, rule.name)).copy();
    default:
      unsupported("attribute {} is unsupported", rule.name);
  }
}

void add_attribute_to_key(nb::handle value, CallKey& key) {
  PyObject* const object = value.ptr();
  if (!PyList_CheckExact(object) && !PyTuple_CheckExact(object)) return add_item_to_key(object, key);
  const auto item_at = PyList_CheckExact(object) ? PyList_GetItem : PyTuple_GetItem;
  const Py_ssize_t size = Py_SIZE(object);
  key.add(list_tag);
  key.add(size);
  for (Py_ssize_t i = 0; i < size && key.is_complete(); ++i) add_item_to_key(item_at(object, i), key);
}

}  // namespace opkiln::python
