// Walks a graph's primitives, and bundles neighbouring maps into one dispatch: the pieces of Concat and Split, say.
#include "webgpu/shaders/dispatch.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "webgpu/shaders/shader.hpp"

namespace opkiln::webgpu {
namespace {

// Shaders count elements in 32 bits, and step a little past the end.
constexpr std::int64_t max_gpu_elements = (std::int64_t{1} << 32) - (1 << 20);
// Keeps a bundle's shader short.
constexpr std::size_t most_in_bundle = 8;

// Scratch buffers that are not live at the same time may share a slot.
bool share_memory(const Graph& graph, int a, int b) {
  if (a < 0 || b < 0) return false;
  return graph.buffers[a].role == graph.buffers[b].role && graph.buffers[a].index == graph.buffers[b].index;
}

// Whether two maps can run at once. Those that fill one buffer between them write different elements.
bool are_independent(const Graph& graph, const Map& a, const Map& b) {
  const auto reads = [&](const Map& reader, const Map& writer) {
    return std::ranges::any_of(reader.elements.operands, [&](const Operand& operand) {
      return share_memory(graph, operand.buffer, writer.destination.buffer);
    });
  };
  const bool are_parts = a.destination.buffer == b.destination.buffer && !a.is_whole && !b.is_whole;
  return !reads(a, b) && !reads(b, a) &&
         (are_parts || !share_memory(graph, a.destination.buffer, b.destination.buffer));
}

// Adds one dispatch for as many as it can of the maps from `first` on, and returns their number: 0, or at least 2.
std::size_t add_bundle(const Graph& graph, std::size_t first, const Target& target, std::vector<Dispatch>& dispatches) {
  // Loose buffers may overlap in ways that the graph does not show.
  if (target.loose || target.forced_variant.starts_with("map.")) return 0;
  std::vector<const Map*> maps;
  for (std::size_t i = first; i < graph.primitives.size() && maps.size() < most_in_bundle; ++i) {
    const Map* map = std::get_if<Map>(&graph.primitives[i]);
    if (map == nullptr ||
        !std::ranges::all_of(maps, [&](const Map* other) { return are_independent(graph, *map, *other); }))
      break;
    check_countable(map->elements.size());
    maps.push_back(map);
  }
  for (; maps.size() > 1; maps.pop_back()) {
    std::optional<Dispatch> bundle = bundle_dispatch(maps, graph, target);
    if (!bundle || !can_bind(bundle->windows, target)) continue;
    for (const Map* map : maps) bundle->work += (bundle->work.empty() ? "" : " | ") + to_string(*map);
    dispatches.push_back(*std::move(bundle));
    return maps.size();
  }
  return 0;
}

// The slots that a primitive has added, from `first_new` on, are in use only within it. So they are merged into those
// that earlier primitives added, from `first_added` on.
void reuse_slots(Graph& graph, std::size_t first_added, std::size_t first_new) {
  const std::size_t count = graph.scratch.size() - first_new;
  if (count == 0 || first_added == first_new) return;
  for (Buffer& buffer : graph.buffers) {
    if (buffer.role != Buffer::Role::scratch || std::cmp_less(buffer.index, first_new)) continue;
    buffer.index -= static_cast<int>(first_new - first_added);
  }
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t bytes = std::exchange(graph.scratch[first_new + i], 0);
    graph.scratch[first_added + i] = std::max(graph.scratch[first_added + i], bytes);
  }
  graph.scratch.resize(std::max(first_new, first_added + count));
}

}  // namespace

// Browsers refuse writable bindings that overlap.
bool can_bind(const std::vector<Window>& windows, const Target& target) {
  return windows.size() <= most_bindings && std::ranges::all_of(windows, [&](const Window& window) {
           return window.size <= target.binding_limit &&
                  (!window.writable || target.loose ||
                   std::ranges::count(windows, window.buffer, &Window::buffer) == 1);
         });
}

void check_countable(std::int64_t elements) {
  if (elements > max_gpu_elements) unsupported("{} elements are past WebGPU's limit of {}", elements, max_gpu_elements);
}

std::vector<Dispatch> generate_dispatches(Graph& graph, const Target& target) {
  std::vector<Dispatch> dispatches;
  const std::size_t planned_slots = graph.scratch.size();
  for (std::size_t next = 0; next < graph.primitives.size();) {
    if (const std::size_t bundled = add_bundle(graph, next, target, dispatches)) {
      next += bundled;
      continue;
    }
    const Primitive& primitive = graph.primitives[next++];
    const std::size_t first = dispatches.size();
    const std::size_t first_slot = graph.scratch.size();
    std::visit(
        [&](const auto& each) {
          if constexpr (requires { each.elements; }) check_countable(each.elements.size());
          add_dispatches(each, graph, target, dispatches);
        },
        primitive);
    for (std::size_t i = first; i < dispatches.size(); ++i) dispatches[i].work = to_string(primitive);
    reuse_slots(graph, planned_slots, first_slot);
  }
  return dispatches;
}

}  // namespace opkiln::webgpu
