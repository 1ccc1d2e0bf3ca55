// How a reduction is divided among invocations and workgroups.
#pragma once

#include "webgpu/shaders/dispatch.hpp"

namespace opkiln::webgpu {

struct ReduceLayout {
  enum class Variant {
    vectors,  // Neighbouring invocations take 16 bytes each along a row.
    rows,     // They take one element each along a row.
    columns,  // They take the same element of neighbouring outputs.
    merge,    // As rows, over the states that the parts of an earlier dispatch left.
  };

  Variant variant;
  int width;  // Elements in one step of an invocation.
  int lanes;  // Invocations for each output. A power of two.
  std::int64_t length;
  std::int64_t part_length;

  std::int64_t parts() const { return std::max<std::int64_t>(ceil_div(length, part_length), 1); }
  std::string_view name() const;
};

ReduceLayout layout_for(const Reduce& reduce, std::string_view forced_variant);
ReduceLayout layout_for_merging(const Reduce& reduce, std::int64_t parts);

}  // namespace opkiln::webgpu
