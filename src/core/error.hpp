// Raising errors with formatted messages.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "opkiln/dtype.hpp"
#include "opkiln/error.hpp"

namespace opkiln {

inline std::string_view format_as(DType dtype) { return name_of(dtype); }

[[noreturn]] void raise(Error::Kind kind, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(Error::Kind kind, fmt::format_string<Args...> format, Args&&... arguments) {
  raise(kind, format.str, fmt::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void invalid(fmt::format_string<Args...> format, Args&&... arguments) {
  raise(Error::Kind::invalid, format.str, fmt::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> format, Args&&... arguments) {
  raise(Error::Kind::unsupported, format.str, fmt::make_format_args(arguments...));
}

// Raises an "invalid" error unless the condition holds.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... arguments) {
  if (!condition) [[unlikely]] {
    raise(Error::Kind::invalid, format.str, fmt::make_format_args(arguments...));
  }
}

// Runs `body`, and puts "context: " before the message of an Error that it raises.
template <class Body>
decltype(auto) in_context(std::string_view context, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", context, error.what());
  }
}

}  // namespace opkiln
