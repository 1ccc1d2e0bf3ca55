// Prepares a plan once, and runs it again and again on the application's own memory with no allocation.
#include <array>
#include <cstdio>
#include <opkiln/opkiln.hpp>

int main() {
  std::vector<float> image(2 * 64 * 64);
  std::array<float, 2> norms{};
  const std::array inputs = {opkiln::Tensor::wrap(image, {1, 2, 64, 64})};
  const std::array outputs = {opkiln::Tensor::wrap(norms, {1, 2, 1, 1})};

  const opkiln::Device cpu({.threads = 2});
  const opkiln::Plan plan = cpu.prepare_for({"GlobalLpPool", {{"p", 2}}}, inputs);

  for (int frame = 1; frame <= 3; ++frame) {
    for (float& pixel : image) pixel = static_cast<float>(frame);
    plan.run(inputs, outputs);
    std::printf("%g %g\n", norms[0], norms[1]);
  }
}
