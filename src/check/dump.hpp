// Cases as folders of .npy files, for the authors of other kernels:
// <suite>/<case>/{case.json,input_N.npy,output_N.npy}.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "check/case.hpp"

namespace opkiln::check {

// Turns any names into plain file names that differ from each other, even where the file system ignores case.
class FolderNames {
 public:
  std::string claim(std::string_view name);

 private:
  std::map<std::string, int> uses_;
};

std::filesystem::path output_file(const std::filesystem::path& folder, const Case::Output& output);

// Every output must have its expected value. `source` and `name` are recorded in case.json.
void dump_case(const std::filesystem::path& folder, const std::string& source, const std::string& name,
               const Case& test);

}  // namespace opkiln::check
