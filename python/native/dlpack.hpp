// Sharing host memory with other frameworks. NumPy's own DLPack functions refuse bfloat16.
#pragma once

#include "interpreter.hpp"

namespace opkiln::python {

// A NumPy array over the memory of an object that has __dlpack__.
nb::object array_from_dlpack(nb::handle object);

// What __dlpack__ returns for a NumPy array, given the consumer's keyword arguments.
nb::object array_to_dlpack(nb::handle array, const nb::dict& options);

}  // namespace opkiln::python
