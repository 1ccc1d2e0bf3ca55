// Primitives as WGSL dispatches. Everything in this folder is a pure function of the graph and the Target.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "graph/graph.hpp"

namespace opkiln::webgpu {

// What shaders may assume about the device and the buffers.
struct Target {
  std::int64_t binding_limit;  // Bytes in one binding.
  // Whether pack2x16float and unpack2x16float keep subnormals, round to even and overflow to infinity. WGSL promises
  // none of these.
  bool exact_float16 = false;
  // Whether the device has wgpu-native's subgroup operations. Without them, shaders are standard WGSL.
  bool subgroups = false;
  // Whether a buffer may end right after its last word, or be both read and written. Otherwise each is separate and has
  // room up to a multiple of buffer_padding.
  bool loose = false;
  std::string forced_variant = {};
};

inline constexpr std::int64_t buffer_padding = 32;
// The alignment of a binding's offset that every device accepts.
inline constexpr std::int64_t binding_alignment = 256;

// The bytes of one of the graph's buffers that a dispatch binds.
struct Window {
  int buffer;
  std::int64_t offset;
  std::int64_t size;
  bool writable;

  bool operator==(const Window&) const = default;
};

// Stands for the device's four words that tell of a bad index: not 0, the index, and the code of its IndexCheck.
inline constexpr int error_buffer = -3;

struct IndexCheck {
  std::uint32_t code;
  std::string what;
  std::int64_t size;
};

struct Dispatch {
  std::string variant;
  std::string work;
  std::string shader;
  std::vector<std::uint32_t> uniforms;  // Binding 0.
  std::vector<Window> windows;          // Bindings from 1 on.
  std::array<std::uint32_t, 2> groups;
  std::vector<IndexCheck> checks;
  // A buffer that only the workgroups from `first_group` on write. They are left out while it is a form that is kept.
  struct LastPart {
    int buffer;
    std::int64_t first_group;
  };
  std::optional<LastPart> last_part = {};
};

// Variants: map.table, map.tiles, and map.vectors, map.ragged and map.elements, each with "+runs" if invocations take
// several.
void add_dispatches(const Map& map, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches);
// Variant: map.bundle, for maps that do not depend on each other. Nothing if one needs a workgroup layout of its own.
// It is for the caller to see that the bindings fit the device.
std::optional<Dispatch> bundle_dispatch(std::span<const Map* const> maps, const Graph& graph, const Target& target);
// Variants: reduce.vectors, reduce.rows and reduce.columns, each in parts if forced with "+parts" or
// where it pays, and then followed by reduce.merge. Adds a scratch buffer to the graph for the parts' states.
void add_dispatches(const Reduce& reduce, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches);
// These three refuse a tensor that is larger than one binding, and may add scratch buffers.
// Variants: scan.rows and scan.columns. Long lines take scan.totals first, and a scan of those.
void add_dispatches(const Scan& scan, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches);
// Variants: scatter.chains where a workgroup can own a group of rivals. Otherwise scatter.put, after scatter.clear and
// scatter.claim unless groups are tiny; or a sort and scatter.combine. Forcing scatter.apart rules chains out.
void add_dispatches(const Scatter& scatter, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches);
// Stages: sort.select while few of many are kept, sort.ranks for short runs, and sort.merge.
void add_dispatches(const Sort& sort, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches);

// Variants: rows, with each row in the registers of up to a workgroup, and rows.columns where they lie side by side.
// Where that cannot be bound, the steps run apart.
void add_dispatches(const RowGroup& group, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches);
inline constexpr std::int64_t longest_fused_row = 8192;
inline constexpr std::int64_t longest_fused_column = 256;

// Variants: product.tiles, and product.dots for thin or small matrices. Each is followed by product.merge where it pays
// to take the depth in parts, or if forced with "+parts". Forcing product.tiles+large gives the largest tiles, and
// product.winograd gives winograd.hpp's dispatches wherever they are possible.
void add_dispatches(const Product& product, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches);
// Variants: sliding.blocks with every tap written out, and sliding.loop. Refuses one window that spans more than a
// binding.
void add_dispatches(const Sliding& sliding, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches);
// Variants: attention.tiles, which "+wide" gives the most queries, and attention.parts followed by attention.merge.
// Refuses keys or values of one head that span more than a binding.
void add_dispatches(const Attention& attention, Graph& graph, const Target& target, std::vector<Dispatch>& dispatches);

// The dispatches of all of a graph's primitives. May add scratch buffers to it.
std::vector<Dispatch> generate_dispatches(Graph& graph, const Target& target);
// Whether one shader can bind these.
bool can_bind(const std::vector<Window>& windows, const Target& target);
// Refuses a count of elements that shaders cannot index.
void check_countable(std::int64_t elements);

// For a graph whose buffers 0 and 1 are the probe's input and output.
std::vector<Dispatch> probe_dispatches(bool copies, std::int64_t bytes, const Target& target);

}  // namespace opkiln::webgpu
