#include "check/json_output.hpp"

#include <cmath>

#include "core/number.hpp"

namespace opkiln::check {
namespace {

struct Encoder {
  Json operator()(double value) const {
    if (std::isfinite(value)) return value;
    return std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
  }

  Json operator()(const std::vector<double>& values) const {
    Json list = Json::array();
    for (const double value : values) list.push_back((*this)(value));
    return list;
  }

  Json operator()(const Tensor& tensor) const {
    const Tensor host = tensor.to_host();
    Json result = json_of(host.type());
    Json& values = result["values"] = Json::array();
    for (std::int64_t i = 0; i < host.size(); ++i) {
      values.push_back(std::visit(*this, load_element(host.dtype(), host.data(), i)));
    }
    return result;
  }

  template <class T>
  Json operator()(const T& value) const {
    return value;
  }
};

}  // namespace

Json json_of(const TensorType& type) { return {{"dtype", name_of(type.dtype)}, {"shape", type.shape}}; }

Json json_of(const Attribute& attribute) { return std::visit(Encoder(), attribute); }

std::string text_of(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

}  // namespace opkiln::check
