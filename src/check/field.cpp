#include "check/field.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <deque>
#include <limits>
#include <nlohmann/json.hpp>

#include "core/error.hpp"

namespace opkiln::check {
namespace {

using nlohmann::json;

constexpr std::size_t max_depth = 64;
constexpr int max_references = 16;

// Builds a document from the parser's events. Unlike nlohmann's own builder it limits the depth, keeps the sign of -0,
// and gives a repeated key a binary value, which no JSON text can hold, so that reading it is an error.
class Builder {
 public:
  explicit Builder(json& root) : slot_(&root) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  // Only a number with a minus sign comes here.
  bool number_integer(std::int64_t value) { return add(value == 0 ? json(-0.0) : json(value)); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string&) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  bool binary(json::binary_t&) { return false; }
  bool start_object(std::size_t) { return open(json::object()); }
  bool start_array(std::size_t) { return open(json::array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& name) {
    const auto [member, is_new] = open_.back()->get_ref<json::object_t&>().try_emplace(name);
    if (!is_new) member->second = json::binary({});
    slot_ = is_new ? &member->second : &repeats_.emplace_back();
    return true;
  }

  bool parse_error(std::size_t, const std::string& token, const json::exception& error) {
    std::string message = error.what();
    // The parser quotes the input up to the bad byte, which may be part of a character.
    std::ranges::replace_if(message, [](unsigned char byte) { return byte >= 0x80; }, '?');
    const bool bare_word =
        message.find("invalid") != std::string::npos && (token.ends_with('N') || token.ends_with('I'));
    invalid("is not valid JSON: {}{}", message.substr(message.find(' ') + 1, 240),
            bare_word ? R"(; write "NaN", "Infinity" and "-Infinity" in quotes)" : "");
  }

 private:
  json& next() { return !open_.empty() && open_.back()->is_array() ? open_.back()->emplace_back() : *slot_; }

  bool add(json value) {
    next() = std::move(value);
    return true;
  }

  bool open(json container) {
    require(open_.size() < max_depth, "is nested past the limit of {} levels", max_depth);
    open_.push_back(&(next() = std::move(container)));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  json* slot_;
  std::vector<json*> open_;
  std::deque<json> repeats_;
};

template <class T>
std::optional<Number> parse_as(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional<Number>(value) : std::nullopt;
}

std::optional<Number> number_in(const json& value) {
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number_float()) return value.get<double>();
  if (value.is_boolean()) return std::uint64_t{value.get<bool>()};
  return value.is_string() ? parse_number(value.get_ref<const std::string&>()) : std::nullopt;
}

std::string describe(const json& value) {
  if (value.is_structured()) return value.is_object() ? "an object" : "a list";
  return value.dump(-1, ' ', true).substr(0, 60);
}

// The name in "#/fixtureArrays/name", with JSON Pointer's escapes undone.
std::optional<std::string> fixture_name(const std::string& reference) {
  if (!reference.starts_with('#')) return std::nullopt;
  try {
    const json::json_pointer pointer(reference.substr(1));
    return pointer.parent_pointer().to_string() == "/fixtureArrays" ? std::optional(pointer.back()) : std::nullopt;
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

template <class T>
std::vector<T> read_each(const Field& list, T (Field::*read)() const) {
  std::vector<T> values(list.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = (list.element(i).*read)();
  return values;
}

}  // namespace

std::optional<Number> parse_number(std::string_view text) {
  const auto integer = text.starts_with('-') ? parse_as<std::int64_t>(text) : parse_as<std::uint64_t>(text);
  return integer && text != "-0" ? integer : parse_as<double>(text);
}

Field::Field(std::shared_ptr<const json> document, const json& value, std::string path)
    : document_(std::move(document)), value_(&value), path_(std::move(path)) {
  if (value.is_binary()) refuse("is given more than once");
}

Field Field::parse(std::istream& stream) {
  const auto document = std::make_shared<json>();
  Builder builder(*document);
  json::sax_parse(stream, &builder);
  return {document, *document, ""};
}

void Field::refuse(std::string_view problem, Error::Kind kind) const {
  fail(kind, "{}{}{}", path_, path_.empty() ? "" : ": ", problem);
}

void Field::expect(bool holds, std::string_view what) const {
  if (!holds) refuse(fmt::format("must be {}, but is {}", what, describe(*value_)));
}

Field Field::member(const json& value, std::string_view key) const {
  return {document_, value, fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key)};
}

bool Field::is_object() const { return value_->is_object(); }

std::optional<Field> Field::find(std::string_view key) const {
  expect(is_object(), "an object");
  const auto found = value_->find(key);
  return found == value_->end() || found->is_null() ? std::nullopt : std::optional(member(*found, key));
}

Field Field::at(std::string_view key) const {
  std::optional<Field> found = find(key);
  if (!found) member(*value_, key).refuse(value_->contains(key) ? "cannot be null" : "is missing");
  return *std::move(found);
}

std::vector<std::string> Field::keys() const {
  expect(is_object(), "an object");
  std::vector<std::string> names;
  for (const auto& entry : value_->get_ref<const json::object_t&>()) names.push_back(entry.first);
  return names;
}

void Field::warn_of_other_keys(std::initializer_list<std::string_view> known, Warnings& warnings) const {
  for (const std::string& key : keys()) {
    if (std::ranges::count(known, key) > 0 || key == "provenance" || key == "tunables" || key == "requires") continue;
    warnings.push_back(fmt::format("{}{}unknown key {:?} is ignored", path_, path_.empty() ? "" : ": ", key));
  }
}

Field Field::list() const {
  Field target = *this;
  for (int followed = 0; target.is_object() && target.find("$ref"); ++followed) {
    if (followed == max_references) {
      refuse(fmt::format("$ref is cyclic, or a chain past the limit of {}", max_references));
    }
    const std::string reference = target.at("$ref").text();
    const std::optional<std::string> name = fixture_name(reference);
    if (!name) refuse(fmt::format(R"($ref must be like "#/fixtureArrays/name", but is {:?})", reference));
    const std::optional<Field> fixtures = Field(document_, *document_, "").find("fixtureArrays");
    const std::optional<Field> fixture = fixtures ? fixtures->find(*name) : std::nullopt;
    if (!fixture) refuse(fmt::format("$ref {:?} leads nowhere", reference));
    target = *fixture;
  }
  target.expect(target.value_->is_array(), "a list");
  return target;
}

std::size_t Field::size() const {
  expect(value_->is_array(), "a list");
  return value_->size();
}

Field Field::element(std::size_t index) const {
  return {document_, value_->at(index), fmt::format("{}[{}]", path_, index)};
}

std::string Field::text() const {
  expect(value_->is_string(), "a string");
  return value_->get<std::string>();
}

Number Field::number() const {
  const std::optional<Number> value = number_in(*value_);
  expect(value.has_value(), "a number");
  return *value;
}

std::int64_t Field::integer() const {
  const std::optional<Number> value = number_in(*value_);
  expect(value.has_value(), "an integer");
  if (const auto* real = std::get_if<double>(&*value)) {
    expect(std::trunc(*real) == *real && std::abs(*real) < 0x1p53, "an integer");
  } else if (const auto* natural = std::get_if<std::uint64_t>(&*value)) {
    expect(*natural <= std::numeric_limits<std::int64_t>::max(), "an integer below 2^63");
  }
  return std::get<std::int64_t>(convert(*value, DType::int64));
}

bool Field::flag() const {
  const double value = to_double(number_in(*value_).value_or(-1.0));
  expect(value == 0 || value == 1, "true or false");
  return value == 1;
}

bool Field::is_false() const { return *value_ == false || *value_ == 0; }

std::vector<Number> Field::numbers() const {
  const Field source = list();
  std::vector<Number> values;
  values.reserve(source.size());
  for (const json& item : *source.value_) {
    const std::optional<Number> value = number_in(item);
    // Lists are long, so an element gets a Field, with its path, only to raise the error.
    values.push_back(value ? *value : source.element(values.size()).number());
  }
  return values;
}

std::vector<std::int64_t> Field::integers() const { return read_each(list(), &Field::integer); }
std::vector<double> Field::reals() const { return read_each(list(), &Field::real); }
std::vector<std::string> Field::texts() const { return read_each(list(), &Field::text); }

}  // namespace opkiln::check
