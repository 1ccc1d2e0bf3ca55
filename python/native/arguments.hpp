// Matching a call's positional and keyword arguments to an operator's schema.
#pragma once

#include <map>

#include "core/small_array.hpp"
#include "interpreter.hpp"
#include "opkiln/operator.hpp"

namespace opkiln::python {

// What stands behind one function of opkiln.ops.
struct OperatorFunction {
  std::string name;
  std::size_t index;                          // Small, and different for each function.
  std::map<int, const Schema*> schemas = {};  // By opset, since schema_of searches and locks.

  const Schema& schema(int opset);
};

// The keywords that every operator takes. Null stands for None.
struct Options {
  PyObject* out = nullptr;
  PyObject* device = nullptr;
  int opset = 0;
  int outputs = 0;
};

// The arguments of a vectorcall, sorted. It borrows them.
class Arguments {
 public:
  struct Named {
    std::size_t rule;  // An index into the schema's attributes.
    PyObject* value;
  };

  // `names` is null, or a tuple that names the values after the positional ones.
  Arguments(OperatorFunction& function, PyObject* const* values, std::size_t positional, PyObject* names);

  const Options& options() const { return options_; }
  const Schema& schema() const { return schema_; }
  // In the schema's order, with null or None for one that is left out.
  std::span<PyObject* const> inputs() { return {inputs_.data(), input_count_}; }
  // Without those given as None.
  std::span<const Named> attributes() { return {attributes_.data(), attribute_count_}; }

 private:
  struct Keyword {
    const char* name;
    std::size_t length;
    PyObject* value;
  };

  Options read_keywords(PyObject* const* values, PyObject* names);
  void place_keyword(std::string_view name, PyObject* value);

  SmallArray<Keyword> keywords_;  // Those that are not options.
  std::size_t keyword_count_ = 0;
  Options options_;
  const Schema& schema_;
  SmallArray<PyObject*> inputs_;
  std::size_t input_count_;
  SmallArray<Named> attributes_;
  std::size_t attribute_count_ = 0;
};

}  // namespace opkiln::python
