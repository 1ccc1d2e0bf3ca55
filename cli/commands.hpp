// The commands, each in its own file. They return the exit code, or throw Error.
#pragma once

#include <string>
#include <vector>

#include "check/runner.hpp"
#include "opkiln/error.hpp"
#include "options.hpp"
#include "work.hpp"

namespace opkiln::cli {

enum ExitCode { success = 0, failure = 1, bad_call = 2 };

inline ExitCode exit_code_of(const Error& error) {
  return error.kind() == Error::Kind::unsupported ? failure : bad_call;
}

// Runs `body` on each item. An Error is printed with the item's name, and the rest still run.
ExitCode for_each_work(const std::vector<Work>& items, const std::function<void(const Work&)>& body);

struct CheckOptions {
  check::Request request;
  bool allow_unsupported = false;
};
ExitCode check_command(const CommonOptions& common, const CheckOptions& options);

struct OpOptions {
  std::string name;
  OperatorOptions op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};
ExitCode op_command(const CommonOptions& common, const OpOptions& options);

struct ExplainOptions {
  WorkOptions work;
  bool wgsl = false;
};
ExitCode explain_command(const CommonOptions& common, const ExplainOptions& options);

struct BenchOptions {
  WorkOptions work;
  bool from_host = false;
  bool cold = false;
  double seconds = 0.3;
};
ExitCode bench_command(const CommonOptions& common, const BenchOptions& options);

struct OpsOptions {
  std::string name;  // Empty lists all.
  int opset = 0;
};
ExitCode ops_command(const CommonOptions& common, const OpsOptions& options);

ExitCode devices_command(const CommonOptions& common);

}  // namespace opkiln::cli
