// How close large operators come to the rate at which a device can copy or read memory.
//
//   opkiln_rates [cpu|webgpu] [text that a row must contain] [variant to force]
#include <algorithm>

#include "bench/measure.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"
#include "core/thread_pool.hpp"

namespace {

using namespace opkiln;

struct Row {
  Operator op;
  DType dtype;
  Shape shape;
  std::string note = {};
};

std::vector<Row> rows() {
  constexpr std::int64_t n = 1 << 24;
  const Operator shrink{"Shrink", {{"lambd", 1.5}, {"bias", 0.5}}};
  std::vector<Row> all = {{shrink, DType::int8, {n}}, {shrink, DType::int8, {4 * n + 3}}};
  for (const DType dtype : {DType::float32, DType::float16}) {
    for (const Shape& shape : {Shape{n}, Shape{4 * n + 3}})
      all.insert(all.end(), {{{"Sigmoid"}, dtype, shape}, {shrink, dtype, shape}});
    for (const Shape& shape : std::vector<Shape>{{32, 256, 56, 56},
                                                 {192, 2048, 7, 7},
                                                 {n - 255, 1},
                                                 {65536, 256},
                                                 {167773, 100},
                                                 {5592406, 3},
                                                 {1, 1, 4096, 4096},
                                                 {8192, 2048, 1, 1}}) {
      all.push_back({{"BatchNormalization"}, dtype, shape});
    }
    for (const std::int64_t p : {1, 2}) {
      for (const Shape& shape : std::vector<Shape>{
               {32, 256, 56, 56}, {192, 2048, 7, 7}, {1, 1, 4096, 4096}, {1, 1, 8191, 8193}, {1, n - 255, 1}}) {
        all.push_back({{"GlobalLpPool", {{"p", p}}}, dtype, shape, fmt::format(" p={}", p)});
      }
    }
  }
  return all;
}

std::vector<Tensor> inputs_for(const Row& row, const Shape& shape) {
  std::vector inputs = {bench::random_tensor({row.dtype, shape}, -6, 6)};
  if (row.op.name == "BatchNormalization") inputs.resize(5, bench::random_tensor({row.dtype, {shape[1]}}, 0.5, 2));
  return inputs;
}

// The same layout at a size that stays in the threads' own caches.
Shape shrunk(const Row& row) {
  Shape shape = row.shape;
  const std::int64_t room = available_threads() * (256 << 10) / static_cast<std::int64_t>(size_of(row.dtype));
  for (std::int64_t& size : shape) size = std::clamp<std::int64_t>(size * room / element_count(shape), 1, size);
  return shape;
}

// In bytes a second.
double rate_of(const Device& device, const Row& row, const Shape& shape, const bench::Method& method,
               bench::Traffic& traffic) {
  const std::vector<Tensor> inputs = inputs_for(row, shape);
  const Plan plan = device.prepare_for(row.op, inputs);
  traffic = bench::traffic_of(plan);
  return static_cast<double>(traffic.bytes()) / bench::seconds_per_run(device, plan, inputs, method);
}

void report(const Device& device, std::string_view filter) {
  const bool on_cpu = device.info().kind == DeviceKind::cpu;
  fmt::print("{} ({})\n\n| Work | µs | GB/s | Copy or read, GB/s | {}Share of the limit |\n|---|--:|--:|--:|--:|{}\n",
             device.info().name, device.info().details, on_cpu ? "In cache, GB/s | " : "", on_cpu ? "--:|" : "");
  const bench::Method cold{.cold = true, .seconds = 0.1};
  for (const Row& row : rows()) {
    const std::string name = fmt::format("{}{} {} {}", row.op.name, row.note, row.dtype, fmt::join(row.shape, "×"));
    if (name.find(filter) == std::string::npos) continue;
    bench::Traffic traffic;
    const double in_cache = on_cpu ? rate_of(device, row, shrunk(row), {.seconds = 0.05}, traffic) : 0;
    const double rate = rate_of(device, row, row.shape, cold, traffic);
    const double memory = bench::limit_rate(device, traffic, cold);
    fmt::print("| {} | {:.1f} | {:.0f} | {:.0f} | {}{:.0f}% |\n", name,
               static_cast<double>(traffic.bytes()) / rate * 1e6, rate / 1e9, memory / 1e9,
               on_cpu ? fmt::format("{:.0f} | ", in_cache / 1e9) : "",
               100 * rate / (on_cpu ? std::min(memory, in_cache) : memory));
  }
}

}  // namespace

int main(int count, char** arguments) {
  const auto argument = [&](int index, const char* otherwise) { return index < count ? arguments[index] : otherwise; };
  try {
    report(Device({.kind = device_kind_named(argument(1, "cpu")), .variant = argument(3, "")}), argument(2, ""));
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
