#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "opkiln/dtype.hpp"

namespace opkiln {

using Shape = std::vector<std::int64_t>;

inline constexpr std::size_t max_rank = 16;
inline constexpr std::int64_t max_elements = std::int64_t{1} << 48;

// All that a plan needs to know about a tensor.
struct TensorType {
  DType dtype = DType::float32;
  Shape shape = {};
  // In elements, and of any sign. Empty means dense and row-major.
  Shape strides = {};

  bool operator==(const TensorType&) const = default;
};

// The memory behind a tensor on a GPU.
class DeviceMemory;
// What back ends keep with a constant tensor.
class DerivedForms;

// A handle to typed elements in host or GPU memory. Copies of the handle share the elements.
class Tensor {
 public:
  // No tensor: stands for an optional input that is left out.
  Tensor() = default;

  // Uninitialised host memory from the library's pool.
  static Tensor empty(DType dtype, Shape shape);

  // The caller's host memory, not copied. `data` is the first element, aligned to the element size. The tensor keeps
  // `owner` alive; without one, the memory must outlive the tensor's use.
  static Tensor wrap(const void* data, TensorType type, std::shared_ptr<const void> owner = {});

  // A contiguous range such as a std::vector<float>, not copied. Its size must match the shape.
  template <class Range>
  static Tensor wrap(Range& elements, Shape shape) {
    const std::span span(elements);
    return wrap_counted(span.data(), span.size(), {dtype_of<typename decltype(span)::value_type>(), std::move(shape)});
  }

  // A copy of the elements in new host memory: Tensor::of<float>({1, 2, 3, 4}, {2, 2}).
  template <class T>
  static Tensor of(const std::vector<T>& elements, Shape shape) {
    return wrap(elements, std::move(shape)).copy();
  }

  // For back ends. Applications get GPU tensors from Device::upload, Device::empty and webgpu::wrap.
  Tensor(TensorType type, std::shared_ptr<DeviceMemory> memory);

  explicit operator bool() const { return size_ >= 0; }

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  std::int64_t size() const { return size_; }
  std::size_t bytes() const { return size_of(dtype(), size_); }
  bool is_dense() const { return type_.strides.empty(); }
  bool on_host() const { return memory_ == nullptr; }

  // The first element in host memory. Null for a tensor on a GPU.
  void* data() const { return data_; }
  DeviceMemory* device_memory() const { return memory_.get(); }

  // The elements of a dense host tensor. Throws unless T is its element type.
  template <class T>
  std::span<T> values() const {
    return {static_cast<T*>(checked_data(dtype_of<T>())), static_cast<std::size_t>(size_)};
  }

  // A dense copy in new host memory. For a tensor on a GPU, waits for the work that computes it.
  Tensor copy() const;

  // This tensor if it is dense and on the host, and otherwise copy().
  Tensor to_host() const { return on_host() && is_dense() ? *this : copy(); }

  // The same elements, with the promise that they never change. Kernels then pack them once, as weights, and keep that
  // form for as long as a copy of this handle lives. It cannot be an output.
  Tensor as_constant() const;
  // Null unless the tensor is constant.
  DerivedForms* derived_forms() const { return derived_.get(); }

 private:
  explicit Tensor(TensorType type);
  static Tensor wrap_counted(const void* data, std::size_t count, TensorType type);
  void* checked_data(DType expected) const;

  TensorType type_;
  std::int64_t size_ = -1;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<DeviceMemory> memory_;
  std::shared_ptr<DerivedForms> derived_;
};

}  // namespace opkiln
