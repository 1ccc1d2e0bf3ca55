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
[[noreturn]] void fail(Error::Kind kind, fmt::format_string<const Args&...> format, const Args&... arguments) {
  raise(kind, format.str, fmt::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void invalid(fmt::format_string<const Args&...> format, const Args&... arguments) {
  fail(Error::Kind::invalid, format, arguments...);
}

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<const Args&...> format, const Args&... arguments) {
  fail(Error::Kind::unsupported, format, arguments...);
}

// Raises an "invalid" error unless the condition holds.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... arguments) {
  if (!condition) [[unlikely]] {
    invalid(format, arguments...);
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
