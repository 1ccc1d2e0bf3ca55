// Deciding whether a case passes.
#pragma once

#include <exception>
#include <filesystem>
#include <string>

#include "check/case.hpp"
#include "opkiln/device.hpp"

namespace opkiln::check {

enum class Status { passed, failed, unsupported };

struct Verdict {
  Status status = Status::passed;
  std::string message;

  bool operator==(const Verdict&) const = default;
};

// Unsupported for an Error of that kind, and otherwise failed.
Verdict verdict_of(const std::exception& error);

// Gives each output that has no expected value the reference back end's. Throws Error if that cannot run the case, or
// gives another type or shape than the case declares.
void complete_expected(Case& test, const Device& reference);

// These take a completed case.
Verdict judge_device(const Case& test, const Device& device);
// `folder` holds someone else's outputs, named as dump_case names the expected ones.
Verdict judge_files(const Case& test, const std::filesystem::path& folder);

}  // namespace opkiln::check
