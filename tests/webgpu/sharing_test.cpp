#include <gmock/gmock.h>

#include <cstring>

#include "opkiln/webgpu.hpp"
#include "support/devices.hpp"
#include "support/tensors.hpp"
#include "webgpu/handle.hpp"

namespace opkiln::testing {
namespace {

using ::testing::HasSubstr;

// An application's device with one buffer of random bytes.
class Sharing : public ::testing::Test {
 protected:
  static constexpr std::int64_t arena_bytes = 1 << 20;

  Sharing() { write(0, contents); }

  webgpu::Handle<WGPUBuffer> create(WGPUBufferUsage usage) const {
    const WGPUBufferDescriptor descriptor{.usage = usage, .size = arena_bytes};
    return webgpu::Handle<WGPUBuffer>(wgpuDeviceCreateBuffer(raw, &descriptor));
  }

  // Also keeps `contents` up to date.
  void write(std::int64_t offset, const Tensor& tensor) {
    expect(offset, tensor);
    wgpuQueueWriteBuffer(queue.get(), arena.get(), 0, contents.data(), arena_bytes);
  }
  void expect(std::int64_t offset, const Tensor& tensor) {
    std::memmove(&contents.values<std::uint8_t>()[offset], tensor.data(), tensor.bytes());
  }

  Tensor at(std::int64_t offset, const TensorType& type) const {
    return webgpu::wrap(device, arena.get(), offset, type.dtype, type.shape);
  }

  void submit(WGPUCommandEncoder encoder) const {
    const webgpu::Handle<WGPUCommandBuffer> commands(wgpuCommandEncoderFinish(encoder, nullptr));
    WGPUCommandBuffer list = commands.get();
    wgpuQueueSubmit(queue.get(), 1, &list);
  }

  // Runs with the first input and the output in the arena.
  void check_only_output_changes(const Operator& op, const std::vector<Tensor>& inputs, const Tensor& y) {
    std::vector<Tensor> shared = inputs;
    shared[0] = at(512, inputs[0].type());
    write(512, inputs[0]);
    device.prepare_for(op, inputs).run(shared, std::vector{at(900 << 10, y.type())});
    expect(900 << 10, y);
    EXPECT_TRUE(has_same_bits(at(0, contents.type()), contents)) << op.name;
  }

