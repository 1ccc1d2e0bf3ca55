// ONNX backend-test folders: a model.onnx, and folders test_data_set_N with input_N.pb and output_N.pb.
#pragma once

#include <filesystem>

#include "check/case.hpp"

namespace opkiln::check {

bool is_backend_test(const std::filesystem::path& folder);

// A case for each data set.
Suite read_backend_test(const std::filesystem::path& folder);

}  // namespace opkiln::check
