#include "opkiln/dtype.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "core/error.hpp"

namespace opkiln {
namespace {

enum class Family { real, signed_integer, unsigned_integer };

struct Row {
  DType dtype;
  std::string_view name;
  int bits;
  Family family;
  std::string_view onnx_name = name;
};

constexpr std::array rows = {
    Row{DType::float32, "float32", 32, Family::real, "float"},
    Row{DType::float16, "float16", 16, Family::real},
    Row{DType::bfloat16, "bfloat16", 16, Family::real},
    Row{DType::float64, "float64", 64, Family::real, "double"},
    Row{DType::int8, "int8", 8, Family::signed_integer},
    Row{DType::int16, "int16", 16, Family::signed_integer},
    Row{DType::int32, "int32", 32, Family::signed_integer},
    Row{DType::int64, "int64", 64, Family::signed_integer},
    Row{DType::uint8, "uint8", 8, Family::unsigned_integer},
    Row{DType::uint16, "uint16", 16, Family::unsigned_integer},
    Row{DType::uint32, "uint32", 32, Family::unsigned_integer},
    Row{DType::uint64, "uint64", 64, Family::unsigned_integer},
    Row{DType::boolean, "bool", 8, Family::unsigned_integer},
    Row{DType::float8_e4m3fn, "float8_e4m3fn", 8, Family::real, "float8e4m3fn"},
    Row{DType::float8_e4m3fnuz, "float8_e4m3fnuz", 8, Family::real, "float8e4m3fnuz"},
    Row{DType::float8_e5m2, "float8_e5m2", 8, Family::real, "float8e5m2"},
    Row{DType::float8_e5m2fnuz, "float8_e5m2fnuz", 8, Family::real, "float8e5m2fnuz"},
    Row{DType::float8_e8m0fnu, "float8_e8m0fnu", 8, Family::real, "float8e8m0"},
    Row{DType::float4_e2m1fn, "float4_e2m1fn", 4, Family::real, "float4e2m1"},
    Row{DType::int4, "int4", 4, Family::signed_integer},
    Row{DType::uint4, "uint4", 4, Family::unsigned_integer},
    Row{DType::int2, "int2", 2, Family::signed_integer},
    Row{DType::uint2, "uint2", 2, Family::unsigned_integer},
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
  static constexpr auto dtypes = std::apply([](const auto&... row) { return std::array{row.dtype...}; }, rows);
  return dtypes;
}

std::span<const DType> ordinary_dtypes() {
  return {all_dtypes().begin(), std::ranges::find_if(all_dtypes(), is_compact)};
}

std::string_view name_of(DType dtype) { return row_of(dtype).name; }
std::string_view onnx_name_of(DType dtype) { return row_of(dtype).onnx_name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (const Row& row : rows) {
    if (row.name == name) return row.dtype;
  }
  return std::nullopt;
}

int bits_of(DType dtype) { return row_of(dtype).bits; }
std::size_t size_of(DType dtype) { return size_of(dtype, 1); }
std::size_t size_of(DType dtype, std::int64_t count) { return (count * bits_of(dtype) + 7) / 8; }

bool is_float(DType dtype) { return row_of(dtype).family == Family::real; }
bool is_signed_integer(DType dtype) { return row_of(dtype).family == Family::signed_integer; }

}  // namespace opkiln
