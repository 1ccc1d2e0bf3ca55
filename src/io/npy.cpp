// NumPy's .npy format: a magic string, a version, a Python dictionary as text, and then the elements.
#include <algorithm>
#include <charconv>
#include <istream>
#include <optional>
#include <ostream>

#include "core/error.hpp"
#include "core/number.hpp"
#include "core/shape.hpp"
#include "io/tensor_file.hpp"

namespace opkiln::io {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t max_header_bytes = 65535;
constexpr std::int64_t data_alignment = 64;

struct Header {
  std::optional<std::string> descr;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    expect("{");
    items_until("}", [&] {
      const std::string key = quoted();
      expect(":");
      if (key == "descr") {
        header.descr = accept("[") ? compact_type() : quoted();
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!*header.fortran_order) expect("False");
      } else {
        require(key == "shape", "the header has the unknown key {:?}", key);
        header.shape.emplace();
        expect("(");
        items_until(")", [&] { header.shape->push_back(dimension()); });
      }
    });
    require(header.descr && header.fortran_order && header.shape, "the header needs descr, fortran_order and shape");
    return header;
  }

 private:
  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void missing(std::string_view what) const {
    invalid("the header has {:?} where {} should be", rest_.substr(0, 16), what);
  }

  void expect(std::string_view token) {
    if (!accept(token)) missing(token);
  }

  // Items with commas between them, and perhaps after the last.
  template <class Read>
  void items_until(std::string_view closer, Read read) {
    while (!accept(closer)) {
      read();
      if (!accept(",")) return expect(closer);
    }
  }

  std::string quoted() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) missing("a string");
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return text;
  }

  // The format has no code for a compact type. It is written as one field of one byte, which has the type's name.
  std::string compact_type() {
    std::string name = accept("(") ? quoted() : "";
    const std::optional<DType> dtype = dtype_named(name);
    if (!(dtype && is_compact(*dtype) && accept(",") && quoted() == "|V1" && accept(")") && accept("]"))) {
      unsupported("structured arrays are unsupported");
    }
    return name;
  }

  std::int64_t dimension() {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc{}) missing("a dimension");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's long integers.
    return value;
  }

  std::string_view rest_;
};

// NumPy's kind and size, without the byte order: "f4".
std::string type_code(DType dtype) {
  if (is_compact(dtype)) return std::string(name_of(dtype));
  if (dtype == DType::bfloat16) return "V2";
  if (dtype == DType::boolean) return "b1";
  return fmt::format("{}{}", is_float(dtype) ? 'f' : is_signed_integer(dtype) ? 'i' : 'u', size_of(dtype));
}

DType dtype_described(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const DType dtype : all_dtypes()) {
    if (code == type_code(dtype)) return dtype;
  }
  unsupported("the NumPy element type {:?} is unsupported", descr);
}

void read_bytes(std::istream& stream, void* to, std::size_t count) {
  stream.read(static_cast<char*>(to), static_cast<std::streamsize>(count));
  require(static_cast<bool>(stream), "the file ends too early for a .npy file");
}

Header read_header(std::istream& stream) {
  std::string text(magic.size() + 2, '\0');
  read_bytes(stream, text.data(), text.size());
  require(text.starts_with(magic), "this is not a .npy file: it does not start with NumPy's magic string");
  const int version = static_cast<unsigned char>(text[magic.size()]);
  if (version < 1 || version > 3) unsupported(".npy version {} is unsupported: versions 1 to 3 are read", version);
  std::uint32_t length = 0;
  read_bytes(stream, &length, version == 1 ? 2 : 4);
  require(length <= max_header_bytes, "a header of {} bytes is past the limit of {}", length, max_header_bytes);
  text.resize(length);
  read_bytes(stream, text.data(), text.size());
  return HeaderParser(text).parse();
}

std::int64_t bytes_left(std::istream& stream) {
  const std::streampos here = stream.tellg();
  const std::streampos end = stream.seekg(0, std::ios::end).tellg();
  if (!stream.seekg(here)) fail(Error::Kind::file, "cannot be read: it is not a regular file");
  return end - here;
}

Tensor read_elements(std::istream& stream, const Header& header, DType dtype) {
  const TensorType type{dtype, *header.shape};
  const auto size = static_cast<std::int64_t>(size_of(type.dtype));
  const std::int64_t needed = element_count(type.shape) * size;
  const std::int64_t held = bytes_left(stream);
  require(held == needed, "{} needs {} bytes of data, but the file holds {}", to_string(type), needed, held);

  Tensor stored = Tensor::empty(type.dtype, type.shape);
  char* const bytes = static_cast<char*>(stored.data());
  read_bytes(stream, bytes, stored.bytes());
  if (header.descr->starts_with('>')) {
    for (std::int64_t first = 0; first < needed; first += size) std::reverse(bytes + first, bytes + first + size);
  }
  normalize_booleans(stored);
  if (!*header.fortran_order) return stored;
  Shape strides = dense_strides({type.shape.rbegin(), type.shape.rend()});
  std::ranges::reverse(strides);
  return Tensor::wrap(bytes, {type.dtype, type.shape, strides}).copy();
}

std::string description_of(DType dtype) {
  if (is_compact(dtype)) return fmt::format("[('{}', '|V1')]", dtype);
  return fmt::format("'{}{}'", size_of(dtype) == 1 ? '|' : '<', type_code(dtype));
}

}  // namespace

Tensor read_npy(std::istream& stream) {
  const Header header = read_header(stream);
  const DType dtype = dtype_described(*header.descr);
  if (!is_packed(dtype)) return read_elements(stream, header, dtype);
  const Tensor bytes = read_elements(stream, header, DType::uint8);
  Tensor packed = Tensor::empty(dtype, bytes.shape());
  pack_elements(dtype, bytes.data(), packed.data(), bytes.size());
  return packed;
}

void write_npy(std::ostream& stream, const Tensor& tensor) {
  std::string header =
      fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': ({}{}), }}", description_of(tensor.dtype()),
                  fmt::join(tensor.shape(), ", "), tensor.shape().size() == 1 ? "," : "");
  const std::int64_t prefix = std::ssize(magic) + 4;
  header.resize(round_up(prefix + std::ssize(header) + 1, data_alignment) - prefix, ' ');
  header.back() = '\n';
  stream << magic << '\1' << '\0' << static_cast<char>(header.size() & 0xFF) << static_cast<char>(header.size() >> 8)
         << header;
  Tensor stored = tensor;
  if (is_packed(tensor.dtype())) {
    stored = Tensor::empty(DType::uint8, tensor.shape());
    unpack_elements(tensor.dtype(), tensor.data(), stored.data(), tensor.size());
  }
  stream.write(static_cast<const char*>(stored.data()), static_cast<std::streamsize>(stored.bytes()));
}

}  // namespace opkiln::io
