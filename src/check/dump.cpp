#include "check/dump.hpp"

#include <cctype>

#include "check/json_output.hpp"
#include "core/error.hpp"
#include "io/file.hpp"
#include "opkiln/io.hpp"

namespace opkiln::check {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_name_length = 120;

Json dump_tensor(const fs::path& file, const std::string& name, const Tensor& tensor) {
  save_tensor(file, tensor);
  Json entry = {{"name", name}, {"file", file.filename().string()}};
  entry.update(json_of(tensor.type()));
  return entry;
}

}  // namespace

std::string FolderNames::claim(std::string_view name) {
  std::string plain(name.empty() ? "_" : name.substr(0, max_name_length));
  std::string key;
  for (char& letter : plain) {
    const auto code = static_cast<unsigned char>(letter);
    const bool inner = &letter != &plain.front() && &letter != &plain.back();
    if (!(code < 128 && std::isalnum(code) != 0) && !(inner && (letter == '.' || letter == '-'))) letter = '_';
    key += static_cast<char>(std::tolower(letter));
  }
  // No plain name has a tilde, so the numbered ones are free.
  const int use = ++uses_[key];
  return use == 1 ? plain : fmt::format("{}~{}", plain, use);
}

fs::path output_file(const fs::path& folder, const Case::Output& output) {
  return folder / fmt::format("output_{}.npy", output.position);
}

void dump_case(const fs::path& folder, const std::string& source, const std::string& name, const Case& test) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail(Error::Kind::file, "{}: cannot be made: {}", folder.string(), error.message());

  Json attrs = Json::object();
  for (const auto& [key, value] : test.op.attributes) attrs[key] = json_of(value);
  Json inputs = Json::array();
  for (const auto& [input_name, tensor] : test.inputs) {
    const fs::path file = folder / fmt::format("input_{}.npy", inputs.size());
    inputs.push_back(tensor ? dump_tensor(file, input_name, tensor) : Json());
  }
  Json outputs = Json::array();
  for (const Case::Output& output : test.outputs) {
    Json& entry = outputs[output.position] = dump_tensor(output_file(folder, output), output.name, output.expected);
    entry["tolerance"] = output.tolerance.absolute;
    entry["relTolerance"] = output.tolerance.relative;
    entry["allowNaN"] = output.tolerance.allow_nan;
  }
  const Json description = {
      {"source", source},   {"name", name},
      {"op", test.op.name}, {"opset", test.op.opset != 0 ? test.op.opset : newest_opset()},
      {"attrs", attrs},     {"inputs", inputs},
      {"outputs", outputs},
  };
  const fs::path file = folder / "case.json";
  in_context(file.string(),
             [&] { io::replace_file(file, [&](std::ostream& stream) { stream << text_of(description); }); });
}

}  // namespace opkiln::check
