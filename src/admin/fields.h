#pragma once

#include <fmt/format.h>

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <optional>
#include <string>
#include <string_view>

// Reads the fields of a server's answer. One that is absent, null or of another type is empty.
namespace sluice::admin {

namespace json = boost::json;

inline const json::value& field_in(const json::object& item, std::string_view name) {
  static const json::value absent;
  const json::value* const found = item.if_contains(name);
  return found == nullptr ? absent : *found;
}

/// A string as it is, and any other value as JSON.
inline std::string text_of(const json::value& value) {
  if (value.is_string()) return std::string(value.get_string().subview());
  // Boost would write 0.25 as 2.5E-1.
  if (value.is_double()) return fmt::to_string(value.get_double());
  return value.is_null() ? "" : json::serialize(value);
}

inline std::string text_in(const json::object& item, std::string_view name) {
  return text_of(field_in(item, name));
}

inline std::optional<std::int64_t> number_in(const json::object& item, std::string_view name) {
  const json::value& value = field_in(item, name);
  return value.is_int64() ? std::optional(value.get_int64()) : std::nullopt;
}

inline bool flag_in(const json::object& item, std::string_view name) {
  const json::value& value = field_in(item, name);
  return value.is_bool() && value.get_bool();
}

inline const json::array& list_in(const json::object& item, std::string_view name) {
  static const json::array none;
  const json::value& value = field_in(item, name);
  return value.is_array() ? value.get_array() : none;
}

inline const json::object& attributes_in(const json::object& item) {
  static const json::object none;
  const json::value& value = field_in(item, "attributes");
  return value.is_object() ? value.get_object() : none;
}

}  // namespace sluice::admin
