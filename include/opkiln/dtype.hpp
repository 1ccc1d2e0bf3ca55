#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

namespace opkiln {

// Element types. The values are those of ONNX's TensorProto.DataType.
enum class DType : std::uint8_t {
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  bfloat16 = 16,
};

std::span<const DType> all_dtypes();

// NumPy's name: "float32", "uint8", "bool".
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

// Bytes in one element.
std::size_t size_of(DType dtype);

bool is_float(DType dtype);
bool is_signed_integer(DType dtype);

// The element type of a C++ arithmetic type.
template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
constexpr DType dtype_of() {
  using enum DType;
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? float32 : float64;
  if (std::is_signed_v<T>) return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
}

}  // namespace opkiln
