// For tests that read and write files.
#pragma once

#include <filesystem>
#include <fstream>
#include <random>
#include <string>

#include "opkiln/error.hpp"

namespace opkiln {

// A new folder that is removed, with its contents, at the end of the scope.
class ScratchFolder {
 public:
  ScratchFolder() { std::filesystem::create_directory(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  const std::filesystem::path& path() const { return path_; }

  std::filesystem::path write(const std::filesystem::path& name, const std::string& bytes) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << bytes;
    return path_ / name;
  }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("opkiln-test-" + std::to_string(std::random_device()()));
};

// The message of the Error that reading or writing throws.
template <class Access>
std::string file_error(Access access) {
  try {
    access();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace opkiln
