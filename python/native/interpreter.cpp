#include "interpreter.hpp"

#include <array>
#include <chrono>
#include <thread>

namespace opkiln::python {
namespace {

// By Error::Kind.
std::array<PyObject*, 4> error_classes;

// Messages can quote bytes of a file, which need not be UTF-8.
void set_error(PyObject* type, const std::string& message) {
  const nb::object text = nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
  if (text.is_valid()) PyErr_SetObject(type, text.ptr());
}

}  // namespace

std::string class_of(nb::handle object) { return nb::inst_name(object).c_str(); }

void define_errors(nb::module_& module) {
  const auto define = [&](const char* name, const char* doc, nb::handle bases) {
    const std::string full_name = fmt::format("opkiln.{}", name);
    nb::object type = owned(PyErr_NewExceptionWithDoc(full_name.c_str(), doc, bases.ptr(), nullptr));
    module.attr(name) = type;
    return type.release();
  };
  const nb::handle base = define("Error", "The base of opkiln's exceptions.", PyExc_Exception);
  const auto derive = [&](Error::Kind kind, const char* name, nb::handle builtin, const char* doc) {
    error_classes.at(static_cast<std::size_t>(kind)) = define(name, doc, nb::make_tuple(base, builtin)).ptr();
  };
  using enum Error::Kind;
  derive(invalid, "InvalidError", PyExc_ValueError, "The input breaks a rule of ONNX or of this API.");
  derive(unsupported, "UnsupportedError", PyExc_NotImplementedError,
         "The input is valid, but this version or this device cannot run it.");
  derive(device, "DeviceError", PyExc_RuntimeError, "There is no adapter, or the GPU ran out of memory or failed.");
  derive(file, "FileError", PyExc_OSError, "A file could not be read or written.");

  nb::register_exception_translator([](const std::exception_ptr& exception, void* /*payload*/) {
    try {
      std::rethrow_exception(exception);
    } catch (const Error&) {
      set_python_error();
    } catch (const TypeError&) {
      set_python_error();
    }
  });
}

void set_python_error(std::string_view prefix) noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& error) {
    set_error(error_classes.at(static_cast<std::size_t>(error.kind())), error.what());
  } catch (const TypeError& error) {
    set_error(PyExc_TypeError, fmt::format("{}{}", prefix, error.what()));
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    set_error(PyExc_RuntimeError, error.what());
  }
}

void take_gil(PyThreadState* state) noexcept {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // An exiting interpreter unwinds a daemon thread here, which would drop Python references without the GIL.
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

}  // namespace opkiln::python
