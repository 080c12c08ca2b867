#include "wire/json_fields.h"

#include <fmt/format.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cmath>

#include "algorithms/arithmetic.h"
#include "rules/bounds.h"
#include "support/access.h"
#include "support/text.h"
#include "wire/requests.h"

namespace sluice::wire {
namespace {

constexpr std::size_t kMaxNesting = 8;

}  // namespace

void refuse(const std::string& field, std::string_view complaint) {
  throw BadRequest(field, fmt::format("{} {}", field, complaint));
}

void refuse_unknown(std::string_view name, std::span<const std::string_view> known) {
  throw BadRequest(std::string(name), fmt::format("unknown field {}; {}", detail::in_quotes(name),
                                                  detail::suggestion(name, known)));
}

void refuse_syntax(const boost::system::error_code& error) {
  if (error == json::error::too_deep)
    refuse("body", fmt::format("is nested more than {} deep", kMaxNesting));
  refuse("body", "is not valid JSON in UTF-8: " + error.message());
}

std::string_view without_byte_order_mark(std::string_view body) {
  return body.substr(body.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

json::parse_options body_options() {
  json::parse_options options;
  options.max_depth = kMaxNesting;
  return options;
}

json::value parse_object(std::string_view body, json::storage_ptr memory) {
  boost::system::error_code error;
  json::value root =
      json::parse(without_byte_order_mark(body), error, std::move(memory), body_options());
  if (error) refuse_syntax(error);
  if (!root.is_object()) refuse("body", R"(must be a JSON object, like {"attributes": {}})");
  return root;
}

std::string_view text_at(const json::object& object, std::string_view name) {
  const json::value* const value = object.if_contains(name);
  return value != nullptr && value->is_string() ? std::string_view(value->get_string()) : "";
}

std::optional<std::int64_t> whole_number(const json::value& value) {
  if (!value.is_number()) return std::nullopt;
  const auto number = value.to_number<double>();
  if (number < 0 || number > static_cast<double>(detail::kMaxAmount) ||
      number != std::floor(number)) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(number);
}

std::int64_t read_amount(const json::value& value, const std::string& field) {
  if (const auto amount = whole_number(value)) return *amount;
  refuse(field, "must be a whole number from 0 to 10^15");
}

std::chrono::milliseconds read_milliseconds(const json::value& value, const std::string& field) {
  if (const auto count = whole_number(value)) return std::chrono::milliseconds(*count);
  refuse(field, "must be a whole number of milliseconds");
}

std::string read_text(const json::value& value, const std::string& field) {
  if (!value.is_string()) refuse(field, "must be a string");
  return {value.get_string().data(), value.get_string().size()};
}

bool read_flag(const json::value& value, const std::string& field) {
  if (!value.is_bool()) refuse(field, "must be true or false");
  return value.get_bool();
}

const json::object& read_object(const json::value& value, const char* field, std::size_t most) {
  if (!value.is_object()) refuse(field, "must be an object");
  if (value.get_object().size() > most)
    refuse(field, fmt::format("has more than {} entries", most));
  return value.get_object();
}

Attributes read_attributes(const json::value& value) {
  Attributes attributes;
  const json::object& entries = read_object(value, "attributes", detail::kMaxAttributes);
  detail::Access::data(attributes).reserve(entries.size());
  for (const auto& entry : entries) {
    const json::value& given = entry.value();
    if (given.is_string()) {
      attributes.set(entry.key(), given.get_string().subview());
    } else if (given.is_int64() || given.is_uint64() || given.is_bool()) {
      attributes.set(entry.key(), json::serialize(given));
    } else if (!given.is_null()) {
      refuse("attributes." + std::string(entry.key()), "must be a string, an integer or a boolean");
    }
  }
  return attributes;
}

}  // namespace sluice::wire
