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

  // The compact types, which only casts and quantisation compute with. Those of 4 and 2 bits are packed as ONNX packs
  // them, with the first element in the low bits of a byte, and their tensors are always dense.
  float8_e4m3fn = 17,
  float8_e4m3fnuz = 18,
  float8_e5m2 = 19,
  float8_e5m2fnuz = 20,
  uint4 = 21,
  int4 = 22,
  float4_e2m1fn = 23,
  float8_e8m0fnu = 24,
  uint2 = 25,
  int2 = 26,
};

std::span<const DType> all_dtypes();
// All but the compact ones.
std::span<const DType> ordinary_dtypes();

// The name in NumPy or ml_dtypes: "float32", "bool", "float8_e5m2".
std::string_view name_of(DType dtype);
// The name in ONNX: "float", "bool", "float8e5m2".
std::string_view onnx_name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

int bits_of(DType dtype);
// Bytes in one element, rounded up.
std::size_t size_of(DType dtype);
// Bytes in so many consecutive elements.
std::size_t size_of(DType dtype, std::int64_t count);

constexpr bool is_compact(DType dtype) { return dtype > DType::bfloat16; }
inline bool is_packed(DType dtype) { return is_compact(dtype) && bits_of(dtype) < 8; }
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
