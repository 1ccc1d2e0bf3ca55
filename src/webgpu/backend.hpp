#pragma once

#include "graph/backend.hpp"

namespace opkiln::webgpu {

// Opens a device on the adapter that the options choose.
std::shared_ptr<Backend> make_backend(const DeviceOptions& options);

}  // namespace opkiln::webgpu
