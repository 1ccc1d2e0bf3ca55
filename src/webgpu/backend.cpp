#include "webgpu/backend.hpp"

#include "core/error.hpp"

namespace opkiln {

std::vector<DeviceInfo> adapters() { return {}; }

std::shared_ptr<Backend> webgpu::make_backend(const DeviceOptions& /*options*/) {
  unsupported("this build has no WebGPU back end");
}

}  // namespace opkiln
