#include "commands.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace opkiln::cli {

ExitCode for_each_work(const std::vector<Work>& items, const std::function<void(const Work&)>& body) {
  ExitCode code = success;
  for (const Work& work : items) {
    try {
      body(work);
    } catch (const Error& error) {
      const std::string message = error.what();
      const bool named = message.find(work.name) != std::string::npos;
      fmt::print(stderr, "error: {}\n", check::printable(named ? message : work.name + ": " + message));
      code = std::max(code, exit_code_of(error));
    }
  }
  return code;
}

}  // namespace opkiln::cli
