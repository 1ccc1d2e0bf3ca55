#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>

#include "core/thread_pool.hpp"
#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

TEST(ThreadPool, CoversEachItemOnceEvenWhenNested) {
  ThreadPool pool(5);
  for (const std::int64_t count : {0, 1, 2, 7, 1000}) {
    std::vector<std::atomic<int>> visits(count * 3);
    pool.run(count, 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        pool.run(3, 1, [&](std::int64_t j, std::int64_t last) {
          for (; j < last; ++j) ++visits[3 * i + j];
        });
      }
    });
    EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), 3 * count);
  }
}

TEST(ThreadPool, PassesOnAnExceptionAndStaysUsable) {
  ThreadPool pool(3);
  EXPECT_THROW(pool.run(100, 1, [](std::int64_t, std::int64_t) { throw std::bad_alloc(); }), std::bad_alloc);
  std::atomic<std::int64_t> total = 0;
  pool.run(100, 1, [&](std::int64_t begin, std::int64_t end) { total += end - begin; });
  EXPECT_EQ(total, 100);
}

TEST(CpuThreads, DoNotChangeTheBits) {
  Random random(1);
  for (const Shape& shape : {Shape{1, 1, 1000003}, Shape{300, 70, 49}, Shape{50000, 3, 1}, Shape{900, 1500, 1}}) {
    const Tensor x = uniform(DType::float32, shape, -1, 2, random);
    const Tensor c = uniform(DType::float32, {shape[1]}, 1, 2, random);
    const auto results = [&](int threads) {
      const Device device({.threads = threads});
      return std::pair{device.run({"GlobalLpPool"}, {x})[0],
                       device.run({"BatchNormalization", {{"training_mode", 1}}}, {x, c, c, c, c})[0]};
    };
    const auto alone = results(1);
    for (const int threads : {2, 7}) {
      const auto together = results(threads);
      EXPECT_TRUE(has_same_bits(together.first, alone.first));
      EXPECT_TRUE(has_same_bits(together.second, alone.second));
    }
  }
}

TEST(CpuThreads, DoNotChangeTheBitsOfProducts) {
  Random random(4);
  const auto floats = [&](const Shape& shape) { return uniform(DType::float32, shape, -1, 1, random); };
  const std::vector<std::pair<Operator, std::vector<Tensor>>> calls = {
      {{"MatMul"}, {floats({131, 700}), floats({700, 333})}},
      {{"MatMul"}, {floats({2, 3000}), floats({3000, 1100})}},
      {{"MatMul"}, {floats({9, 40000}), floats({40000, 7})}},
      {{"Conv"}, {floats({2, 70, 19, 23}), floats({130, 70, 3, 3})}},
      {{"Conv", {{"strides", Shape{2, 1}}}}, {floats({1, 90, 31, 300}), floats({20, 90, 2, 5})}},
      {{"Attention", {{"is_causal", 1}}}, {floats({1, 2, 700, 24}), floats({1, 1, 700, 24}), floats({1, 1, 700, 24})}}};
  for (const auto& [op, inputs] : calls) {
    const Tensor alone = Device({.threads = 1}).run(op, inputs)[0];
    for (const int threads : {2, 7})
      EXPECT_TRUE(has_same_bits(Device({.threads = threads}).run(op, inputs)[0], alone)) << op.name;
  }
}

TEST(CpuThreads, WorkInAForkedChild) {
  Random random(2);
  const Device device({.threads = 4});
  const Tensor x = uniform(DType::float32, {1 << 20}, -1, 1, random);
  const Tensor expected = device.run({"Sigmoid"}, {x})[0];
  const pid_t child = fork();
  if (child == 0) _exit(has_same_bits(device.run({"Sigmoid"}, {x})[0], expected) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(CpuThreads, IgnoreAndRestoreTheCallersFloatMode) {
  Random random(3);
  const Tensor x = uniform(DType::float32, {1000}, -104, 1, random);
  const Tensor expected = Device().run({"Sigmoid"}, {x})[0];
  std::fesetround(FE_DOWNWARD);
  const Tensor got = Device().run({"Sigmoid"}, {x})[0];
  EXPECT_EQ(std::fegetround(), FE_DOWNWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(has_same_bits(got, expected));
}

}  // namespace
}  // namespace opkiln::testing
