// JSON case files. docs/case-files.md has the format.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "check/case.hpp"

namespace opkiln::check {

// `default_op`, unless empty, serves the cases for which the file names no operator, ahead of what the path suggests.
// Returns nothing for JSON that has no "cases". Throws Error, naming the file, if it is unreadable as a whole.
std::optional<Suite> read_case_file(const std::filesystem::path& path, std::string_view default_op, Warnings& warnings);

// The rule of an attribute. Throws Error, listing the operator's attributes, if there is none of this name.
const Schema::AttributeRule& attribute_rule(const Schema& schema, std::string_view name);

}  // namespace opkiln::check
