// From the names of a case's tensors to positions among an operator's inputs or outputs.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opkiln/operator.hpp"

namespace opkiln::check {

enum class Side { inputs, outputs };

// The position of the parameter, not a variadic one, that has this formal name but for case and underscores.
std::optional<std::size_t> formal_position(const std::vector<Schema::Parameter>& parameters, std::string_view name);

// The position of each name. Those of a variadic parameter keep the order they have here. Throws Error for a name that
// has no place, and for two names with the same one.
std::vector<std::size_t> positions_of(const Schema& schema, Side side, const std::vector<std::string>& names);

}  // namespace opkiln::check
