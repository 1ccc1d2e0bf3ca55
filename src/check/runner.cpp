#include "check/runner.hpp"

#include <algorithm>

#include "check/backend_test.hpp"
#include "check/case_file.hpp"
#include "check/dump.hpp"
#include "core/error.hpp"
#include "io/file.hpp"

namespace opkiln::check {
namespace {

namespace fs = std::filesystem;

struct Source {
  enum class Kind {
    named_file,  // Must be a case file.
    found_file,  // May be other JSON that shares a folder with case files.
    backend_test,
  };

  fs::path path;
  Kind kind;
};

// In the order of their names. Passes over hidden entries, and links to folders, which could form a cycle.
void find_sources(const fs::path& folder, std::vector<Source>& sources, Report& report) {
  if (is_backend_test(folder)) return sources.push_back({folder, Source::Kind::backend_test});
  std::error_code error;
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder, error), {});
  if (error) report.error(fmt::format("{}: cannot be read: {}", folder.string(), error.message()));
  std::ranges::sort(entries);
  for (const fs::directory_entry& entry : entries) {
    if (entry.path().filename().string().starts_with('.')) continue;
    if (!entry.is_directory(error)) {
      if (io::extension_of(entry) == ".json") sources.push_back({entry, Source::Kind::found_file});
    } else if (!entry.is_symlink(error) || is_backend_test(entry)) {
      find_sources(entry, sources, report);
    } else {
      report.warning(fmt::format("{}: a link to a folder is followed only when it is named", entry.path().string()));
    }
  }
}

std::vector<Report::Target> targets_of(const Request& request, const std::vector<Device>& devices) {
  if (!request.actual.empty()) return {{"actual", request.actual.string()}};
  std::vector<Report::Target> targets;
  targets.reserve(devices.size());
  for (const Device& device : devices)
    targets.push_back({std::string(name_of(device.info().kind)), device.info().name});
  return targets;
}

class Runner {
 public:
  Runner(const Request& request, const std::vector<Device>& devices, Report& report)
      : request_(request), devices_(devices), report_(report) {}

  void run(const Source& source, std::string_view place) {
    const Suite suite = read(source);
    if (suite.cases.empty()) return;
    const fs::path suite_folder = suite_folders_.claim(suite.name);
    FolderNames case_folders;
    for (std::size_t i = 0; i < suite.cases.size(); ++i) {
      const Suite::Entry& entry = suite.cases[i];
      // Claimed before filtering, so that a case's folder does not depend on the filter.
      const fs::path folder = suite_folder / case_folders.claim(entry.name);
      if (entry.name.find(request_.filter) == std::string::npos) continue;
      report_.progress(fmt::format("{}, case {}/{}: {}", place, i + 1, suite.cases.size(), entry.name));
      report_.result(source.path.string(), entry.name, judge(source.path.string(), entry, folder));
    }
  }

 private:
  void pass_on(const Warnings& warnings, std::string_view context) {
    for (const std::string& warning : warnings) report_.warning(fmt::format("{}: {}", context, warning));
  }

  Suite read(const Source& source) {
    if (source.kind == Source::Kind::backend_test) return read_backend_test(source.path);
    const std::string file = source.path.string();
    Warnings warnings;
    std::optional<Suite> suite;
    try {
      suite = read_case_file(source.path, request_.op, warnings);
      require(suite || source.kind == Source::Kind::found_file, R"({}: is not a case file: it has no "cases")", file);
      if (!suite || suite->cases.empty()) warnings.emplace_back(R"(is passed over: it has no "cases")");
    } catch (const Error& error) {
      report_.error(error.what());
    }
    pass_on(warnings, file);
    return std::move(suite).value_or(Suite());
  }

  std::vector<Verdict> judge(const std::string& source, const Suite::Entry& entry, const fs::path& folder) {
    Warnings warnings;
    Case test;
    std::vector<Verdict> verdicts;
    try {
      test = entry.load(warnings);
      complete_expected(test, reference_);
    } catch (const std::exception& error) {
      verdicts.assign(report_.target_count(), verdict_of(error));
    }
    pass_on(warnings, fmt::format("{}: case {:?}", source, entry.name));
    if (!verdicts.empty()) return verdicts;

    if (!request_.dump.empty()) dump_case(request_.dump / folder, source, entry.name, test);
    if (!request_.actual.empty()) return {judge_files(test, request_.actual / folder)};
    for (const Device& device : devices_) verdicts.push_back(judge_device(test, device));
    return verdicts;
  }

  const Request& request_;
  const std::vector<Device>& devices_;
  Report& report_;
  const Device reference_{DeviceOptions{.kind = DeviceKind::reference}};
  FolderNames suite_folders_;
};

}  // namespace

Report run_cases(const Request& request, const std::vector<Device>& devices, bool json) {
  Report report(targets_of(request, devices), json);
  std::vector<Source> sources;
  for (const fs::path& path : request.paths) {
    std::error_code ignored;
    if (fs::is_directory(path, ignored)) {
      const std::size_t before = sources.size();
      find_sources(path, sources, report);
      if (sources.size() == before)
        report.error(fmt::format("{}: has no case file and no backend test", path.string()));
    } else {
      sources.push_back({path, Source::Kind::named_file});
    }
  }
  Runner runner(request, devices, report);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    runner.run(sources[i], fmt::format("file {}/{}", i + 1, sources.size()));
  }
  if (!report.has_results() && !report.has_errors()) {
    report.error(request.filter.empty() ? "no cases were found"
                                        : fmt::format("no case has {:?} in its name", request.filter));
  }
  report.finish();
  return report;
}

}  // namespace opkiln::check
