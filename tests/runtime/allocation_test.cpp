// Counts the calls of operator new, to show that a prepared plan makes none.
#include <atomic>
#include <cstdlib>

#include "support/tensors.hpp"

namespace {
std::atomic<std::size_t> allocations = 0;
}

void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(std::max<std::size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace opkiln::testing {
namespace {

TEST(PreparedPlan, AllocatesNothingOnTheCpu) {
  Random random(1);
  const Device device({.threads = 1});
  const std::vector inputs = {uniform(DType::float16, {4, 8, 1000}, -1, 1, random)};
  for (const char* name : {"Sigmoid", "GlobalLpPool"}) {
    const std::size_t at_first = allocations;
    const Plan plan = device.prepare_for({name}, inputs);
    const std::vector<Tensor> outputs = plan.run(inputs);
    const std::size_t when_warm = allocations;
    EXPECT_GT(when_warm, at_first);
    plan.run(inputs, outputs);
    EXPECT_EQ(allocations, when_warm) << name;
  }
}

}  // namespace
}  // namespace opkiln::testing
