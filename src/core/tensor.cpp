#include "opkiln/tensor.hpp"

#include <cstring>

#include "core/derived_forms.hpp"
#include "core/device_memory.hpp"
#include "core/error.hpp"
#include "core/host_memory.hpp"
#include "core/shape.hpp"

namespace opkiln {
namespace {

template <class T>
void copy_rows(const Tensor& from, void* to) {
  const std::int64_t length = from.shape().back();
  const std::int64_t stride = from.type().strides.back();
  for (std::int64_t first = 0; first < from.size(); first += length) {
    const T* row = static_cast<const T*>(from.data()) + offset_at(from.shape(), from.type().strides, first);
    for (std::int64_t i = 0; i < length; ++i) std::memcpy(static_cast<T*>(to) + first + i, row + i * stride, sizeof(T));
  }
}

}  // namespace

Tensor::Tensor(TensorType type) : type_(normalized(std::move(type))), size_(element_count(type_.shape)) {}

Tensor::Tensor(TensorType type, std::shared_ptr<DeviceMemory> memory) : Tensor(std::move(type)) {
  require(is_dense(), "a tensor on a GPU must be dense, but this one is {}", to_string(type_));
  memory_ = std::move(memory);
}

Tensor Tensor::empty(DType dtype, Shape shape) {
  Tensor tensor({dtype, std::move(shape)});
  std::shared_ptr<void> memory = allocate_host(tensor.bytes());
  tensor.data_ = memory.get();
  // The last byte may have bits that belong to no element.
  if (is_packed(dtype) && tensor.size_ > 0) static_cast<char*>(tensor.data_)[tensor.bytes() - 1] = 0;
  tensor.owner_ = std::move(memory);
  return tensor;
}

Tensor Tensor::wrap(const void* data, TensorType type, std::shared_ptr<const void> owner) {
  Tensor tensor(std::move(type));
  if (tensor.size_ > 0) {
    require(data != nullptr, "a tensor of shape {} cannot wrap a null pointer", tensor.shape());
    require((reinterpret_cast<std::uintptr_t>(data) & (size_of(tensor.dtype()) - 1)) == 0,
            "address {} is not aligned for {} elements", data, tensor.dtype());
  }
  tensor.data_ = const_cast<void*>(data);
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::wrap_counted(const void* data, std::size_t count, TensorType type) {
  const std::int64_t needed = element_count(type.shape);
  require(static_cast<std::size_t>(needed) == count, "shape {} needs {} elements, but {} were given", type.shape,
          needed, count);
  return wrap(data, std::move(type));
}

void* Tensor::checked_data(DType expected) const {
  require(static_cast<bool>(*this), "there is no tensor to read");
  require(on_host() && is_dense(), "only a dense host tensor has a span of values: call to_host() first");
  require(dtype() == expected, "the tensor holds {}, not {}", dtype(), expected);
  return data_;
}

Tensor Tensor::as_constant() const {
  Tensor constant = *this;
  if (!derived_) constant.derived_ = std::make_shared<DerivedForms>();
  return constant;
}

Tensor Tensor::copy() const {
  if (!*this) return {};
  Tensor result = empty(dtype(), shape());
  if (size_ == 0) return result;
  if (!on_host()) {
    memory_->download(result.data_, bytes());
  } else if (is_dense()) {
    std::memcpy(result.data_, data_, bytes());
  } else {
    const std::size_t size = size_of(dtype());
    (size == 1   ? copy_rows<std::uint8_t>
     : size == 2 ? copy_rows<std::uint16_t>
     : size == 4 ? copy_rows<std::uint32_t>
                 : copy_rows<std::uint64_t>)(*this, result.data_);
  }
  return result;
}

}  // namespace opkiln
