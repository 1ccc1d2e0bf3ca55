#include "io/file.hpp"

#include <cctype>
#include <cerrno>
#include <random>
#include <system_error>

#include "core/error.hpp"

namespace opkiln::io {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

std::string extension_of(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

std::ifstream open_file(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) fail(Error::Kind::file, "is a folder, not a file");
  std::ifstream stream(path, std::ios::binary);
  if (!stream) fail(Error::Kind::file, "cannot be read: {}", last_error());
  return stream;
}

void replace_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write) {
  std::random_device random;
  const std::filesystem::path temporary = path.parent_path() / fmt::format(".opkiln-{:08x}{:08x}", random(), random());
  std::error_code error;
  try {
    std::ofstream stream(temporary, std::ios::binary);
    if (stream) write(stream);
    if (stream) stream.close();
    if (!stream) fail(Error::Kind::file, "cannot be written: {}", last_error());
    std::filesystem::rename(temporary, path, error);
    if (error) fail(Error::Kind::file, "cannot be written: {}", error.message());
  } catch (...) {
    std::filesystem::remove(temporary, error);
    throw;
  }
}

}  // namespace opkiln::io
