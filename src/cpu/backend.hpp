#pragma once

#include "graph/backend.hpp"

namespace opkiln::cpu {

std::shared_ptr<Backend> make_backend(const DeviceOptions& options);

}  // namespace opkiln::cpu
