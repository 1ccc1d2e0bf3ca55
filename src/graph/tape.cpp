#include "graph/tape.hpp"

#include "core/error.hpp"

namespace opkiln {

DType lane_of(DType dtype) {
  if (size_of(dtype) >= 4) return dtype;
  return is_float(dtype) ? DType::float32 : is_signed_integer(dtype) ? DType::int32 : DType::uint32;
}

std::string to_string(const Tape& tape) {
  std::vector<int> uses(tape.steps.size());
  for (const Step& step : tape.steps) {
    for (const int argument : step.arguments) ++uses[argument];
  }
  std::string shared;
  std::vector<std::string> texts;
  for (const Step& step : tape.steps) {
    std::vector<std::string_view> arguments;
    arguments.reserve(step.arguments.size());
    for (const int argument : step.arguments) arguments.emplace_back(texts[argument]);
    std::string text;
    if (step.kind == Step::Kind::load) {
      text = fmt::format("x{}{}", step.source, arguments.empty() ? "" : fmt::format("[{}]", arguments[0]));
    } else if (step.kind == Step::Kind::check) {
      text = fmt::format("checked({})", arguments[0]);
    } else if (step.kind == Step::Kind::scalar) {
      text = fmt::format("{:g}", to_double(tape.scalars[step.source]));
    } else {
      text = fmt::format("{}({})", step.name.empty() ? name_of(step.dtype) : step.name, fmt::join(arguments, ", "));
    }
    if (uses[texts.size()] > 1 && !arguments.empty()) {
      shared += fmt::format("t{} = {}; ", texts.size(), text);
      text = fmt::format("t{}", texts.size());
    }
    texts.push_back(std::move(text));
  }
  return shared + texts.back();
}

}  // namespace opkiln
