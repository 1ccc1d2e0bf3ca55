// Runs an operator by name: on the CPU, and then on a GPU if there is one.
#include <cstdio>
#include <opkiln/opkiln.hpp>

namespace {

void print(const opkiln::Tensor& tensor) {
  for (const float value : tensor.values<float>()) std::printf("%g ", value);
  std::printf("\n");
}

}  // namespace

int main() {
  const opkiln::Tensor x = opkiln::Tensor::of<float>({-2, -1, 0, 1, 2}, {5});
  print(opkiln::Device().run({"Shrink", {{"lambd", 1.5}}}, {x})[0]);

  if (opkiln::adapters().empty()) return 0;
  const opkiln::Device gpu({.kind = opkiln::DeviceKind::webgpu});
  // Results stay on the GPU because the input is there.
  const std::vector<opkiln::Tensor> shrunk = gpu.run({"Shrink", {{"lambd", 1.5}}}, {gpu.upload(x)});
  print(gpu.run({"Sigmoid"}, shrunk)[0].to_host());
}
