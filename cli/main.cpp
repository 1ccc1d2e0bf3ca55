// The command line's grammar. This is the only file that includes CLI11, which is slow to compile.
#include <fmt/base.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <limits>

#include "commands.hpp"

namespace opkiln::cli {
namespace {

// Each use of the option takes one value, so that it cannot swallow a positional argument.
CLI::Option* add_repeated(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                          const std::string& value_name, const std::string& help) {
  return command.add_option(name, values, help)->allow_extra_args(false)->type_name(value_name);
}

CLI::Option* add_count(CLI::App& command, const std::string& name, int& value, const std::string& help) {
  const CLI::Validator positive = CLI::Range(1, std::numeric_limits<int>::max()).description("");
  return command.add_option(name, value, help)->check(positive)->type_name("N");
}

CLI::Option* add_text(CLI::App& command, const std::string& name, std::string& value, const std::string& value_name,
                      const std::string& help) {
  return command.add_option(name, value, help)->type_name(value_name);
}

void add_case_options(CLI::App& command, std::string& op, std::string& filter) {
  add_text(command, "--op", op, "NAME", "The operator, for a case file that names none");
  add_text(command, "--filter", filter, "TEXT", "Only the cases whose name has this text");
}

void add_operator_options(CLI::App& command, OperatorOptions& options) {
  add_repeated(command, "--attr", options.attributes, "NAME=VALUE",
               "An attribute: 1.5, a list such as 0,2, or a tensor file");
  add_count(command, "--opset", options.opset, "The ONNX opset (default: the newest)");
}

void add_work_options(CLI::App& command, WorkOptions& options) {
  add_text(command, "WORK", options.work, "", "An operator, a .json case file or a one-node .onnx model")->required();
  add_repeated(command, "--shape", options.shapes, "SHAPE",
               "One for each input: 32x256x56x56, scalar, or - to leave the input out");
  add_repeated(command, "--dtype", options.dtypes, "TYPE", "One for all inputs, or one for each (default: float32)");
  add_repeated(command, "--constant", options.constants, "INPUT", "An input, such as W, that is a weight to pack once");
  add_operator_options(command, options.op);
  add_case_options(command, options.default_op, options.filter);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "opkiln " OPKILN_VERSION);
    app_.require_subcommand(0, 1);
    app_.get_formatter()->enable_footer_formatting(false);
    app_.footer(R"(Examples:
  opkiln check cases
  opkiln op Shrink x.npy --attr lambd=1.5 -o y.npy
  opkiln bench Sigmoid --shape 4096x4096 --device webgpu
  opkiln explain Sigmoid --shape 32x256x56x56 --wgsl
  opkiln COMMAND --help)");
    add_check();
    add_op();
    add_bench();
    add_explain();
    add_ops();
    add_devices();
  }

  ExitCode run(int count, char** arguments) {
    try {
      app_.parse(count, arguments);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? success : bad_call;
    }
    if (app_.get_subcommands().empty()) {
      fmt::print(stderr, "{}", app_.help());
      return bad_call;
    }
    if (app_.get_subcommands().front()->count("--device") > 0) common_.kind = device_kind_named(device_);
    return action_();
  }

 private:
  CLI::App& add_command(const std::string& name, const std::string& help, const std::string& examples,
                        std::function<ExitCode()> action) {
    CLI::App& command = *app_.add_subcommand(name, help);
    command.footer("Examples:\n" + examples);
    command.callback([this, action = std::move(action)] { action_ = action; });
    command.add_flag("--json", common_.json, "Print one JSON value in place of text");
    DeviceOptions& device = common_.device;
    for (CLI::Option* option : {
             add_text(command, "--device", device_, "KIND", "cpu, webgpu or reference"),
             add_count(command, "--threads", device.threads, "CPU threads (default: as many as the process may use)"),
             add_text(command, "--simd", device.simd, "TARGET", "A SIMD target that `opkiln devices` lists"),
             add_text(command, "--adapter", device.adapter, "NAME", "A WebGPU adapter's number, or part of its name"),
             command.add_flag("--baseline", device.baseline, "Keep to WebGPU's default limits and features"),
         }) {
      option->group("DEVICE OPTIONS");
    }
    return command;
  }

