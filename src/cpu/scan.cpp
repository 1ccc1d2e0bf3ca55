// A sum is the total of the earlier parts of its line plus the sum within its own part. Parts have a fixed length, so
// the bits are the same however they are shared out. Products are taken strictly in order: regrouped factors can
// overflow where the running product does not.
#include <utility>

#include "core/error.hpp"
#include "core/host_memory.hpp"
#include "cpu/kernel.hpp"
#include "cpu/reader.hpp"

namespace opkiln::cpu {
namespace {

constexpr std::int64_t block = 2048;
constexpr std::int64_t column_part = 64;
// A page of float32. Threads that share a page prefetch each other's lines, which measured 7 times slower.
constexpr std::int64_t narrowest_strip = 1024;

template <class T>
class ScanKernel : public Kernel {
 public:
  ScanKernel(const Scan& scan, const Machine& machine)
      : program_(scan.elements, machine.kernels, block),
        threads_(machine.threads),
        kernels_(machine.kernels.scan(dtype_of<T>())),
        output_(scan.output),
        outer_(scan.outer()),
        length_(scan.length),
        inner_(scan.inner),
        adds_(scan.formula == "add"),
        exclusive_(scan.exclusive),
        part_(inner_ == 1 ? block : column_part),
        parts_(ceil_div(length_, part_)) {
    const int threads = threads_.threads_for(scan.elements.size(), thread_grain);
    const std::int64_t share = round_up(ceil_div(inner_, ceil_div(threads, outer_)), 16);
    strip_ = std::min(inner_, std::clamp(share, narrowest_strip, block));
    strips_ = ceil_div(inner_, strip_);
    // Parts are gone over twice, so they pay only with more than twice the threads at work.
    in_parts_ = adds_ && parts_ > 1 && (machine.forced_variant == "scan.parts" || 2 * outer_ * strips_ < threads);
  }

  void run(Addresses addresses, const Binding* /*inputs*/) const override {
    T* const out = reinterpret_cast<T*>(addresses[output_]);
    if (in_parts_) return run_in_parts(addresses, out);
    threads_.run(outer_ * strips_, grain(length_), [&](std::int64_t begin, std::int64_t end) {
      Worker worker = make_worker(addresses, ceil_div(end, strips_) * length_ * inner_);
      if (inner_ == 1) return scan_rows(worker, begin, end, out);
      for (std::int64_t task = begin; task < end; ++task) {
        std::fill_n(worker.carries, strip_, identity());
        for (std::int64_t part = 0; part < parts_; ++part)
          scan_part(worker, task / strips_, part, task % strips_ * strip_, worker.carries, out);
      }
    });
  }

  Explanation::Kernel explain() const override {
    const int threads =
        threads_.threads_for(outer_ * strips_ * (in_parts_ ? parts_ : 1), grain(in_parts_ ? part_ : length_));
    return {.variant = in_parts_ ? "scan.parts" : "scan.lines", .launch = fmt::format("threads: {}", threads)};
  }

 private:
  struct Worker {
    Reader<T> reader;
    std::int64_t end;  // Of the positions that it will read.
    // A block each.
    T* carries;
    T* sums;
    T* discarded;
  };

  Worker make_worker(Addresses addresses, std::int64_t end) const {
    std::byte* const workspace = thread_workspace(program_.workspace_bytes() + 3 * block * sizeof(T));
    T* const own = reinterpret_cast<T*>(workspace + program_.workspace_bytes());
    return {{program_, addresses, workspace}, end, own, own + block, own + 2 * block};
  }

  T identity() const { return adds_ ? 0 : 1; }
  std::int64_t grain(std::int64_t steps) const { return ceil_div(thread_grain, steps * strip_); }

