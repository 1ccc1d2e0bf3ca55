// Changes of element type.
#include <algorithm>
#include <cctype>

#include "ops/compact.hpp"
#include "ops/table.hpp"

namespace opkiln {
namespace {

Values cast_to(Node& node, DType dtype) {
  const Value& x = node.input(0);
  Builder& builder = node.builder();
  return {from_codes(builder, encoded(node, elements_of(builder, x), dtype), dtype, x.shape)};
}

// Version 1 names the type, as "FLOAT".
DType dtype_from_capitals(const std::string& name) {
  for (const DType dtype : ordinary_dtypes()) {
    if (std::ranges::equal(name, onnx_name_of(dtype), [](char a, char b) { return a == std::toupper(b); }))
      return dtype;
  }
  invalid("to is {:?}, which names no numeric type", name);
}

Values cast(Node& node) {
  return cast_to(node, node.version() < 6 ? dtype_from_capitals(node.text("to")) : dtype_from_onnx(node.integer("to")));
}

Values bit_cast(Node& node) {
  const Value& x = node.input(0);
  const DType dtype = dtype_from_onnx(node.integer("to"));
  require(bits_of(dtype) == bits_of(x.dtype), "{} has {} bits and {} has {}, but they must have as many", x.dtype,
          bits_of(x.dtype), dtype, bits_of(dtype));
  return {x.reinterpreted(dtype)};
}

const OperatorFamily family([]() -> OperatorTable {
  return {
      {"BitCast", bit_cast},
      {"Cast", cast},
      {"CastLike", [](Node& node) { return cast_to(node, node.input(1).dtype); }},
  };
});

}  // namespace
}  // namespace opkiln
