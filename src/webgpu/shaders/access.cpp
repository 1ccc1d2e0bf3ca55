#include "webgpu/shaders/access.hpp"

#include "core/error.hpp"

namespace opkiln::webgpu {
namespace {

// With its index, its output and the error words, a gather then still has no more than WebGPU's default 8 bindings.
constexpr std::int64_t most_table_windows = 4;

std::string scaled(std::string_view index, int factor, int addend) {
  const std::string product = factor == 1 ? std::string(index) : fmt::format("({}) * {}u", index, factor);
  return addend == 0 ? product : fmt::format("{} + {}u", product, addend);
}

Texts pack_words(const Texts& elements, int size) {
  Texts words;
  for (int i = 0; i < std::ssize(elements); ++i) {
    const int shift = 8 * (i * size % 4);
    if (size == 8) {
      words.insert(words.end(), {elements[i] + ".x", elements[i] + ".y"});
    } else if (shift == 0) {
      words.push_back(elements[i]);
    } else {
      words.back() = fmt::format("insertBits({}, {}, {}u, {}u)", words.back(), elements[i], shift, 8 * size);
    }
  }
  return words;
}

void store_words(Lines& lines, const Storage& storage, std::string_view vector, const Texts& elements, bool guarded) {
  const int size = static_cast<int>(size_of(storage.dtype));
  const Texts words = pack_words(elements, size);
  const int chunks = static_cast<int>(words.size()) / storage.chunk;
  for (int i = 0; i < chunks; ++i) {
    const auto chunk = std::span(words).subspan(i * storage.chunk, storage.chunk);
    const std::string index = scaled(vector, chunks, i);
    const std::string value =
        storage.chunk == 1 ? chunk[0] : fmt::format("vec{}({})", storage.chunk, fmt::join(chunk, ", "));
    lines.add(guarded ? fmt::format("store_word({}, {});", index, value)
                      : fmt::format("{}[{}] = {};", storage.name, index, value));
  }
}

}  // namespace

std::string Lines::let(std::string name, std::string_view expression) {
  add(fmt::format("let {} = {};", name, expression));
  return name;
}

std::string Lines::indented() const {
  std::string text;
  for (const char character : text_) text.append(text.empty() || text.back() == '\n' ? 2 : 0, ' ').push_back(character);
  return text;
}

std::string Indexer::dimension(std::size_t axis) const {
  return shader_.uniform(fmt::format("{}_size{}", name_, axis), elements_.shape[axis]);
}

std::string Indexer::quotient(std::string_view position, std::size_t axis) const {
  if (shader_.division() == Shader::Division::plain) return fmt::format("{} / {}", position, dimension(axis));
  std::int64_t positions = 1;
  for (std::size_t outer = first_; outer <= axis; ++outer) positions *= elements_.shape[outer];
  const std::string over = shader_.divisor(fmt::format("{}_size{}", name_, axis), elements_.shape[axis], positions);
  return fmt::format("{}({})", over, position);
}

Texts Indexer::coordinates(Lines& lines, std::string_view prefix, std::string position) const {
  Texts names(end_ - first_);
  for (std::size_t axis = end_ - 1; axis > first_; --axis) {
    const std::string rest = lines.let(fmt::format("{}_rest{}", prefix, axis), quotient(position, axis));
    names[axis - first_] =
        lines.let(fmt::format("{}{}", prefix, axis), fmt::format("{} - {} * {}", position, rest, dimension(axis)));
    position = rest;
  }
  names[0] = position;
  return names;
}

Texts Indexer::next(Lines& lines, std::string_view prefix, const Texts& coordinates) const {
  Texts names(coordinates.size());
  std::string carry = "1u";
  for (std::size_t i = coordinates.size(); i-- > 0;) {
    const std::size_t axis = first_ + i;
    std::string value = fmt::format("{} + {}", coordinates[i], carry);
    if (i > 0) {
      const std::string wraps =
          lines.let(fmt::format("{}_wraps{}", prefix, axis), fmt::format("{} == {}", value, dimension(axis)));
      value = fmt::format("select({}, 0u, {})", value, wraps);
      carry = fmt::format("u32({})", wraps);
    }
    names[i] = lines.let(fmt::format("{}{}", prefix, axis), value);
  }
  return names;
}

std::string Indexer::terms(const Operand& operand, const Texts& coordinates) const {
  const Shape& strides = operand.strides;
  // Operands with equal strides share uniforms, so that the compiler computes their offsets once.
  const auto twin = std::ranges::find(elements_.operands, strides, &Operand::strides) - elements_.operands.begin();
  std::string text;
  for (std::size_t i = 0; i < coordinates.size(); ++i) {
    const std::int64_t stride = strides[first_ + i];
    if (stride == 0) continue;
    text += " + " + coordinates[i];
    if (stride != 1) text += " * " + shader_.uniform(fmt::format("{}_x{}_stride{}", name_, twin, first_ + i), stride);
  }
  return text;
}

Extent extent_along(const Elements& elements, const Operand& operand, std::size_t first_axis, std::size_t end_axis,
                    Range positions) {
  if (positions.size() == 0) return {};
  const auto axes = [&](const Shape& all) { return Shape(all.begin() + first_axis, all.begin() + end_axis); };
  return extent_of(axes(elements.shape), axes(operand.strides), positions.first, positions.end - 1);
}

void fail_to_fit(const Target& target, std::int64_t bytes) {
  unsupported("this layout cannot be split to fit the device's limit of {} bytes in a binding: it needs {}",
              target.binding_limit, bytes);
}

bool has_aligned_rows(const Operand& operand, int width) {
  const auto aligned = [&](std::int64_t count) { return count % width == 0; };
  return operand.strides.back() == 1 && aligned(operand.offset) &&
         std::all_of(operand.strides.begin(), operand.strides.end() - 1, aligned);
}

Storage bind_operand(Shader& shader, const std::string& name, const Operand& operand, Extent extent, int width) {
  if (operand.buffer == counting_buffer) return {"", operand.dtype, 0, 1};
  if (!operand.bounds) return shader.bind(name + "_buffer", operand.buffer, operand.dtype, extent, width, false);
  const auto [low, high] = *operand.bounds;
  const std::int64_t limit = shader.target().binding_limit / binding_alignment * binding_alignment;
  const std::int64_t in_window = limit / static_cast<std::int64_t>(size_of(operand.dtype));
  const std::int64_t origin = low / binding_alignment * binding_alignment;
  if (high - origin >= most_table_windows * in_window)
    fail_to_fit(shader.target(), window_bytes(operand.dtype, {low, high}));
  Lines lines;
  lines.let("at", fmt::format("min(offset, {}) + {}", shader.uniform(name + "_last", high - low),
                              shader.uniform(name + "_low", low - origin)));
  for (std::int64_t first = origin, k = 0; first <= high; first += in_window, ++k) {
    const std::string window = fmt::format("{}_window{}", name, k);
    const Storage storage =
        shader.bind(window, operand.buffer, operand.dtype, {first, std::min(first + in_window - 1, high)}, 1, false);
    const bool last = first + in_window > high;
    if (!last) lines.add(fmt::format("if (at < {}) {{", shader.uniform(window + "_end", first + in_window - origin)));
    const std::string index = k == 0 ? "at" : fmt::format("at - u.{}_window{}_end", name, k - 1);
    lines.add(fmt::format("return {};{}", load_element(lines, "element", storage, index), last ? "" : "\n}"));
  }
  shader.declare(fmt::format("fn {}(offset: u32) -> {} {{\n{}}}\n", name, raw_type(operand.dtype), lines.indented()));
  return {"", DType::uint32, low, 1};
}

Storage bind_destination(Shader& shader, const std::string& name, int buffer, DType dtype, Extent extent, int width) {
  return shader.bind(name, buffer, dtype, extent, width * size_of(dtype) < 4 ? 0 : width, true);
}

void store_exactly(Lines& lines, const Storage& storage, std::string_view vector, const Texts& elements) {
  if (storage.chunk > 0) return store_words(lines, storage, vector, elements, false);
  const std::size_t bits = 8 * size_of(storage.dtype);
  const std::string word = fmt::format("&{}[({}) / {}u]", storage.name, vector, 32 / bits);
  const std::string shift = fmt::format("(({}) % {}u) * {}u", vector, 32 / bits, bits);
  lines.add(fmt::format("atomicAnd({}, insertBits(0xFFFFFFFFu, 0u, {}, {}u));", word, shift, bits));
  lines.add(fmt::format("atomicOr({}, insertBits(0u, {}, {}, {}u));", word, elements[0], shift, bits));
}

Storage bind_output(Shader& shader, const std::string& name, int buffer, DType dtype, Range elements, int width) {
  Storage storage = shader.bind(name, buffer, dtype, {elements.first, elements.end - 1}, width, true);
  if (!shader.target().loose) return storage;
  const std::int64_t bytes = (elements.end - storage.first) * static_cast<std::int64_t>(size_of(dtype));
  shader.uniform("whole_words", bytes / 4);
  shader.uniform("last_bits", bytes % 4 * 8);
  shader.declare(fill(R"(// Leaves the bytes after the tensor as they are.
fn store_word(index: u32, word: u32) {
  if (index < u.whole_words) {
    $name[index] = word;
  } else if ((index == u.whole_words) & (u.last_bits > 0u)) {
    $name[index] = insertBits($name[index], word, 0u, u.last_bits);
  }
}
)",
                      {{"name", storage.name}}));
  return storage;
}

