#include "support/tensors.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>

#include "core/error.hpp"
#include "core/shape.hpp"

namespace opkiln::testing {
namespace {

constexpr std::int64_t guard_bytes = 128;
constexpr std::uint8_t guard = 0xA5;

double ulp_of(double value, DType dtype) {
  const int fraction = dtype == DType::float64 ? 52 : dtype == DType::float32 ? 23 : dtype == DType::float16 ? 10 : 7;
  const int lowest = dtype == DType::float64 ? -1022 : dtype == DType::float16 ? -14 : -126;
  return std::ldexp(1.0, std::max(value == 0 ? lowest : std::ilogb(value), lowest) - fraction);
}

std::string text_of(Number number) {
  return std::visit([](auto value) { return fmt::format("{}", value); }, number);
}

}  // namespace

Tensor generate(DType dtype, const Shape& shape, const std::function<Number(std::int64_t)>& element) {
  Tensor tensor = Tensor::empty(dtype, shape);
  for (std::int64_t i = 0; i < tensor.size(); ++i) store_element(dtype, tensor.data(), i, element(i));
  return tensor;
}

Tensor tensor_of(DType dtype, const Shape& shape, const std::vector<double>& elements) {
  return generate(dtype, shape, [&](std::int64_t i) { return elements.at(i); });
}

Tensor uniform(DType dtype, const Shape& shape, double low, double high, Random& random) {
  return generate(dtype, shape, [&](std::int64_t) { return std::uniform_real_distribution(low, high)(random); });
}

Tensor random_bits(DType dtype, const Shape& shape, Random& random) {
  Tensor tensor = Tensor::empty(dtype, shape);
  for (auto& byte : std::span(static_cast<std::uint8_t*>(tensor.data()), tensor.bytes())) {
    byte = static_cast<std::uint8_t>(dtype == DType::boolean ? random() % 2 : random());
  }
  return tensor;
}

Guarded::Guarded(const Tensor& source, int elements) {
  const auto before = static_cast<std::int64_t>(guard_bytes + elements * size_of(source.dtype()));
  storage = Tensor::empty(DType::uint8, {before + static_cast<std::int64_t>(source.bytes()) + guard_bytes});
  std::ranges::fill(storage.values<std::uint8_t>(), guard);
  tensor = Tensor::wrap(&storage.values<std::uint8_t>()[before], source.type());
  std::memcpy(tensor.data(), source.data(), source.bytes());
}

bool Guarded::guards_intact() const {
  const std::span all = storage.values<std::uint8_t>();
  const auto before = static_cast<std::uint8_t*>(tensor.data()) - all.data();
  return std::ranges::count(all.first(before), guard) == before &&
         std::ranges::count(all.last(guard_bytes), guard) == guard_bytes;
}

Tensor fenced(const Tensor& source, bool at_end) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t room = (source.bytes() / page + 1) * page;
  char* const pages = static_cast<char*>(mmap(nullptr, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + page, room, PROT_READ | PROT_WRITE);
  char* const data = pages + page + (at_end ? room - source.bytes() : 0);
  std::memcpy(data, source.data(), source.bytes());
  return Tensor::wrap(data, source.type(),
                      std::shared_ptr<void>(pages, [=](void* all) { munmap(all, room + 2 * page); }));
}

double element(const Tensor& tensor, std::int64_t index) {
  return to_double(load_element(tensor.dtype(), tensor.data(), index));
}

::testing::AssertionResult is_close(const Tensor& got, const Tensor& expected, double ulps, double absolute) {
  if (got.type() != expected.type()) {
    return ::testing::AssertionFailure() << "got " << to_string(got.type()) << ", expected "
                                         << to_string(expected.type());
  }
  const Tensor host = got.to_host();
  const DType dtype = got.dtype();
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const Number a = load_element(dtype, host.data(), i);
    const Number b = load_element(dtype, expected.data(), i);
    const double x = to_double(a);
    const double y = to_double(b);
    if (a == b || (std::isnan(x) && std::isnan(y))) continue;
    if (is_float(dtype) && std::isfinite(y) && std::abs(x - y) <= ulps * ulp_of(y, dtype) + absolute) continue;
    return ::testing::AssertionFailure() << fmt::format("element {} of {} is {}, expected {}", i, to_string(got.type()),
                                                        text_of(a), text_of(b));
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult has_same_bits(const Tensor& got, const Tensor& expected) {
  if (got.type() == expected.type() && std::memcmp(got.to_host().data(), expected.to_host().data(), got.bytes()) == 0) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "the bits differ: " << is_close(got, expected.to_host(), 0).message();
}

std::string error_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    const std::array kinds = {"invalid", "unsupported", "device", "file"};
    return fmt::format("{}: {}", kinds[static_cast<int>(error.kind())], error.what());
  }
  return "no error";
}

}  // namespace opkiln::testing
