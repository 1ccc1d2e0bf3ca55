// Finding the cases under some paths, and judging each.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "check/report.hpp"
#include "opkiln/device.hpp"

namespace opkiln::check {

struct Request {
  std::vector<std::filesystem::path> paths;  // Case files, backend-test folders, and folders of either.
  std::string op;                            // For case files that name no operator.
  std::string filter;                        // Only cases whose name has this text.
  std::filesystem::path dump;                // Unless empty, where to write each case.
  std::filesystem::path actual;              // Unless empty, where the outputs to judge are.
};

// Judges each case on each device, or else the files under `actual`, and returns the finished report. Finding no case
// is one of its errors. Throws Error only if the dump cannot be written.
Report run_cases(const Request& request, const std::vector<Device>& devices, bool json);

}  // namespace opkiln::check
