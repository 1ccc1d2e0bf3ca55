// Runs an operator on each device that the arguments name, and prints the files that the process has mapped.
#include <google/protobuf/struct.pb.h>
#include <webgpu.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <opkiln/opkiln.hpp>

namespace {

void expect(bool condition, std::string_view claim) {
  if (condition) return;
  std::cerr << "not true: " << claim << "\n";
  std::exit(1);
}

void use_own_protobuf() {
  google::protobuf::Value sent;
  google::protobuf::Value received;
  sent.set_string_value("kiln");
  expect(received.ParseFromString(sent.SerializeAsString()), "the application's protobuf parses");
  expect(received.DebugString().find("kiln") != std::string::npos, "the application's protobuf reflects");
}

}  // namespace

int main(int argc, char** argv) {
  use_own_protobuf();
  WGPUInstance instance = wgpuCreateInstance(nullptr);
  expect(instance != nullptr, "the application can call wgpu-native");
  wgpuInstanceRelease(instance);

  // A .pb file passes through opkiln's protobuf.
  opkiln::save_tensor("x.pb", opkiln::Tensor::of<float>({-2, 0.25, 3}, {3}));
  const opkiln::Tensor x = opkiln::load_tensor("x.pb");
  for (const char* kind : std::span(argv + 1, argc - 1)) {
    const opkiln::Device device({.kind = opkiln::device_kind_named(kind)});
    const opkiln::Tensor y = device.run({"Shrink", {{"bias", 1.0}}}, {x})[0];
    expect(std::ranges::equal(y.values<float>(), std::vector<float>{-1, 0, 2}), "Shrink gives -1, 0, 2");
  }

  use_own_protobuf();
  std::cout << std::ifstream("/proc/self/maps").rdbuf();
}
