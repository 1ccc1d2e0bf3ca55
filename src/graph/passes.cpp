#include "graph/passes.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"

namespace opkiln {

void remove_dead_primitives(Graph& graph) {
  std::vector<bool> needed(graph.buffers.size());
  std::vector<Primitive> live;
  for (std::size_t i = graph.primitives.size(); i-- > 0;) {
    const auto is_needed = [&](int buffer) {
      return needed[buffer] || graph.buffers[buffer].role == Buffer::Role::output;
    };
    if (std::ranges::none_of(writes_of(graph.primitives[i]), is_needed)) continue;
    for (const int buffer : reads_of(graph.primitives[i])) needed[buffer] = true;
    live.push_back(std::move(graph.primitives[i]));
  }
  std::ranges::reverse(live);
  graph.primitives = std::move(live);
}

void fuse_epilogues(Graph& graph) {
  std::vector<int> readers(graph.buffers.size());
  for (const Primitive& primitive : graph.primitives) {
    for (const int buffer : reads_of(primitive)) ++readers[buffer];
  }
  struct Open {
    std::size_t primitive;
    Sums* sums;
  };
  std::map<int, Open> open;
  std::vector<bool> moved(graph.primitives.size());
  for (std::size_t i = 0; i < graph.primitives.size(); ++i) {
    Primitive& primitive = graph.primitives[i];
    if (auto* product = std::get_if<Product>(&primitive)) open[product->sums.buffer] = {i, &product->sums};
    if (auto* sliding = std::get_if<Sliding>(&primitive)) open[sliding->sums.buffer] = {i, &sliding->sums};
    Map* const map = std::get_if<Map>(&primitive);
    if (map == nullptr || !map->fills_densely()) continue;
    const auto fuses = [&](const Operand& operand) {
      const auto found = open.find(operand.buffer);
      return found != open.end() && readers[operand.buffer] == 1 && operand.dtype == found->second.sums->dtype &&
             graph.buffers[operand.buffer].role == Buffer::Role::scratch && operand.is_plain() &&
             is_dense(map->elements.shape, operand.strides) &&
             size_of(operand.dtype, map->elements.size()) == graph.buffers[operand.buffer].bytes;
    };
    const auto operand = std::ranges::find_if(map->elements.operands, fuses);
    if (operand == map->elements.operands.end()) continue;
    // The pair runs in the map's place, after the map's other operands have been computed.
    const auto [producer, sums] = open.at(operand->buffer);
    graph.buffers[sums->buffer].role = Buffer::Role::local;
    sums->epilogue = std::move(*map);
    primitive = std::move(graph.primitives[producer]);
    moved[producer] = true;
  }
  std::vector<Primitive> kept;
  for (std::size_t i = 0; i < moved.size(); ++i) {
    if (!moved[i]) kept.push_back(std::move(graph.primitives[i]));
  }
  graph.primitives = std::move(kept);
}

void mark_forms(Graph& graph) {
  std::vector<int> writers(graph.buffers.size());
  std::vector<bool> is_factor(graph.buffers.size());
  for (const Primitive& primitive : graph.primitives) {
    for (const int buffer : writes_of(primitive)) ++writers[buffer];
    if (const auto* product = std::get_if<Product>(&primitive))
      is_factor[product->a.operand.buffer] = is_factor[product->b.operand.buffer] = true;
  }
  for (const Primitive& primitive : graph.primitives) {
    const Map* const map = std::get_if<Map>(&primitive);
    if (map == nullptr || !map->fills_densely() || map->elements.tape.steps.size() != 1 ||
        map->elements.operands.empty())
      continue;
    const Operand& from = map->elements.operands[0];
    const int to = map->destination.buffer;
    if (!is_factor[to] || writers[to] != 1 || graph.buffers[to].role != Buffer::Role::scratch || !from.is_plain() ||
        graph.buffers[from.buffer].role != Buffer::Role::input)
      continue;
    graph.buffers[to].form = {
        graph.buffers[from.buffer].index,
        fmt::format("copy of {}{} by {} from {}", from.dtype, map->elements.shape, from.strides, from.offset)};
  }
}

void gather_pieces(Graph& graph) {
  std::vector<Primitive> ordered;
  std::vector<Primitive> waiting;  // Pieces of one buffer.
  const auto flush = [&] {
    std::ranges::move(waiting, std::back_inserter(ordered));
    waiting.clear();
  };
  for (Primitive& primitive : graph.primitives) {
    const Map* const map = std::get_if<Map>(&primitive);
    const bool is_piece = map != nullptr && !map->is_whole;
    if (!waiting.empty()) {
      const int filled = writes_of(waiting[0])[0];
      if (map == nullptr || (is_piece && map->destination.buffer != filled) ||
          std::ranges::count(reads_of(primitive), filled) > 0)
        flush();
    }
    (is_piece ? waiting : ordered).push_back(std::move(primitive));
  }
  flush();
  graph.primitives = std::move(ordered);
}

void plan_scratch(Graph& graph) {
  const auto touched_by = [&](std::size_t i) {
    std::vector<int> buffers = reads_of(graph.primitives[i]);
    std::ranges::copy(writes_of(graph.primitives[i]), std::back_inserter(buffers));
    std::ranges::sort(buffers);
    buffers.erase(std::ranges::unique(buffers).begin(), buffers.end());
    std::erase_if(buffers, [&](int buffer) { return graph.buffers[buffer].role != Buffer::Role::scratch; });
    return buffers;
  };
  std::vector<std::size_t> last_use(graph.buffers.size());
  for (std::size_t i = 0; i < graph.primitives.size(); ++i) {
    for (const int buffer : touched_by(i)) last_use[buffer] = i;
  }
  for (Buffer& buffer : graph.buffers) {
    if (buffer.role == Buffer::Role::scratch) buffer.index = -1;
  }

  std::multimap<std::size_t, int> free_slots;  // By size.
  for (std::size_t i = 0; i < graph.primitives.size(); ++i) {
    const std::vector<int> buffers = touched_by(i);
    for (const int id : buffers) {
      Buffer& buffer = graph.buffers[id];
      if (buffer.index >= 0) continue;
      if (free_slots.empty()) {
        free_slots.emplace(0, graph.scratch.size());
        graph.scratch.push_back(0);
      }
      // The smallest slot that fits, or else the largest, which grows.
      auto slot = free_slots.lower_bound(buffer.bytes);
      if (slot == free_slots.end()) --slot;
      buffer.index = slot->second;
      graph.scratch[buffer.index] = std::max(slot->first, buffer.bytes);
      free_slots.erase(slot);
    }
    for (const int id : buffers) {
      if (last_use[id] == i) free_slots.emplace(graph.scratch[graph.buffers[id].index], graph.buffers[id].index);
    }
  }
}

}  // namespace opkiln
