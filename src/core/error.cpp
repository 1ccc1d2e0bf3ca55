#include "core/error.hpp"

namespace opkiln {

void raise(Error::Kind kind, fmt::string_view format, fmt::format_args arguments) {
  throw Error(kind, fmt::vformat(format, arguments));
}

}  // namespace opkiln
