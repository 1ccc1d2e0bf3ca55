#include "opkiln/dtype.hpp"

#include <array>

#include "core/error.hpp"

namespace opkiln {
namespace {

enum class Family { real, signed_integer, unsigned_integer };

struct Row {
  DType dtype;
  std::string_view name;
  std::size_t size;
  Family family;
};

constexpr std::array rows = {
    Row{DType::float32, "float32", 4, Family::real},
    Row{DType::float16, "float16", 2, Family::real},
    Row{DType::bfloat16, "bfloat16", 2, Family::real},
    Row{DType::float64, "float64", 8, Family::real},
    Row{DType::int8, "int8", 1, Family::signed_integer},
    Row{DType::int16, "int16", 2, Family::signed_integer},
    Row{DType::int32, "int32", 4, Family::signed_integer},
    Row{DType::int64, "int64", 8, Family::signed_integer},
    Row{DType::uint8, "uint8", 1, Family::unsigned_integer},
    Row{DType::uint16, "uint16", 2, Family::unsigned_integer},
    Row{DType::uint32, "uint32", 4, Family::unsigned_integer},
    Row{DType::uint64, "uint64", 8, Family::unsigned_integer},
    Row{DType::boolean, "bool", 1, Family::unsigned_integer},
};

constexpr auto rows_by_value = [] {
  std::array<const Row*, 256> index{};
  for (const Row& row : rows) index[static_cast<std::size_t>(row.dtype)] = &row;
  return index;
}();

const Row& row_of(DType dtype) {
  const Row* row = rows_by_value[static_cast<std::size_t>(dtype)];
  if (row == nullptr) unsupported("ONNX element type {} is unsupported", static_cast<int>(dtype));
  return *row;
}

}  // namespace

std::span<const DType> all_dtypes() {
  static constexpr auto dtypes = [] {
    std::array<DType, rows.size()> list{};
    for (std::size_t i = 0; i < rows.size(); ++i) list[i] = rows[i].dtype;
    return list;
  }();
  return dtypes;
}

std::string_view name_of(DType dtype) { return row_of(dtype).name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (const Row& row : rows) {
    if (row.name == name) return row.dtype;
  }
  return std::nullopt;
}

std::size_t size_of(DType dtype) { return row_of(dtype).size; }
bool is_float(DType dtype) { return row_of(dtype).family == Family::real; }
bool is_signed_integer(DType dtype) { return row_of(dtype).family == Family::signed_integer; }

}  // namespace opkiln
