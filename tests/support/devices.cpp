#include "support/devices.hpp"

#include <algorithm>

namespace opkiln::testing {

const Device& Configuration::device() const {
  static auto& devices = *new std::map<std::string, Device>;
  return devices.try_emplace(name, options).first->second;
}

std::vector<Configuration> targets() {
  std::vector<Configuration> all;
  for (const std::string& target : simd_targets()) all.push_back({target, {.threads = 3, .simd = target}});
  all.push_back({"webgpu", {.kind = DeviceKind::webgpu}});
  all.push_back({"webgpu_baseline", {.kind = DeviceKind::webgpu, .baseline = true}});
  return all;
}

namespace {

Configuration forcing(DeviceKind kind, const std::string& variant) {
  std::string name = std::string(name_of(kind)) + "_" + variant;
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return {name, {.kind = kind, .variant = variant}};
}

Configuration small_bindings() { return {"webgpu_split", {.kind = DeviceKind::webgpu, .binding_limit = 32768}}; }

}  // namespace

std::vector<Configuration> variants() {
  std::vector<Configuration> all = targets();
  for (const char* variant : {"map.streaming", "reduce.rows", "reduce.columns"})
    all.push_back(forcing(DeviceKind::cpu, variant));
  for (const char* variant : {"map.vectors", "map.vectors+runs", "map.ragged+runs", "map.elements+runs", "map.table",
                              "reduce.vectors+parts", "reduce.rows", "reduce.columns", "reduce.columns+parts"}) {
    all.push_back(forcing(DeviceKind::webgpu, variant));
  }
  all.push_back(small_bindings());
  return all;
}

std::vector<Configuration> product_variants() {
  std::vector<Configuration> all = targets();
  for (const char* variant :
       {"product.packed", "product.packed+parts", "product.in_place+parts", "product.dot+parts", "product.winograd2",
        "product.winograd4", "sliding.staged", "attention.packed", "attention.dot"}) {
    all.push_back(forcing(DeviceKind::cpu, variant));
  }
  for (const char* variant :
       {"product.tiles", "product.tiles+large+parts", "product.dots", "product.dots+parts", "product.winograd",
        "sliding.blocks", "sliding.loop", "attention.tiles+wide", "attention.parts"}) {
    all.push_back(forcing(DeviceKind::webgpu, variant));
  }
  all.push_back(small_bindings());
  return all;
}

const Device& reference() { return Configuration{"reference", {.kind = DeviceKind::reference}}.device(); }
const Device& gpu() { return Configuration{"webgpu", {.kind = DeviceKind::webgpu}}.device(); }

}  // namespace opkiln::testing
