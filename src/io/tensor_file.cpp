#include "io/tensor_file.hpp"

#include "core/error.hpp"
#include "io/file.hpp"
#include "opkiln/io.hpp"

namespace opkiln {

void io::require_tensor_path(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  require(extension == ".npy" || extension == ".pb", "{}: a tensor file's name must end in .npy or .pb", path.string());
}

void io::normalize_booleans(const Tensor& tensor) {
  if (tensor.dtype() != DType::boolean) return;
  for (std::uint8_t& byte : std::span(static_cast<std::uint8_t*>(tensor.data()), tensor.bytes())) byte = byte != 0;
}

Tensor load_tensor(const std::filesystem::path& path) {
  io::require_tensor_path(path);
  return in_context(path.string(), [&] {
    std::ifstream stream = io::open_file(path);
    return io::extension_of(path) == ".npy" ? io::read_npy(stream) : io::read_tensor_proto(stream);
  });
}

void save_tensor(const std::filesystem::path& path, const Tensor& tensor) {
  io::require_tensor_path(path);
  in_context(path.string(), [&] {
    require(static_cast<bool>(tensor), "there is no tensor to write");
    const auto write = io::extension_of(path) == ".npy" ? io::write_npy : io::write_tensor_proto;
    io::replace_file(path, [&](std::ostream& stream) { write(stream, tensor.to_host()); });
  });
}

}  // namespace opkiln
