// Opening and replacing files. Errors are of Kind::file, and leave it to the caller to name the path.
#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>

namespace opkiln::io {

// In lower case, with the dot.
std::string extension_of(const std::filesystem::path& path);

std::ifstream open_file(const std::filesystem::path& path);

// Has `write` fill a temporary file beside `path`, then renames it, so that no reader sees part of a file.
void replace_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);

}  // namespace opkiln::io
