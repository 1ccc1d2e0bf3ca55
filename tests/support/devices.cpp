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

std::vector<Configuration> variants() {
  std::vector<Configuration> all = targets();
  const auto add = [&](DeviceKind kind, const std::string& variant) {
    std::string name = std::string(name_of(kind)) + "_" + variant;
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    all.push_back({name, {.kind = kind, .variant = variant}});
  };
  for (const char* variant : {"map.streaming", "reduce.rows", "reduce.columns"}) add(DeviceKind::cpu, variant);
  for (const char* variant : {"map.vectors", "map.vectors+runs", "map.ragged+runs", "map.elements+runs", "map.table",
                              "reduce.vectors+parts", "reduce.rows", "reduce.columns", "reduce.columns+parts"}) {
    add(DeviceKind::webgpu, variant);
  }
  all.push_back({"webgpu_split", {.kind = DeviceKind::webgpu, .binding_limit = 32768}});
  return all;
}

const Device& reference() { return Configuration{"reference", {.kind = DeviceKind::reference}}.device(); }
const Device& gpu() { return Configuration{"webgpu", {.kind = DeviceKind::webgpu}}.device(); }

}  // namespace opkiln::testing