  void add_check() {
    CLI::App& command = add_command("check", "Run test cases on the CPU and, if there is an adapter, on WebGPU",
                                    R"(  opkiln check cases
  opkiln check test.json --op Sigmoid --device webgpu --baseline
  opkiln check cases --dump expected
  opkiln check cases --actual mine

Exits with 0 if every case passes, 2 for a bad call or an unreadable file, and otherwise 1.)",
                                    [this] {
                                      check_.request.paths.assign(paths_.begin(), paths_.end());
                                      check_.request.dump = dump_;
                                      check_.request.actual = actual_;
                                      return check_command(common_, check_);
                                    });
    command.add_option("PATH", paths_, "Case files, ONNX backend-test folders, or folders of either")
        ->type_name("")
        ->required();
    add_case_options(command, check_.request.op, check_.request.filter);
    command.add_flag("--allow-unsupported", check_.allow_unsupported, "Exit with 0 even if some cases are unsupported");
    // An unset shell variable must not turn "judge these files" into "judge opkiln".
    const auto named = [](const std::string& folder) { return folder.empty() ? "needs a folder's name" : ""; };
    add_text(command, "--dump", dump_, "DIR", "Write each case's inputs and expected outputs as .npy")->check(named);
    add_text(command, "--actual", actual_, "DIR", "Judge these outputs, laid out as by --dump, in place of opkiln's")
        ->check(named)
        ->excludes("--device");
  }

  void add_op() {
    CLI::App& command = add_command("op", "Run one operator on .npy or .pb files",
                                    R"(  opkiln op Shrink x.npy --attr lambd=1.5 -o y.npy
  opkiln op BatchNormalization x.npy scale.npy b.npy mean.npy var.npy -o y.npy --device webgpu
  opkiln op Constant --attr value_ints=1,2,3 -o y.pb)",
                                    [this] { return op_command(common_, op_); });
    add_text(command, "OPERATOR", op_.name, "", "A name that `opkiln ops` lists")->required();
    command.add_option("INPUT", op_.inputs, "The inputs in ONNX's order; - leaves one out")->type_name("");
    add_repeated(command, "-o,--output", op_.outputs, "FILE", "One for each output in ONNX's order; - discards one")
        ->required();
    add_operator_options(command, op_.op);
  }

  void add_bench() {
    CLI::App& command = add_command("bench", "Time some work, beside the rate at which the device moves memory",
                                    R"(  opkiln bench Sigmoid --shape 4096x4096 --dtype float16
  opkiln bench GlobalLpPool --shape 32x256x56x56 --attr p=1 --device webgpu --cold
  opkiln bench cases/regressions_first_operators.json --filter sigmoid --json)",
                                    [this] { return bench_command(common_, bench_); });
    add_work_options(command, bench_.work);
    command.add_flag("--from-host", bench_.from_host, "Include the upload and the download in each run");
    command.add_flag("--cold", bench_.cold, "Take turns on enough copies of the tensors that none stays in a cache");
    command.add_option("--seconds", bench_.seconds, "How long to time each item for (default: 0.3)")
        ->check(CLI::Range(0.001, 3600.0).description(""))
        ->type_name("S");
  }

  void add_explain() {
    CLI::App& command = add_command("explain", "Show the kernels, fusions and memory that some work compiles to",
                                    R"(  opkiln explain GlobalLpPool --shape 32x256x56x56 --dtype float16 --attr p=1
  opkiln explain cases/regressions_first_operators.json --filter training --device webgpu
  opkiln explain model.onnx --wgsl)",
                                    [this] { return explain_command(common_, explain_); });
    add_work_options(command, explain_.work);
    command.add_flag("--wgsl", explain_.wgsl, "Also show the shaders; implies --device webgpu");
  }

  void add_ops() {
    CLI::App& command =
        add_command("ops", "List the operators, or describe one", "  opkiln ops\n  opkiln ops GlobalLpPool --opset 1",
                    [this] { return ops_command(common_, ops_); });
    CLI::Option* name = add_text(command, "OPERATOR", ops_.name, "", "Show its inputs, outputs and attributes");
    add_count(command, "--opset", ops_.opset, "The ONNX opset (default: the newest)")->needs(name);
  }

  void add_devices() {
    add_command("devices", "List the CPU's SIMD targets and the WebGPU adapters",
                "  opkiln devices\n  opkiln devices --device webgpu --json",
                [this] { return devices_command(common_); });
  }

  CLI::App app_{"ONNX operator kernels for any GPU and any CPU", "opkiln"};
  std::function<ExitCode()> action_;
  CommonOptions common_;
  CheckOptions check_;
  OpOptions op_;
  BenchOptions bench_;
  ExplainOptions explain_;
  OpsOptions ops_;
  // Read as text, and converted once parsing is done.
  std::string device_;
  std::vector<std::string> paths_;
  std::string dump_;
  std::string actual_;
};

}  // namespace
}  // namespace opkiln::cli

int main(int count, char** arguments) {
  using namespace opkiln;
  try {
    const cli::ExitCode code = cli::CommandLine().run(count, arguments);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw Error(Error::Kind::file, "standard output cannot be written");
    }
    return code;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", check::printable(check::verdict_of(error).message));
    const auto* ours = dynamic_cast<const Error*>(&error);
    return ours != nullptr ? cli::exit_code_of(*ours) : cli::failure;
  }
}