  // Consecutive elements of a line. Returns the carry for those that follow.
  T scan_run(const T* x, std::int64_t count, T carry, T* out) const {
    if (exclusive_) *out++ = carry;
    const std::int64_t written = count - (exclusive_ ? 1 : 0);
    if (adds_) {
      T sum = 0;
      kernels_.add_along(x, written, &carry, &sum, out);
      return carry + (exclusive_ ? sum + x[written] : sum);
    }
    for (std::int64_t i = 0; i < written; ++i) out[i] = carry *= x[i];
    return exclusive_ ? carry * x[written] : carry;
  }

  void scan_rows(Worker& worker, std::int64_t first_row, std::int64_t end_row, T* out) const {
    for (std::int64_t row = first_row; row < end_row; ++row) {
      T carry = identity();
      for (std::int64_t position = row * length_, end = position + length_; position < end; position += block) {
        const std::int64_t count = std::min(block, end - position);
        carry = scan_run(worker.reader.read(position, count, worker.end), count, carry, out + position);
      }
    }
  }

  // One part of the strip of lines from `column` on. Moves their carries past it, which is all it does without `out`.
  void scan_part(Worker& worker, std::int64_t outer, std::int64_t part, std::int64_t column, T* carries, T* out) const {
    const std::int64_t steps = std::min(part_, length_ - part * part_);
    std::int64_t position = (outer * length_ + part * part_) * inner_ + column;
    const auto destination = [&] { return out != nullptr ? out + position : worker.discarded; };
    if (inner_ == 1) {
      *carries = scan_run(worker.reader.read(position, steps, position + steps), steps, *carries, destination());
      return;
    }
    const std::int64_t count = std::min(strip_, inner_ - column);
    std::fill_n(worker.sums, count, 0);
    for (std::int64_t step = 0; step < steps; ++step, position += inner_) {
      const T* const x = worker.reader.read(position, count, strips_ == 1 ? worker.end : position + count);
      kernels_.step(x, count, carries, adds_ ? worker.sums : nullptr, exclusive_, destination());
    }
    for (std::int64_t i = 0; adds_ && i < count; ++i) carries[i] += worker.sums[i];
  }

  void run_in_parts(Addresses addresses, T* out) const {
    const std::int64_t count = outer_ * parts_ * inner_;
    const std::shared_ptr<void> memory = allocate_host(count * sizeof(T));
    T* const carries = static_cast<T*>(memory.get());
    std::fill_n(carries, count, 0);
    const auto scan_parts = [&](T* destination) {
      threads_.run(outer_ * parts_ * strips_, grain(part_), [&](std::int64_t begin, std::int64_t end) {
        Worker worker = make_worker(addresses, outer_ * length_ * inner_);
        for (std::int64_t task = begin; task < end; ++task) {
          const std::int64_t part = task / strips_;
          const std::int64_t column = task % strips_ * strip_;
          scan_part(worker, part / parts_, part % parts_, column, carries + part * inner_ + column, destination);
        }
      });
    };
    scan_parts(nullptr);
    for (std::int64_t line = 0; line < outer_ * inner_; ++line) {
      T* carry = carries + line / inner_ * parts_ * inner_ + line % inner_;
      T before = 0;
      for (std::int64_t part = 0; part < parts_; ++part, carry += inner_) before += std::exchange(*carry, before);
    }
    scan_parts(out);
  }

  Program program_;
  ThreadPool& threads_;
  const ScanKernels& kernels_;
  int output_;
  std::int64_t outer_;
  std::int64_t length_;
  std::int64_t inner_;
  bool adds_;
  bool exclusive_;
  std::int64_t part_;
  std::int64_t parts_;
  std::int64_t strip_ = 0;  // Lines that are scanned side by side.
  std::int64_t strips_ = 0;
  bool in_parts_ = false;
};

}  // namespace

std::unique_ptr<Kernel> compile(const Scan& scan, const Machine& machine) {
  return with_lane(scan.elements.tape.dtype(), [&]<class T>(T*) -> std::unique_ptr<Kernel> {
    return std::make_unique<ScanKernel<Wrapping<T>>>(scan, machine);
  });
}

}  // namespace opkiln::cpu
