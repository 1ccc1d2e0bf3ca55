#include "check/backend_test.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "io/model_file.hpp"
#include "opkiln/io.hpp"

namespace opkiln::check {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> data_sets_in(const fs::path& folder) {
  std::vector<fs::path> sets;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().filename().string().starts_with("test_data_set_")) sets.push_back(entry.path());
  }
  std::ranges::sort(sets);
  return sets;
}

Case read_data_set(const fs::path& data_set) {
  const io::NodeModel model = io::load_node_model(data_set.parent_path() / "model.onnx");
  std::map<std::string, Tensor> values = model.initializers;
  for (std::size_t i = 0; i < model.graph_inputs.size(); ++i) {
    values[model.graph_inputs[i].name] = load_tensor(data_set / fmt::format("input_{}.pb", i));
  }
  Case test{model.op};
  for (const std::string& name : model.inputs) test.inputs.push_back({name, name.empty() ? Tensor() : values[name]});

  // The expected files of the Fourier transforms hold rounding noise where the answer is zero.
  const bool noisy = model.op.name == "DFT" || model.op.name == "STFT";
  const Tolerance tolerance{.absolute = noisy ? 1e-4 : 1e-7, .relative = 1e-3, .allow_nan = true};
  for (std::size_t i = 0; i < model.graph_outputs.size(); ++i) {
    const std::string& name = model.graph_outputs[i];
    const std::size_t position = std::ranges::find(model.outputs, name) - model.outputs.begin();
    const Tensor expected = load_tensor(data_set / fmt::format("output_{}.pb", i));
    test.outputs.push_back({name, position, expected.type(), expected, tolerance});
  }
  std::ranges::sort(test.outputs, {}, &Case::Output::position);
  return test;
}

}  // namespace

bool is_backend_test(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / "model.onnx", ignored) && !data_sets_in(folder).empty();
}

Suite read_backend_test(const fs::path& folder) {
  Suite suite{fs::absolute(folder / "").lexically_normal().parent_path().filename().string()};
  const std::vector<fs::path> sets = data_sets_in(folder);
  for (const fs::path& set : sets) {
    suite.cases.push_back({sets.size() == 1 ? suite.name : fmt::format("{}/{}", suite.name, set.filename().string()),
                           [set](Warnings&) { return read_data_set(set); }});
  }
  return suite;
}

}  // namespace opkiln::check
