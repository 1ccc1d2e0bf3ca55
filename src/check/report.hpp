// What `opkiln check` prints. Results go to stdout; warnings, unreadable files and progress go to stderr.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "check/judge.hpp"

namespace opkiln::check {

// The text with its control characters, which a file could use to forge or hide lines, replaced by "?".
std::string printable(std::string_view text);

class Report {
 public:
  // What is judged: a device, or someone else's files.
  struct Target {
    std::string name;
    std::string description;
  };

  // As text, a result is printed at once unless it passed. As JSON, everything is printed by finish().
  Report(std::vector<Target> targets, bool json);

  // Replaces the last progress line, if stderr is a terminal.
  void progress(std::string_view text) const;
  void warning(const std::string& message);
  // A fault outside any case, such as an unreadable file. It counts as one failure.
  void error(const std::string& message);
  // A verdict for each target.
  void result(const std::string& source, const std::string& name, std::vector<Verdict> verdicts);
  void finish() const;

  std::size_t target_count() const { return targets_.size(); }
  bool has_results() const { return !results_.empty(); }
  bool has_errors() const { return !errors_.empty(); }
  std::size_t count(Status status) const;

 private:
  struct Result {
    std::string source;
    std::string name;
    std::vector<Verdict> verdicts;
  };
  using Counts = std::array<std::size_t, 3>;  // By Status.

  void print(const Result& result) const;
  std::string json_text() const;

  std::vector<Target> targets_;
  bool json_;
  std::vector<Counts> counts_;  // For each target.
  std::vector<Result> results_;
  std::vector<std::string> warnings_;
  std::vector<std::string> errors_;
};

}  // namespace opkiln::check
