#include <numeric>

#include "core/error.hpp"
#include "webgpu/shaders/access.hpp"
#include "webgpu/shaders/library.hpp"
#include "webgpu/shaders/tape_function.hpp"

namespace opkiln::webgpu {
namespace {

constexpr std::string_view plain_skeleton =
#include "wgsl/map.wgsl.inc"
    ;
constexpr std::string_view table_skeleton =
#include "wgsl/map_table.wgsl.inc"
    ;

constexpr std::string_view careful_loop =
    R"(// Keeps the rare paths to one copy, and their arrays out of the entry point, where they would always be zeroed.
fn carefully({0}) -> array<{1}, {2}> {{
  careful = true;
  var y: array<{1}, {2}>;
  for (var i = 0u; i < {2}u + u.zero; i++) {{
    y[i] = element({3});
  }}
  return y;
}}
)";

// How an invocation's elements lie in the rows along the last axis.
enum class Variant {
  vectors,   // In one row.
  ragged,    // In one row or two.
  elements,  // Anywhere: each is found by itself.
  table,     // As vectors, for a function of one byte.
};
constexpr std::array<std::string_view, 4> variant_names = {"map.vectors", "map.ragged", "map.elements", "map.table"};

bool is_uniform(const Operand& operand) {
  return std::ranges::count(operand.strides, 0) == std::ssize(operand.strides);
}

// The elements for each invocation: 16 bytes of the widest type that streams through, and whole words of the narrowest.
int width_for(const Elements& elements) {
  std::size_t widest = size_of(elements.tape.dtype());
  std::size_t narrowest = widest;
  for (const Operand& operand : elements.operands) {
    if (operand.strides.back() != 1) continue;
    if (is_dense(elements.shape, operand.strides)) widest = std::max(widest, size_of(operand.dtype));
    narrowest = std::min(narrowest, size_of(operand.dtype));
  }
  return static_cast<int>(std::max(16 / widest, 4 / narrowest));
}

Variant variant_for(const Elements& elements, int width, std::string_view forced) {
  const std::int64_t row = elements.shape.back();
  const bool one_row = elements.shape.size() == 1;
  if (forced.starts_with("map.elements") || (!one_row && row < width)) return Variant::elements;
  if (!one_row && (forced.starts_with("map.ragged") || row % width != 0)) return Variant::ragged;
  const bool of_one_byte = elements.operands.size() == 1 && size_of(elements.operands[0].dtype) == 1;
  // A table pays once the tape does more than convert.
  const bool worth_table = forced == "map.table" || (forced != "map.vectors" && elements.tape.steps.size() > 3);
  return of_one_byte && is_dense(elements.shape, elements.operands[0].strides) && size_of(elements.tape.dtype()) <= 4 &&
                 worth_table
             ? Variant::table
             : Variant::vectors;
}

// An invocation takes this many runs where they can share the loads of broadcast operands, and what depends on them.
constexpr int shared_runs = 2;
// Below this, more invocations are better.
constexpr std::int64_t fewest_vectors_to_share = 1 << 17;

// The vectors between an invocation's runs: a whole number of every broadcast operand's period, or else all of them.
std::int64_t vector_step_for(const Elements& elements, int width, std::int64_t vectors, std::string_view forced) {
  std::int64_t period = 1;
  for (const Operand& operand : elements.operands) {
    if (!is_dense(elements.shape, operand.strides))
      period = std::max(period, period_of(elements.shape, operand.strides));
  }
  const std::int64_t step = round_up(ceil_div(vectors, shared_runs), period / std::gcd(period, width));
  const bool pays = vectors >= fewest_vectors_to_share || forced.ends_with("+runs");
  return period > 1 && pays && step * (shared_runs - 1) < vectors ? step : vectors;
}

class MapShader {
 public:
  MapShader(const Map& map, const Target& target, Range range)
      : map_(map),
        elements_(map.elements),
        range_(range),
        width_(width_for(elements_)),
        variant_(variant_for(elements_, width_, target.forced_variant)),
        vectors_(ceil_div(range.size(), width_)),
        step_(vector_step_for(elements_, width_, vectors_, target.forced_variant)),
        runs_(step_ < vectors_ ? shared_runs : 1),
        shader_(target),
        indexer_(shader_, elements_, 0, elements_.shape.size()) {}

  static Extent extent_of(const Elements& elements, const Operand& operand, Range range) {
    const Extent extent = extent_along(elements, operand, 0, elements.shape.size(), range);
    return {operand.offset + extent.low, operand.offset + extent.high};
  }

