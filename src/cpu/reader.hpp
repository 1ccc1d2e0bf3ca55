// For kernels that are plain loops over the results of a Program.
#pragma once

#include "cpu/program.hpp"

namespace opkiln::cpu {

// Hands out a program's results in runs, and evaluates ahead, so that short runs share the cost of an evaluation.
template <class T>
class Reader {
 public:
  Reader(const Program& program, Addresses addresses, std::byte* workspace)
      : cursor_(program, addresses, workspace), block_(program.block()) {}

  // At most a block of results, valid until the next call. Those from `end` on are not about to be wanted.
  const T* read(std::int64_t position, std::int64_t count, std::int64_t end) {
    if (position < first_ || position + count > end_) {
      first_ = position;
      end_ = std::min(position + block_, end);
      data_ = static_cast<const T*>(cursor_.read(first_, end_ - first_));
    }
    return data_ + (position - first_);
  }

 private:
  Program::Cursor cursor_;
  std::int64_t block_;
  std::int64_t first_ = 0;
  std::int64_t end_ = 0;
  const T* data_ = nullptr;
};

// Calls body with a null pointer to the C++ type of a lane type.
template <class Body>
auto with_lane(DType lane, const Body& body) {
  if (lane == DType::float32) return body(static_cast<float*>(nullptr));
  if (lane == DType::float64) return body(static_cast<double*>(nullptr));
  if (lane == DType::int32) return body(static_cast<std::int32_t*>(nullptr));
  if (lane == DType::int64) return body(static_cast<std::int64_t*>(nullptr));
  return lane == DType::uint32 ? body(static_cast<std::uint32_t*>(nullptr))
                               : body(static_cast<std::uint64_t*>(nullptr));
}

// The type in which sums and products of T wrap and never overflow.
template <class T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

}  // namespace opkiln::cpu
