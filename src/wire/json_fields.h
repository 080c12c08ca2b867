#pragma once

#include <algorithm>
#include <array>
#include <boost/json/parse_options.hpp>
#include <boost/json/value.hpp>
#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "sluice/request.h"

// What the readers of this folder share. Each throws BadRequest.
namespace sluice::wire {

namespace json = boost::json;
template <std::size_t N>
using Names = std::array<std::string_view, N>;

[[noreturn]] void refuse(const std::string& field, std::string_view complaint);
[[noreturn]] void refuse_unknown(std::string_view name, std::span<const std::string_view> known);
[[noreturn]] void refuse_syntax(const boost::system::error_code& error);

std::string_view without_byte_order_mark(std::string_view body);
json::parse_options body_options();
json::value parse_object(std::string_view body, json::storage_ptr memory);

/// Hands each field to `take`. A null counts as left out. With nothing `known`, any name is.
template <typename Take>
void read_fields(const json::object& object, std::span<const std::string_view> known, Take take) {
  for (const auto& field : object) {
    const std::string_view name = field.key();
    if (!known.empty() && std::ranges::count(known, name) == 0) refuse_unknown(name, known);
    if (!field.value().is_null()) take(name, field.value());
  }
}

/// Empty unless the member is there and is a string. It does not throw.
std::string_view text_at(const json::object& object, std::string_view name);

std::optional<std::int64_t> whole_number(const json::value& value);
std::int64_t read_amount(const json::value& value, const std::string& field);
std::chrono::milliseconds read_milliseconds(const json::value& value, const std::string& field);
std::string read_text(const json::value& value, const std::string& field);
bool read_flag(const json::value& value, const std::string& field);
const json::object& read_object(const json::value& value, const char* field, std::size_t most);
Attributes read_attributes(const json::value& value);

template <typename Value>
Value required(std::optional<Value> value, const char* field) {
  if (!value) refuse(field, "is missing");
  return std::move(*value);
}

}  // namespace sluice::wire
