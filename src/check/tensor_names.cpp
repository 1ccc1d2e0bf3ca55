#include "check/tensor_names.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/error.hpp"

namespace opkiln::check {
namespace {

struct Rename {
  std::string_view op;
  Side side;
  std::string_view name;
  std::size_t position;
};

// The collection's names that follow none of the rules in position_of.
constexpr std::array renames = {
    Rename{"BatchNormalization", Side::inputs, "inputMean", 3},  // Formal names only since opset 14.
    Rename{"BatchNormalization", Side::inputs, "inputVar", 4},
    Rename{"CastLike", Side::inputs, "target", 1},
    Rename{"Concat", Side::outputs, "c", 0},
    Rename{"Conv", Side::inputs, "bias", 2},
    Rename{"ConvTranspose", Side::inputs, "bias", 2},
    Rename{"DeformConv", Side::inputs, "bias", 3},
    Rename{"Gemm", Side::inputs, "bias", 2},
    Rename{"MaxUnpool", Side::inputs, "indices", 1},
    Rename{"RotaryEmbedding", Side::inputs, "cos", 1},
    Rename{"RotaryEmbedding", Side::inputs, "sin", 2},
    Rename{"SimplifiedLayerNormalization", Side::outputs, "invStdVar", 1},
    Rename{"SwiGLU", Side::inputs, "a", 0},
    Rename{"SwiGLU", Side::inputs, "b", 1},
    Rename{"TensorScatter", Side::inputs, "past", 0},
    Rename{"TensorScatter", Side::outputs, "present", 0},
};

std::string folded(std::string_view name) {
  std::string result;
  for (const unsigned char letter : name) {
    if (letter != '_') result += static_cast<char>(std::tolower(letter));
  }
  return result;
}

const std::vector<Schema::Parameter>& parameters_of(const Schema& schema, Side side) {
  return side == Side::inputs ? schema.inputs : schema.outputs;
}

std::optional<std::size_t> position_of(const Schema& schema, Side side, std::string_view name) {
  const std::vector<Schema::Parameter>& parameters = parameters_of(schema, side);
  if (const auto position = formal_position(parameters, name)) return position;
  for (const Rename& rename : renames) {
    if (rename.op == schema.name && rename.side == side && folded(rename.name) == folded(name) &&
        rename.position < parameters.size()) {
      return rename.position;
    }
  }
  // The collection calls most first inputs x and most first outputs y, and marks some tensors with a final T.
  if (folded(name) == (side == Side::inputs ? "x" : "y") && !parameters.empty() && !parameters[0].variadic) return 0;
  return name.ends_with('T') ? formal_position(parameters, name.substr(0, name.size() - 1)) : std::nullopt;
}

}  // namespace

std::optional<std::size_t> formal_position(const std::vector<Schema::Parameter>& parameters, std::string_view name) {
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].variadic && folded(parameters[i].name) == folded(name)) return i;
  }
  return std::nullopt;
}

std::vector<std::size_t> positions_of(const Schema& schema, Side side, const std::vector<std::string>& names) {
  const std::vector<Schema::Parameter>& parameters = parameters_of(schema, side);
  const std::string_view key = side == Side::inputs ? "inputs" : "outputs";
  std::vector<std::size_t> positions;
  std::size_t variadic_count = 0;
  for (const std::string& name : names) {
    if (const std::optional<std::size_t> position = position_of(schema, side, name)) {
      const auto taken = std::ranges::find(positions, *position);
      if (taken != positions.end()) {
        invalid("{}.{}: names {}'s {}, and so does {:?}", key, name, schema.name, parameters[*position].name,
                names[taken - positions.begin()]);
      }
      positions.push_back(*position);
    } else if (!parameters.empty() && parameters.back().variadic) {
      positions.push_back(parameters.size() - 1 + variadic_count++);
    } else {
      std::vector<std::string_view> formal_names(parameters.size());
      std::ranges::transform(parameters, formal_names.begin(), &Schema::Parameter::name);
      invalid("{}.{}: is not among the {} of {}, which are [{}]", key, name, key, schema.name,
              fmt::join(formal_names, ", "));
    }
  }
  return positions;
}

}  // namespace opkiln::check
