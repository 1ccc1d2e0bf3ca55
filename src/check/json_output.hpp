// Writing the library's values as JSON, spelt as case files spell them.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "opkiln/operator.hpp"

namespace opkiln::check {

using Json = nlohmann::ordered_json;

// {dtype, shape}
Json json_of(const TensorType& type);

// A tensor is {dtype, shape, values}. Floats that JSON lacks are "NaN", "Infinity" and "-Infinity".
Json json_of(const Attribute& attribute);

// Indented, with a final newline. Bytes that are not UTF-8, as a path may hold, become U+FFFD.
std::string text_of(const Json& json);

}  // namespace opkiln::check
