// The WGSL functions that shaders call: the recorded formulas and folds, and the helpers in wgsl/.
#pragma once

#include <string>

#include "graph/graph.hpp"

namespace opkiln::webgpu {

// The name of the function for a formula, such as "sigmoid_f32".
std::string function_name(std::string_view formula, DType lane, Subnormals subnormals = Subnormals::may_flush);

// The definitions of the library functions that `text` calls, directly or not.
std::string library_functions_for(std::string_view text);

// Whether `text`, or a function that it calls, has a path that is left out unless `careful` is set.
bool has_rare_path(std::string_view text);

struct FoldSource {
  int parts;  // The members of State, which are named s0, s1 and so on.
  // Defines State, fold_start(), fold_add(state, x), fold_merge(a, b) and fold_finish(state). They read
  // u.parameter. Each of these names ends with `suffix`.
  std::string text;
};

FoldSource fold_source(const Fold& fold, DType lane, std::string_view suffix = "");

}  // namespace opkiln::webgpu
