#include "check/report.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "check/json_output.hpp"
#include "core/error.hpp"

namespace opkiln::check {
namespace {

constexpr std::array status_names = {"passed", "failed", "unsupported"};

const char* name_of(Status status) { return status_names[static_cast<std::size_t>(status)]; }

}  // namespace

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](unsigned char code) { return code < ' ' || code == 0x7F; }, '?');
  return result;
}

Report::Report(std::vector<Target> targets, bool json)
    : targets_(std::move(targets)), json_(json), counts_(targets_.size()) {}

void Report::progress(std::string_view text) const {
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0) return;
  // A line that wraps could not be erased.
  const std::size_t width = window.ws_col > 0 ? window.ws_col - 1 : 79;
  fmt::print(stderr, "\r\x1b[K{}", printable(text.substr(0, width)));
}

void Report::warning(const std::string& message) {
  progress("");
  fmt::print(stderr, "warning: {}\n", printable(message));
  warnings_.push_back(message);
}

void Report::error(const std::string& message) {
  progress("");
  fmt::print(stderr, "error: {}\n", printable(message));
  errors_.push_back(message);
}

void Report::result(const std::string& source, const std::string& name, std::vector<Verdict> verdicts) {
  for (std::size_t i = 0; i < verdicts.size(); ++i) ++counts_[i][static_cast<std::size_t>(verdicts[i].status)];
  results_.push_back({source, name, std::move(verdicts)});
  if (!json_) print(results_.back());
}

void Report::print(const Result& result) const {
  const std::vector<Verdict>& verdicts = result.verdicts;
  for (auto verdict = verdicts.begin(); verdict != verdicts.end(); ++verdict) {
    if (verdict->status == Status::passed || std::find(verdicts.begin(), verdict, *verdict) != verdict) continue;
    std::vector<std::string_view> sharers;
    for (std::size_t i = 0; i < verdicts.size(); ++i) {
      if (verdicts[i] == *verdict) sharers.push_back(targets_[i].name);
    }
    progress("");
    fmt::print("{} {}: case {:?} on {}: {}\n", verdict->status == Status::failed ? "FAILED" : "UNSUPPORTED",
               printable(result.source), result.name, fmt::join(sharers, " and "), printable(verdict->message));
    std::fflush(stdout);
  }
}

std::size_t Report::count(Status status) const {
  std::size_t total = status == Status::failed ? errors_.size() : 0;
  for (const Counts& counts : counts_) total += counts[static_cast<std::size_t>(status)];
  return total;
}

std::string Report::json_text() const {
  Json report;
  for (const Status status : {Status::passed, Status::failed, Status::unsupported}) {
    report[name_of(status)] = count(status);
  }
  for (const Target& target : targets_) report["devices"][target.name] = target.description;
  report["errors"] = errors_;
  report["warnings"] = warnings_;
  Json& results = report["results"] = Json::array();
  for (const auto& [source, name, verdicts] : results_) {
    for (std::size_t i = 0; i < verdicts.size(); ++i) {
      results.push_back({{"file", source},
                         {"case", name},
                         {"device", targets_[i].name},
                         {"status", name_of(verdicts[i].status)},
                         {"message", verdicts[i].message}});
    }
  }
  return text_of(report);
}

void Report::finish() const {
  progress("");
  if (json_) return fmt::print("{}", json_text());
  for (std::size_t i = 0; i < targets_.size() && has_results(); ++i) {
    const auto [passed, failed, unsupported] = counts_[i];
    fmt::print("{} ({}): {} of {} cases pass\n", targets_[i].name, printable(targets_[i].description), passed,
               passed + failed + unsupported);
  }
  fmt::print("{} passed, {} failed, {} unsupported\n", count(Status::passed), count(Status::failed),
             count(Status::unsupported));
}

}  // namespace opkiln::check
