// Crossing between C++ and the interpreter: exceptions and the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <stdexcept>
#include <string>

#include "core/error.hpp"

namespace opkiln::python {

namespace nb = nanobind;

// Becomes Python's TypeError.
class TypeError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void wrong_type(fmt::format_string<Args...> format, Args&&... arguments) {
  throw TypeError(fmt::format(format, std::forward<Args>(arguments)...));
}

// The name of the object's class.
std::string class_of(nb::handle object);

// The UTF-8 of a str, which keeps it.
inline std::string_view text_of(nb::handle text) {
  Py_ssize_t size = 0;
  const char* const bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) nb::raise_python_error();
  return {bytes, static_cast<std::size_t>(size)};
}

// Takes over the result of a C API call, and throws the pending Python error if it is null.
inline nb::object owned(void* result) {
  if (result == nullptr) nb::raise_python_error();
  return nb::steal(static_cast<PyObject*>(result));
}

// Adds opkiln.Error and its subclasses to the module, and has nanobind raise them.
void define_errors(nb::module_& module);

// Sets the Python error for the exception that is being handled. A TypeError's message is put after `prefix`.
void set_python_error(std::string_view prefix = {}) noexcept;

void take_gil(PyThreadState* state) noexcept;

// Lets other Python threads run meanwhile. The body must not touch a Python object.
template <class Body>
decltype(auto) without_gil(Body&& body) {
  struct Released {
    PyThreadState* state = PyEval_SaveThread();
    ~Released() { take_gil(state); }
  } const released;
  return body();
}

}  // namespace opkiln::python
