// How a reduction is divided among invocations and workgroups.
#pragma once

#include "webgpu/shaders/teams.hpp"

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
  std::int64_t band = length;  // Parts do not cross a multiple of this.

  std::int64_t parts_in_band() const { return std::max<std::int64_t>(ceil_div(band, part_length), 1); }
  std::int64_t parts() const { return band == 0 ? 1 : length / band * parts_in_band(); }
  std::int64_t start_of(std::int64_t part) const {
    return part / parts_in_band() * band + part % parts_in_band() * part_length;
  }
  Teams teams() const;
  // Loads that an invocation has in flight at once.
  int unroll() const;
  std::string_view name() const;
};

ReduceLayout layout_for(const Reduce& reduce, std::string_view forced_variant);
ReduceLayout layout_for_merging(const Reduce& reduce, std::int64_t parts);

}  // namespace opkiln::webgpu
