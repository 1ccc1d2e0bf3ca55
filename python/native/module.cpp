// opkiln._core: the module itself, the schemas, and the functions of opkiln.ops.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "call.hpp"
#include "device.hpp"
#include "tensor.hpp"

namespace opkiln::python {
namespace {

using namespace nb::literals;

// A built-in function whose `self` is a module gets the interpreter's quickest calls, and help(), inspect and pickle
// treat it as a plain function. So each operator has a nameless module, whose state points here.
struct Definition {
  OperatorFunction function;
  std::string doc;
  PyMethodDef method = {};
};

Definition*& definition_in(PyObject* module) { return *static_cast<Definition**>(PyModule_GetState(module)); }

PyObject* enter(PyObject* self, PyObject* const* values, Py_ssize_t positional, PyObject* names) noexcept {
  OperatorFunction& function = definition_in(self)->function;
  try {
    Arguments arguments(function, values, positional, names);
    return call(function, arguments).release().ptr();
  } catch (...) {
    set_python_error(function.name + ": ");
    return nullptr;
  }
}

nb::object make_function(std::string name, std::string doc) {
  static PyModuleDef holder = {.m_base = PyModuleDef_HEAD_INIT, .m_name = "opkiln.ops", .m_size = sizeof(void*)};
  static std::size_t count = 0;
  const nb::object self = owned(PyModule_Create(&holder));
  // Never freed, like the method table of any other module.
  Definition& definition = *(definition_in(self.ptr()) = new Definition{{std::move(name), count++}, std::move(doc)});
  definition.method = {definition.function.name.c_str(),
                       reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(enter)),
                       METH_FASTCALL | METH_KEYWORDS, definition.doc.c_str()};
  return owned(PyCFunction_NewEx(&definition.method, self.ptr(), nb::str(holder.m_name).ptr()));
}

nb::list describe(const std::vector<Schema::Parameter>& parameters) {
  nb::list described;
  for (const Schema::Parameter& parameter : parameters) {
    nb::list dtypes;
    for (const DType dtype : parameter.dtypes) dtypes.append(name_of(dtype));
    described.append(nb::make_tuple(parameter.name, parameter.doc, dtypes, parameter.optional, parameter.variadic));
  }
  return described;
}

nb::list describe(const std::vector<Schema::AttributeRule>& rules) {
  const auto to_python = []<class T>(const T& value) -> nb::object {
    if constexpr (std::is_same_v<T, Tensor>) {
      return nb::none();
    } else {
      return nb::cast(value);
    }
  };
  nb::list described;
  for (const Schema::AttributeRule& rule : rules) {
    described.append(nb::make_tuple(rule.name, rule.doc, static_cast<int>(rule.type), rule.required,
                                    rule.default_value ? std::visit(to_python, *rule.default_value) : nb::none()));
  }
  return described;
}

// The fields of the records in _schema.py.
nb::tuple describe_schema(std::string_view name) {
  const Schema& schema = schema_of(name);
  return nb::make_tuple(schema.doc, operator_versions(name), describe(schema.inputs), describe(schema.outputs),
                        describe(schema.attributes));
}

}  // namespace
}  // namespace opkiln::python

NB_MODULE(_core, module) {
  using namespace opkiln::python;
  nb::set_leak_warnings(false);  // The shared devices stay open on purpose.
  import_numpy();
  define_errors(module);
  define_device(module);
  define_tensor(module);
  module.attr("__version__") = OPKILN_VERSION;
  module.def("operator_names", opkiln::operator_names);
  module.def("describe_schema", describe_schema, "name"_a);
  module.def("make_function", make_function, "name"_a, "doc"_a);
}
