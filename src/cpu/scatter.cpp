// All the updates to one place are made by one thread, in their order.
#include <cmath>

#include "core/error.hpp"
#include "cpu/indexed.hpp"
#include "cpu/kernel.hpp"
#include "cpu/reader.hpp"

namespace opkiln::cpu {
namespace {

constexpr std::int64_t block = 1024;
// Every band looks at every place, which pays only where a row is much more work than that.
constexpr std::int64_t narrowest_banded_row = 16;

// Some elements of the updates, with the places of their rows.
struct Updates {
  const void* elements;
  const std::int64_t* places;
  std::int64_t rows;
  std::int64_t length;  // Of each row that is here.
  std::int64_t width;   // Of the output's rows.
};

// Makes the updates whose places are not negative.
using Writer = void (*)(const Updates& updates, void* output);

template <class T, class Combine>
void write(const Updates& updates, void* output) {
  const Updates u = updates;
  const T* __restrict from = static_cast<const T*>(u.elements);
  T* __restrict const out = static_cast<T*>(output);
  if (u.width == 1) {
    // Whether an element is left out is not predictable, so it is written somewhere harmless.
    T ignored = 0;
    const auto harmless = reinterpret_cast<std::uintptr_t>(&ignored);
    for (std::int64_t row = 0; row < u.rows; ++row) {
      const auto own = reinterpret_cast<std::uintptr_t>(output) + u.places[row] * sizeof(T);
      const auto left_out = static_cast<std::uintptr_t>(u.places[row] >> 63);
      T& to = *reinterpret_cast<T*>(own ^ ((own ^ harmless) & left_out));  // NOLINT(performance-no-int-to-ptr)
      to = Combine{}(to, from[row]);
    }
    return;
  }
  for (std::int64_t row = 0; row < u.rows; ++row, from += u.length) {
    if (u.places[row] < 0) continue;
    T* const to = out + u.places[row] * u.width;
    for (std::int64_t i = 0; i < u.length; ++i) to[i] = Combine{}(to[i], from[i]);
  }
}

Writer writer_for(std::string_view formula, DType dtype) {
  if (formula.empty()) {
    Writer writer = nullptr;
    with_size(size_of(dtype), [&]<class T>(T*) { writer = write<T, decltype([](T, T b) { return b; })>; });
    return writer;
  }
  return with_lane(dtype, [&]<class T>(T*) -> Writer {
    if (formula == "add") return write<Wrapping<T>, std::plus<>>;
    if (formula == "multiply") return write<Wrapping<T>, std::multiplies<>>;
    if (formula == "maximum") return write<T, decltype([](T a, T b) { return a > b || std::isnan(a) ? a : b; })>;
    if (formula == "minimum") return write<T, decltype([](T a, T b) { return a < b || std::isnan(a) ? a : b; })>;
    unsupported("a scatter cannot combine elements by {}", formula);
  });
}

class ScatterKernel : public Kernel {
 public:
  ScatterKernel(const Scatter& scatter, const Machine& machine)
      : scatter_(scatter),
        program_(scatter.elements, machine.kernels, block),
        threads_(machine.threads),
        writer_(writer_for(scatter.formula, scatter.elements.tape.dtype())),
        rows_(scatter.rows()),
        groups_(rows_ / scatter.rivals),
        grain_(ceil_div(thread_grain / 2, scatter.rivals * scatter.width)) {
    const int threads = threads_.threads_for(scatter.elements.size(), thread_grain);
    if (groups_ < threads && scatter.width >= narrowest_banded_row) bands_ = threads;
    if (machine.forced_variant == "scatter.bands") bands_ = 3;
  }

  void run(Addresses addresses, const Binding* /*inputs*/) const override {
    const std::int64_t places = scatter_.output_rows;
    if (bands_ > 0) {
      return threads_.run(bands_, 1, [&](std::int64_t begin, std::int64_t end) {
        scatter(addresses, 0, rows_, begin * places / bands_, end * places / bands_);
      });
    }
    threads_.run(groups_, grain_, [&](std::int64_t begin, std::int64_t end) {
      scatter(addresses, begin * scatter_.rivals, end * scatter_.rivals, 0, places);
    });
  }

  Explanation::Kernel explain() const override {
    const int threads = bands_ > 0 ? threads_.threads_for(bands_, 1) : threads_.threads_for(groups_, grain_);
    return {.variant = bands_ > 0 ? "scatter.bands" : "scatter.groups", .launch = fmt::format("threads: {}", threads)};
  }

 private:
  // Of a range of rows, those whose places are in a band.
  void scatter(Addresses addresses, std::int64_t row, std::int64_t end_row, std::int64_t low, std::int64_t end) const {
    Program::Cursor cursor(program_, addresses, thread_workspace(program_.workspace_bytes()));
    const std::int64_t width = scatter_.width;
    const std::size_t size = size_of(scatter_.elements.tape.dtype());
    std::int64_t places[block];
    for (std::int64_t rows = 0; row < end_row; row += rows) {
      rows = std::clamp<std::int64_t>(block / width, 1, end_row - row);
      if (scatter_.place_type == DType::int32) {
        std::copy_n(reinterpret_cast<const std::int32_t*>(addresses[scatter_.places]) + row, rows, places);
      } else {
        std::copy_n(reinterpret_cast<const std::int64_t*>(addresses[scatter_.places]) + row, rows, places);
      }
      if (bands_ > 0) std::replace_if(places, places + rows, [&](auto at) { return at < low || at >= end; }, -1);
      if (rows == 1 && places[0] < 0) continue;
      for (std::int64_t column = 0; column < width; column += block) {
        const std::int64_t length = std::min(block, width - column);
        writer_({cursor.read(row * width + column, rows * length), places, rows, length, width},
                addresses[scatter_.output] + column * size);
      }
    }
  }

  Scatter scatter_;
  Program program_;
  ThreadPool& threads_;
  Writer writer_;
  std::int64_t rows_;
  std::int64_t groups_;
  std::int64_t grain_;  // In groups.
  std::int64_t bands_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> compile(const Scatter& scatter, const Machine& machine) {
  return std::make_unique<ScatterKernel>(scatter, machine);
}

}  // namespace opkiln::cpu
