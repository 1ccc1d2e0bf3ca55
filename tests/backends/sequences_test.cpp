// Scan, scatter and sort against the reference, at sizes that span several workgroups, blocks and threads.
#include <cmath>

#include "support/devices.hpp"
#include "support/graphs.hpp"
#include "support/tensors.hpp"

namespace opkiln::testing {
namespace {

using enum DType;

std::vector<Configuration> configurations() {
  std::vector<Configuration> all = {{"cpu_1", {.threads = 1}}, {"cpu_5", {.threads = 5}}};
  all.push_back({"cpu_scan_parts", {.threads = 2, .variant = "scan.parts"}});
  all.push_back({"cpu_scatter_bands", {.threads = 2, .variant = "scatter.bands"}});
  all.push_back({"cpu_sort_parts", {.threads = 2, .variant = "sort.parts"}});
  all.push_back({"webgpu_baseline", {.kind = DeviceKind::webgpu, .baseline = true}});
  all.push_back({"webgpu_scatter_chains", {.kind = DeviceKind::webgpu, .variant = "scatter.chains"}});
  all.push_back({"webgpu_scatter_apart", {.kind = DeviceKind::webgpu, .variant = "scatter.apart"}});
  return all;
}

class Sequences : public OnEach {
 protected:
  static void agrees(const std::vector<Tensor>& inputs, const std::function<Value(Builder&, const Values&)>& build,
                     double ulps = 0) {
    EXPECT_TRUE(is_close(run_graph(device(), inputs, build), run_graph(reference(), inputs, build), ulps))
        << to_string(inputs[0].type());
  }

  Random random_{7};
};

TEST_P(Sequences, ScansLinesOfEveryLayout) {
  const std::vector<Shape> shapes = {{1, 150001, 1}, {3, 9000, 1},  {130, 4100, 1}, {7000, 5, 1},
                                     {2, 5000, 3},   {1, 300, 333}, {2, 3, 4500}};
  for (bool exclusive = false; const Shape& shape : shapes) {
    const auto scan = [&](const char* formula, bool leaves_out) {
      return [=](Builder& builder, const Values& x) { return builder.scan(formula, x[0], 1, leaves_out); };
    };
    exclusive = !exclusive;
    agrees({random_bits(int64, shape, random_)}, scan("add", exclusive));
    agrees({uniform(float32, shape, 0, 1, random_)}, scan("add", !exclusive), 32);
    // Odd factors never reach 0.
    agrees({generate(int32, shape, [&](std::int64_t) { return random_() | 1; })}, scan("multiply", exclusive));
  }
}

TEST_P(Sequences, ScattersDuplicatesInOrder) {
  struct Case {
    std::int64_t rows;
    std::int64_t width;
    std::int64_t places;  // In each group.
    std::int64_t groups;
  };
  for (const Case& each : {Case{70000, 1, 1, 1}, Case{40000, 1, 50, 8}, Case{3000, 33, 700, 1}, Case{9000, 3, 4, 1000},
                           Case{40, 2500, 9, 1}, Case{3072, 1, 1, 3}, Case{2500, 7, 900, 4}, Case{5000, 1, 60, 50}}) {
    const std::int64_t rivals = each.rows / each.groups;
    const Tensor places = generate(int32, {each.rows}, [&](std::int64_t row) {
      return row % 41 == 40 ? -1 : row / rivals * each.places + static_cast<std::int64_t>(random_() % each.places);
    });
    for (const auto& [formula, dtype] : {std::pair{"", uint8}, {"", uint64}, {"add", int64}, {"maximum", float32}}) {
      agrees({random_bits(dtype, {each.rows, each.width}, random_), places,
              random_bits(dtype, {each.groups * each.places, each.width}, random_)},
             [&, formula = formula](Builder& builder, const Values& x) {
               Value output = builder.map(x[2]);
               builder.scatter(output, x[1], x[0], rivals, formula);
               return output;
             });
    }
  }
}

TEST_P(Sequences, AddsScatteredFloatsInIndexOrder) {
  const std::int64_t count = 40000;
  const Tensor updates = uniform(float32, {count}, -1, 1, random_);
  const Tensor indices = uniform(int64, {count}, 0, 5, random_);
  std::vector<float> sums(6);
  const Tensor zeros = Tensor::of(sums, {6});
  for (std::int64_t i = 0; i < count; ++i) sums[indices.values<std::int64_t>()[i]] += updates.values<float>()[i];
  const Tensor got =
      device().run({"ScatterElements", {{"reduction", std::string("add")}}}, {zeros, indices, updates})[0];
  EXPECT_TRUE(has_same_bits(got, Tensor::of(sums, {6})));
}

TEST_P(Sequences, SortsEveryBitPatternAndKeepsTiesInOrder) {
  const std::vector<std::pair<Shape, std::int64_t>> cases = {{{1, 50001}, 1},   {{2, 40000}, 128},   {{40, 1000}, 7},
                                                             {{1, 20000}, 300}, {{1, 35000}, 35000}, {{3000, 7}, 7},
                                                             {{3, 257}, 256},   {{2, 9001}, 16},     {{5, 1025}, 100}};
  for (bool descending = false; const auto& [shape, kept] : cases) {
    const auto special = [&](std::int64_t) {
      return std::array<double, 6>{0.0, -0.0, NAN, -NAN, 1e-42, -1e-42}[random_() % 6];
    };
    for (const Tensor& keys : {random_bits(float32, shape, random_), random_bits(int64, shape, random_),
                               uniform(int32, shape, -2, 2, random_), generate(float32, shape, special),
                               generate(uint32, shape, [](std::int64_t i) { return i; })}) {
      descending = !descending;
      agrees({keys},
             [&, kept = kept](Builder& builder, const Values& x) { return builder.sort(x[0], kept, descending); });
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, Sequences, ::testing::ValuesIn(configurations()), OnEach::name);

TEST(Scan, GivesTheSameBitsOnAnyNumberOfThreads) {
  Random random(3);
  for (const Shape& shape : {Shape{200001, 1}, Shape{30000, 5}, Shape{700, 300}}) {
    const Tensor x = uniform(float32, shape, -1, 1, random);
    const auto sums = [&](int threads) {
      return run_graph(Device({.threads = threads}), {x},
                       [](Builder& builder, const Values& values) { return builder.scan("add", values[0], 0); });
    };
    EXPECT_TRUE(has_same_bits(sums(1), sums(7)));
  }
}

TEST(Scan, NamesTheLimitOfABinding) {
  const Device small({.kind = DeviceKind::webgpu, .binding_limit = 32768});
  Random random(3);
  const std::vector<Tensor> inputs = {uniform(float32, {9000}, 0, 1, random), tensor_of(int64, {}, {0})};
  EXPECT_EQ(
      error_of([&] { small.run({"CumSum"}, inputs); }),
      "unsupported: CumSum: a scan, scatter or sort needs 36000 bytes in one binding, but the device's limit is 32768");
}

}  // namespace
}  // namespace opkiln::testing
