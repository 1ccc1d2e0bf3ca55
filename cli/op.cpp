#include <set>

#include "check/json_output.hpp"
#include "commands.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"
#include "io/tensor_file.hpp"
#include "opkiln/io.hpp"

namespace opkiln::cli {

ExitCode op_command(const CommonOptions& common, const OpOptions& options) {
  Operator op = operator_from(options.name, options.op);
  op.outputs = static_cast<int>(options.outputs.size());
  std::set<std::filesystem::path> destinations;
  for (const std::string& file : options.outputs) {
    if (file == left_out) continue;
    io::require_tensor_path(file);
    require(destinations.insert(std::filesystem::absolute(file).lexically_normal()).second,
            "{}: is named for two outputs", file);
  }
  require(!destinations.empty(), "every output is left out: name a file with -o");

  std::vector<Tensor> inputs;
  inputs.reserve(options.inputs.size());
  for (const std::string& file : options.inputs) inputs.push_back(file == left_out ? Tensor() : load_tensor(file));
  const std::vector<Tensor> outputs = open_device(common).run(op, inputs);
  require(outputs.size() >= options.outputs.size(), "{} gives {} outputs, but there are {} of -o", op.name,
          outputs.size(), options.outputs.size());

  check::Json written = check::Json::array();
  for (std::size_t i = 0; i < options.outputs.size(); ++i) {
    const std::string& file = options.outputs[i];
    if (file == left_out) continue;
    save_tensor(file, outputs[i]);
    written.emplace_back(check::json_of(outputs[i].type()))["file"] = file;
    if (!common.json) fmt::print("{}: {}\n", file, to_string(outputs[i].type()));
  }
  if (common.json) fmt::print("{}", check::text_of(written));
  return success;
}

}  // namespace opkiln::cli
