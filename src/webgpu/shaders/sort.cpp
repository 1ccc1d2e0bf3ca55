#include <bit>

#include "core/error.hpp"
#include "webgpu/shaders/arrays.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view item_functions =
#include "wgsl/sort_items.wgsl.inc"
    ;
constexpr std::string_view select_skeleton =
#include "wgsl/sort_select.wgsl.inc"
    ;
constexpr std::string_view ranks_skeleton =
#include "wgsl/sort_ranks.wgsl.inc"
    ;
constexpr std::string_view merge_skeleton =
#include "wgsl/sort_merge.wgsl.inc"
    ;

constexpr std::string_view key_type = R"(alias Key = {};

fn is_below(a: Key, b: Key) -> bool {{
  return {};
}}
)";
constexpr std::string_view item_access = R"(fn load_item(row: u32, at: u32) -> Item {{
  let index = row * u.length + at;
  return {};
}}

fn store_item(index: u32, item: Item) {{
  store_next_position(index, item.position);{}
}}
)";

constexpr std::int64_t most_to_select = workgroup_size / 2;
// The most items that one invocation looks through.
constexpr std::int64_t largest_share = 32;
constexpr std::int64_t runs_in_merge = 4;

// What one stage leaves to the next.
struct Items {
  Array keys;
  Array positions;
};

// The terms are those of sort_items.wgsl.
struct Stage {
  std::string variant;
  std::string_view skeleton;
  std::int64_t length;
  std::int64_t span;
  std::int64_t groups;
  std::int64_t run = 0;
};

DType key_type_of(const Sort& sort) { return size_of(sort.elements.tape.dtype()) == 8 ? DType::uint64 : DType::uint32; }

// The items that fit in the default 16 KiB of workgroup memory, beside a few words.
std::int64_t room_for_items(const Sort& sort) { return key_type_of(sort) == DType::uint64 ? 1000 : 2000; }

// Twice the kept items, so that the bar lets few others through. Ranking the hands takes the square of their number.
std::int64_t hands_for(const Sort& sort) {
  return std::bit_ceil(static_cast<std::uint32_t>(std::clamp<std::int64_t>(2 * sort.kept, 32, workgroup_size)));
}

// For rows of `length` that are sorted in runs of `run`, or not at all if that is 0.
Stage stage_for(const Sort& sort, std::int64_t length, std::int64_t run) {
  const std::int64_t rows = sort.rows();
  if (sort.kept <= most_to_select && length > workgroup_size) {
    const std::int64_t fitting = hands_for(sort) * (room_for_items(sort) / sort.kept) / workgroup_size;
    const std::int64_t most = workgroup_size * std::min(fitting, largest_share);
    const std::int64_t span = round_up(ceil_div(length, ceil_div(length, most)), workgroup_size);
    return {"sort.select", select_skeleton, length, span, rows * ceil_div(length, span)};
  }
  if (run == 0 || length <= workgroup_size) {
    const std::int64_t span = std::min(length, workgroup_size);
    return {"sort.ranks", ranks_skeleton, length, span, ceil_div(rows * ceil_div(length, span), workgroup_size / span)};
  }
  return {"sort.merge",
          merge_skeleton,
          length,
          std::min(runs_in_merge * run, length),
          ceil_div(rows * length, workgroup_size),
          run};
}

// Declares the source of a stage's items, and returns the expression for one.
std::string declare_source(Shader& shader, const Sort& sort, const std::optional<Items>& items) {
  if (items) {
    declare_input(shader, "key", items->keys);
    declare_input(shader, "position", items->positions);
    return "Item(load_key(index), load_position(index))";
  }
  declare_elements(shader, sort.elements);
  const DType lane = sort.elements.tape.dtype();
  const std::string function = lane == key_type_of(sort) ? "" : fmt::format("key_of_{}", lane);
  return fmt::format("Item({}{}(load_element(index)), at)", sort.descending ? "~" : "", function);
}

}  // namespace

void add_dispatches(const Sort& sort, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches) {
  const DType key = key_type_of(sort);
  std::optional<Items> items;
  // Stages write to these by turns. None leaves more than the one before.
  std::optional<Items> spare;
  for (std::int64_t length = sort.length, run = 0;;) {
    const Stage stage = stage_for(sort, length, run);
    const bool is_last = length <= stage.span;
    run = std::min(sort.kept, stage.span);
    length = length / stage.span * run + std::min(run, length % stage.span);
    const std::int64_t size = sort.rows() * length;
    if (!is_last && !spare) spare = {add_scratch(graph, key, size), add_scratch(graph, DType::int32, size)};

    Shader shader(target);
    const std::string source = declare_source(shader, sort, items);
    declare_output(shader, "next_position", is_last ? Array{sort.output, DType::int32, size} : spare->positions);
    if (!is_last) declare_output(shader, "next_key", spare->keys);
    shader.declare(fmt::format(key_type, raw_type(key), key == DType::uint64 ? "below_u64(a, b)" : "a < b"));
    shader.declare(item_functions);
    shader.declare(fmt::format(item_access, source, is_last ? "" : "\n  store_next_key(index, item.key);"));
    shader.uniform("rows", sort.rows());
    shader.uniform("length", stage.length);
    shader.uniform("span", stage.span);
    shader.uniform("spans", ceil_div(stage.length, stage.span));
    shader.uniform("run", stage.run);
    shader.uniform("kept", run);
    shader.uniform("hands", hands_for(sort));
    shader.uniform("next_length", length);
    dispatches.push_back(std::move(shader).finish(stage.variant, stage.skeleton,
                                                  {{"room", literal(room_for_items(sort))}}, stage.groups));
    if (is_last) return;
    std::swap(items, spare);
  }
}

}  // namespace opkiln::webgpu
