// The whole public API, apart from sharing an application's own WebGPU objects (opkiln/webgpu.hpp).
#pragma once

#include "opkiln/device.hpp"
#include "opkiln/dtype.hpp"
#include "opkiln/error.hpp"
#include "opkiln/io.hpp"
#include "opkiln/operator.hpp"
#include "opkiln/plan.hpp"
#include "opkiln/tensor.hpp"