  Dispatch build() && {
    declare_tape(shader_, "element", elements_.tape);
    std::vector<Texts> operands;
    operands.reserve(elements_.operands.size());
    for (std::size_t operand = 0; operand < elements_.operands.size(); ++operand) operands.push_back(load(operand));
    Lines results;
    const Texts names = compute(results, operands);

    Lines stores;
    const Storage output = bind_output(shader_, map_.output, elements_.tape.dtype(), range_, width_);
    const std::string start = shader_.uniform("output_start", output.first / width_);
    for (int run = 0; run < runs_; ++run) {
      if (run > 0) stores.add(fmt::format("if ({} >= u.end_vector) {{\n  return;\n}}", vector_of(run)));
      store_vector(stores, shader_, output, fmt::format("{} - {}", vector_of(run), start),
                   Texts(names.begin() + run * width_, names.begin() + (run + 1) * width_));
    }

    shader_.uniform("first_vector", range_.first / width_);
    shader_.uniform("vector_step", step_);
    shader_.uniform("end_vector", ceil_div(range_.end, width_));
    return std::move(shader_).finish(
        fmt::format("{}{}", variant_names[static_cast<int>(variant_)], runs_ > 1 ? "+runs" : ""),
        variant_ == Variant::table ? table_skeleton : plain_skeleton,
        {{"width", fmt::format("{}u", width_)},
         {"loads", loads_.text()},
         {"results", results.text()},
         {"stores", stores.text()}},
        ceil_div(step_, workgroup_size));
  }

 private:
  static std::string vector_of(int run) {
    return run == 0 ? "vector" : fmt::format("vector + {}u * u.vector_step", run);
  }

  // Applies the tape to each element of the operands, which repeat if they have only one run. Returns the results.
  Texts compute(Lines& lines, const std::vector<Texts>& operands) {
    const int count = runs_ * width_;
    const bool speculates = variant_ != Variant::table && has_rare_path(shader_.declarations());
    if (speculates) lines.add("careful = false;");
    Texts names;
    std::vector<Texts> columns(operands.size());
    for (int i = 0; i < count; ++i) {
      Texts arguments;
      for (std::size_t k = 0; k < operands.size(); ++k) {
        arguments.push_back(columns[k].emplace_back(operands[k][i % operands[k].size()]));
      }
      lines.add(fmt::format("var {} = {}({});", names.emplace_back(fmt::format("y{}", i)),
                            variant_ == Variant::table ? "look_up" : "element", fmt::join(arguments, ", ")));
    }
    if (!speculates) return names;

    Texts parameters;
    Texts arguments;
    Texts arrays;
    for (std::size_t k = 0; k < columns.size(); ++k) {
      parameters.push_back(fmt::format("x{}: array<{}, {}>", k, raw_type(elements_.operands[k].dtype), count));
      arguments.push_back(fmt::format("x{}[i]", k));
      arrays.push_back(fmt::format("array({})", fmt::join(columns[k], ", ")));
    }
    shader_.declare(fmt::format(careful_loop, fmt::join(parameters, ", "), raw_type(elements_.tape.dtype()), count,
                                fmt::join(arguments, ", ")));
    lines.add(
        fmt::format("if (unusual) {{\n  let all_y = carefully({});", fmt::join(arrays, ",\n                        ")));
    for (int i = 0; i < count; ++i) lines.add(fmt::format("  y{0} = all_y[{0}];", i));
    lines.add("}");
    return names;
  }

  // The coordinates of the invocation's i-th element.
  const Texts& coordinates(int i) {
    if (coordinates_.empty()) coordinates_.push_back(indexer_.coordinates(loads_, "c0_", "position"));
    for (int known = static_cast<int>(coordinates_.size()); known <= i; ++known) {
      Texts next = coordinates_[0];
      next.back() = fmt::format("({} + {}u)", next.back(), known);
      const bool in_row = variant_ == Variant::vectors || variant_ == Variant::table;
      coordinates_.push_back(in_row ? next : indexer_.next(loads_, fmt::format("c{}_", known), coordinates_.back()));
    }
    return coordinates_[i];
  }

  // Whether the invocation's elements of an operand are consecutive, and start at a multiple of their number.
  bool loads_as_vector(const Operand& operand) const {
    if (operand.offset % width_ != 0 || operand.strides.back() != 1) return false;
    if (is_dense(elements_.shape, operand.strides)) return true;
    const auto aligned = [&](std::int64_t stride) { return stride % width_ == 0; };
    return variant_ != Variant::ragged && variant_ != Variant::elements &&
           std::all_of(operand.strides.begin(), operand.strides.end() - 1, aligned);
  }