std::string load_element(Lines& lines, const std::string& name, const Storage& storage, std::string_view index) {
  const int size = static_cast<int>(size_of(storage.dtype));
  if (storage.name.empty()) return lines.let(name, size == 8 ? fmt::format("vec2({}, 0u)", index) : std::string(index));
  if (size >= 4) return load_vector(lines, name, storage, index, 1)[0];
  return lines.let(name, load_lazily(lines, name + "_word", storage, index, 1)[0]);
}

Texts load_lazily(Lines& lines, const std::string& name, const Storage& storage, std::string_view index, int width) {
  const int size = static_cast<int>(size_of(storage.dtype));
  if (width * size >= 4)
    return load_vector(lines, name, storage, width == 1 ? std::string(index) : fmt::format("({}) / {}u", index, width),
                       width);
  const std::string at = lines.let(name + "_at", index);
  lines.let(name, fmt::format("{}[{} / {}u]", storage.name, at, 4 / size));
  return {fmt::format("{} >> (({} % {}u) * {}u)", name, at, 4 / size, 8 * size)};
}

Texts load_vector(Lines& lines, const std::string& name, const Storage& storage, std::string_view vector, int width) {
  const int size = static_cast<int>(size_of(storage.dtype));
  const int chunks = width * size / 4 / storage.chunk;
  Texts words;
  for (int i = 0; i < chunks; ++i) {
    const std::string chunk = lines.let(chunks == 1 ? name : fmt::format("{}_chunk{}", name, i),
                                        fmt::format("{}[{}]", storage.name, scaled(vector, chunks, i)));
    for (int word = 0; word < storage.chunk; ++word)
      words.push_back(storage.chunk == 1 ? chunk : chunk + "." + "xyzw"[word]);
  }
  Texts elements;
  for (int i = 0; i < width; ++i) {
    const std::string& word = words[i * size / 4];
    const int shift = 8 * (i * size % 4);
    if (size == 8) {
      elements.push_back(fmt::format("vec2({}, {})", word, words[2 * i + 1]));
    } else {
      elements.push_back(shift == 0 ? word : fmt::format("{} >> {}u", word, shift));
    }
  }
  return elements;
}

void store_vector(Lines& lines, const Shader& shader, const Storage& storage, std::string_view vector,
                  const Texts& elements) {
  store_words(lines, storage, vector, elements, shader.target().loose);
}

}  // namespace opkiln::webgpu