  Random random{1};
  WGPUDevice raw = webgpu::handle_of(gpu());
  Device device = webgpu::adopt(raw);
  webgpu::Handle<WGPUQueue> queue{wgpuDeviceGetQueue(raw)};
  webgpu::Handle<WGPUBuffer> arena =
      create(WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst);
  Tensor contents = random_bits(DType::uint8, {arena_bytes}, random);
};

TEST_F(Sharing, ChangesOnlyTheOutputsBytes) {
  for (const auto& [name, type] :
       std::vector<std::pair<std::string, TensorType>>{{"Shrink", {DType::int8, {1001}}},
                                                       {"Shrink", {DType::int64, {3}}},
                                                       {"Sigmoid", {DType::float16, {77}}},
                                                       {"Sigmoid", {DType::float32, {4096}}},
                                                       {"GlobalLpPool", {DType::float16, {1, 3, 49}}},
                                                       {"GlobalLpPool", {DType::float32, {1, 1, 100001}}}}) {
    const Tensor x = uniform(type.dtype, type.shape, -5, 5, random);
    const Tensor y = gpu().run({name}, {x})[0];
    for (const Tensor& input : {at(512, type), device.upload(x)}) {
      write(512, x);
      write(900 << 10, random_bits(y.dtype(), y.shape(), random));
      device.prepare({name}, {type}).run(std::vector{input}, std::vector{at(900 << 10, y.type())});
      expect(900 << 10, y);
      EXPECT_TRUE(has_same_bits(at(0, contents.type()), contents)) << name;
    }
  }
}

TEST_F(Sharing, ScansScattersAndSortsChangeOnlyTheOutputsBytes) {
  using enum DType;
  const Tensor indices = uniform(int32, {301}, 0, 90, random);
  for (const auto& [op, inputs] : std::vector<std::pair<Operator, std::vector<Tensor>>>{
           {{"CumSum"}, {random_bits(int64, {9001}, random), tensor_of(int64, {}, {0})}},
           {{"ScatterElements"}, {random_bits(uint8, {101}, random), indices, random_bits(uint8, {301}, random)}},
           {{"ScatterElements", {{"reduction", std::string("add")}}},
            {random_bits(int64, {101}, random), indices, random_bits(int64, {301}, random)}},
           {{.name = "TopK", .outputs = 1}, {random_bits(int64, {9001}, random), tensor_of(int64, {1}, {33})}}}) {
    check_only_output_changes(op, inputs, reference().run(op, inputs)[0]);
  }
}

TEST_F(Sharing, ProductsChangeOnlyTheOutputsBytes) {
  const auto halves = [&](const Shape& shape) { return uniform(DType::float16, shape, -1, 1, random); };
  for (const auto& [op, inputs] : std::vector<std::pair<Operator, std::vector<Tensor>>>{
           {{"MatMul"}, {halves({33, 20}), halves({20, 35})}},
           {{"MatMul"}, {halves({1, 64}), halves({64, 36})}},
           {{"Conv"}, {halves({1, 1, 7, 9}), halves({1, 1, 3, 3})}},
           {{"Attention"}, {halves({1, 1, 3, 7}), halves({1, 1, 9, 7}), halves({1, 1, 9, 7})}}}) {
    check_only_output_changes(op, inputs, gpu().run(op, inputs)[0]);
  }
}

TEST_F(Sharing, HandlesOutputsThatPartlyOverlapInputs) {
  const Tensor x = uniform(DType::float32, {50000}, -5, 5, random);
  write(0, x);
  const Tensor y = at(256, x.type());
  device.prepare({"Sigmoid"}, {x.type()}).run(std::vector{at(0, x.type())}, std::vector{y});
  EXPECT_TRUE(has_same_bits(y, gpu().run({"Sigmoid"}, {x})[0]));
}

TEST_F(Sharing, RecordsWithoutSubmittingAndOutlivesThePlan) {
  const Tensor x = uniform(DType::float32, {1, 1, 200000}, -5, 5, random);
  const Tensor y = gpu().run({"GlobalLpPool"}, {x})[0];
  write(0, x);
  const webgpu::Handle<WGPUCommandEncoder> encoder(wgpuDeviceCreateCommandEncoder(raw, nullptr));
  webgpu::record(device.prepare({"GlobalLpPool"}, {x.type()}), encoder.get(), std::vector{at(0, x.type())},
                 std::vector{at(900 << 10, y.type())});
  device.release_memory();
  EXPECT_TRUE(has_same_bits(at(0, contents.type()), contents));
  submit(encoder.get());
  expect(900 << 10, y);
  EXPECT_TRUE(has_same_bits(at(0, contents.type()), contents));
}

TEST_F(Sharing, LetsTheApplicationReadATensor) {
  const Tensor y = gpu().run({"Shrink", {{"bias", 1}}}, {gpu().upload(Tensor::of<int>({5, -5}, {2}))})[0];
  const auto [buffer, offset] = webgpu::locate(y);
  const webgpu::Handle<WGPUCommandEncoder> encoder(wgpuDeviceCreateCommandEncoder(raw, nullptr));
  wgpuCommandEncoderCopyBufferToBuffer(encoder.get(), buffer, offset, arena.get(), 0, 8);
  submit(encoder.get());
  EXPECT_TRUE(has_same_bits(at(0, y.type()), Tensor::of<int>({4, -4}, {2})));
}

TEST_F(Sharing, SynchronizeLeavesNoWorkInTheQueue) {
  const std::vector x = {device.empty(DType::float32, {1 << 24})};
  for (int i = 0; i < 8; ++i) device.run({"Sigmoid"}, x);
  device.synchronize();
  static bool done = false;
  wgpuQueueOnSubmittedWorkDone(queue.get(), {nullptr, WGPUCallbackMode_AllowSpontaneous,
                                             [](WGPUQueueWorkDoneStatus, void*, void*) { done = true; }});
  wgpuDevicePoll(raw, 0, nullptr);
  EXPECT_TRUE(done);
}

TEST_F(Sharing, RefusesWhatWebGpuWould) {
  const TensorType type{DType::float32, {64}};
  EXPECT_THAT(error_of([&] { at(2, type); }), HasSubstr("offset 2 is not a multiple of"));
  EXPECT_THAT(error_of([&] { at(arena_bytes, type); }), HasSubstr("needs 256 bytes from offset 1048576"));
  EXPECT_THAT(error_of([&] { webgpu::wrap(device, create(WGPUBufferUsage_CopyDst).get(), 0, type.dtype, type.shape); }),
              HasSubstr("lacks the Storage usage"));
  EXPECT_THAT(error_of([&] {
                webgpu::wrap(device, create(WGPUBufferUsage_Storage).get(), 0, type.dtype, type.shape).to_host();
              }),
              HasSubstr("lacks the CopySrc usage"));
  EXPECT_THAT(error_of([&] { webgpu::handle_of(Device()); }), HasSubstr("the device is cpu"));
  const webgpu::Handle<WGPUCommandEncoder> encoder(wgpuDeviceCreateCommandEncoder(raw, nullptr));
  const std::vector host = {Tensor::empty(type.dtype, type.shape)};
  EXPECT_THAT(error_of([&] { webgpu::record(device.prepare({"Sigmoid"}, {type}), encoder.get(), host, host); }),
              HasSubstr("cannot take a tensor on the host"));
}

}  // namespace
}  // namespace opkiln::testing