  // The raw elements of an operand: at each of the invocation's positions if it is dense, and else in the first run.
  Texts load(std::size_t index) {
    const Operand& operand = elements_.operands[index];
    const std::string name = fmt::format("x{}", index);
    const bool as_vector = loads_as_vector(operand);
    const Storage storage = shader_.bind(fmt::format("input{}", index), operand.buffer, operand.dtype,
                                         extent_of(elements_, operand, range_), as_vector ? width_ : 1, false);
    const bool dense = is_dense(elements_.shape, operand.strides);
    if (as_vector && dense) {
      const std::string start = shader_.uniform(name + "_start", (operand.offset - storage.first) / width_);
      Texts loaded;
      for (int run = 0; run < runs_; ++run) {
        const std::string at = fmt::format("{} + {}", vector_of(run), start);
        std::ranges::move(load_vector(loads_, fmt::format("{}_{}", name, run), storage, at, width_),
                          std::back_inserter(loaded));
      }
      return loaded;
    }
    const std::string start = shader_.uniform(name + "_start", operand.offset - storage.first);
    const auto offset = [&](const Texts& at) { return start + indexer_.terms(index, at); };
    if (dense && !is_uniform(operand)) {
      Texts loaded;
      for (int i = 0; i < runs_ * width_; ++i) {
        const std::string at = fmt::format("({}) * {}u + {}u + {}", vector_of(i / width_), width_, i % width_, start);
        loaded.push_back(load_element(loads_, fmt::format("{}_{}", name, i), storage, at));
      }
      return loaded;
    }
    if (is_uniform(operand)) return Texts(width_, load_element(loads_, name, storage, start));
    if (as_vector)
      return load_vector(loads_, name, storage, fmt::format("({}) / {}u", offset(coordinates(0)), width_), width_);

    const bool same_along_row = operand.strides.back() == 0 && variant_ != Variant::elements;
    Texts loaded(same_along_row ? width_ : 1, load_element(loads_, name, storage, offset(coordinates(0))));
    if (same_along_row && variant_ == Variant::ragged) {
      const std::string following = load_element(loads_, name + "_next", storage, offset(next_row()));
      for (int i = 1; i < width_; ++i)
        loaded[i] = fmt::format("select({}, {}, {}u >= left_in_row)", loaded[0], following, i);
    }
    for (int i = static_cast<int>(loaded.size()); i < width_; ++i) {
      loaded.push_back(load_element(loads_, fmt::format("{}_{}", name, i), storage, offset(coordinates(i))));
    }
    return loaded;
  }

  const Texts& next_row() {
    if (next_row_.empty()) {
      const Texts& here = coordinates(0);
      loads_.let("left_in_row", fmt::format("{} - {}", indexer_.dimension(here.size() - 1), here.back()));
      next_row_ = indexer_.next(loads_, "next", Texts(here.begin(), here.end() - 1));
    }
    return next_row_;
  }

  const Map& map_;
  const Elements& elements_;
  Range range_;
  int width_;
  Variant variant_;
  std::int64_t vectors_;
  std::int64_t step_;
  int runs_;
  Shader shader_;
  Indexer indexer_;
  Lines loads_;
  std::vector<Texts> coordinates_;
  Texts next_row_;
};

// Halves the range until every binding fits the device.
void add_range(const Map& map, const Target& target, Range range, std::vector<Dispatch>& dispatches) {
  std::int64_t bytes = window_bytes(map.elements.tape.dtype(), {range.first, range.end - 1});
  for (const Operand& operand : map.elements.operands) {
    bytes = std::max(bytes, window_bytes(operand.dtype, MapShader::extent_of(map.elements, operand, range)));
  }
  if (bytes <= target.binding_limit) return dispatches.push_back(MapShader(map, target, range).build());
  const std::int64_t middle = range.first + round_up(range.size() / 2, binding_alignment);
  if (middle >= range.end || middle == range.first) fail_to_fit(target, bytes);
  add_range(map, target, {range.first, middle}, dispatches);
  add_range(map, target, {middle, range.end}, dispatches);
}

}  // namespace

void add_dispatches(const Map& map, Graph& /*graph*/, const Target& target, std::vector<Dispatch>& dispatches) {
  add_range(map, target, {0, map.elements.size()}, dispatches);
}

}  // namespace opkiln::webgpu
