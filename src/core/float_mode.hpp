#pragma once

#include <cstdint>

namespace opkiln {

// While it lives, this thread rounds to nearest, keeps subnormals and traps on nothing, whatever the application has
// set. Games and audio code often turn flush-to-zero on.
class StandardFloatMode {
 public:
  StandardFloatMode() : saved_(get()) {
    if (differs()) set(standard);
  }
  ~StandardFloatMode() {
    if (differs()) set(saved_);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t standard = 0x1F80;
  static constexpr std::uint64_t status_flags = 0x3F;
  static std::uint64_t get() { return __builtin_ia32_stmxcsr(); }
  static void set(std::uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t standard = 0;
  static constexpr std::uint64_t status_flags = 0;
  static std::uint64_t get() {
    std::uint64_t mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(std::uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr std::uint64_t standard = 0;
  static constexpr std::uint64_t status_flags = 0;
  static std::uint64_t get() { return standard; }
  static void set(std::uint64_t /*mode*/) {}
#endif

  bool differs() const { return (saved_ & ~status_flags) != standard; }

  std::uint64_t saved_;
};

}  // namespace opkiln
