#pragma once

#include <stdexcept>
#include <string>

namespace opkiln {

// The one exception type of the library, besides std::bad_alloc. The message names the operator, the rule and the
// value.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    invalid,      // The input breaks a rule of ONNX, of a file format or of this API.
    unsupported,  // The input is valid, but this version or this device cannot run it.
    device,       // There is no adapter, or the GPU ran out of memory or failed.
    file,         // A file could not be read or written.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace opkiln
