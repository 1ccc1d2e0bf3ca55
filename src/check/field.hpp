// Reading JSON with errors that name the key.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "check/case.hpp"
#include "core/number.hpp"
#include "opkiln/error.hpp"

namespace opkiln::check {

// A decimal integer, held exactly, or a float, with "NaN" and "Infinity". Nothing unless that is the whole text.
std::optional<Number> parse_number(std::string_view text);

// A value in a JSON document, which it keeps alive, and the path to it: `inputs.x.shape[1]`. A method throws Error,
// with that path, if the value has another type or stands under a key that its object has twice.
class Field {
 public:
  static Field parse(std::istream& stream);

  // The same value, with paths that start from it.
  Field as_root() const { return {document_, *value_, ""}; }

  bool is_object() const;
  // A key whose value is null counts as absent.
  std::optional<Field> find(std::string_view key) const;
  Field at(std::string_view key) const;
  // Sorted.
  std::vector<std::string> keys() const;
  void warn_of_other_keys(std::initializer_list<std::string_view> known, Warnings& warnings) const;

  // The list that this is, or that its {"$ref": "#/fixtureArrays/name"} leads to.
  Field list() const;
  std::size_t size() const;
  Field element(std::size_t index) const;

  std::string text() const;
  // Also from a boolean, or from a string that parse_number takes.
  Number number() const;
  double real() const { return to_double(number()); }
  std::int64_t integer() const;
  bool flag() const;
  bool is_false() const;

  // The elements of list().
  std::vector<Number> numbers() const;
  std::vector<std::int64_t> integers() const;
  std::vector<double> reals() const;
  std::vector<std::string> texts() const;

  const std::string& path() const { return path_; }
  [[noreturn]] void refuse(std::string_view problem, Error::Kind kind = Error::Kind::invalid) const;

 private:
  Field(std::shared_ptr<const nlohmann::json> document, const nlohmann::json& value, std::string path);
  Field member(const nlohmann::json& value, std::string_view key) const;
  void expect(bool holds, std::string_view what) const;

  std::shared_ptr<const nlohmann::json> document_;
  const nlohmann::json* value_;
  std::string path_;
};

}  // namespace opkiln::check
