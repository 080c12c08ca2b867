#include "replay/json_entry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "replay/faults.h"
#include "replay/messages.h"
#include "wire/acquire_fields.h"

namespace sluice::replay {
namespace {

namespace json = boost::json;

/// Each nested value repeats its parent's name, so a long one would multiply the line's size.
constexpr std::size_t kLongestParentName = 256;

std::string plain_text(const json::value& value) {
  if (value.is_string()) return std::string(value.get_string().subview());
  if (value.is_double()) return fmt::format("{:.6f}", value.get_double());
  return value.is_null() ? "" : json::serialize(value);
}

}  // namespace

bool JsonEntry::read(std::string_view text, wire::AcquireRequest& request) {
  std::array<unsigned char, 4096> arena;  // NOLINT(*-member-init): only scratch space
  json::monotonic_resource memory(arena.data(), arena.size());
  boost::system::error_code error;
  const json::value root = json::parse(text, error, &memory);
  if (error) refuse_line("this is not valid JSON in UTF-8: " + error.message());
  if (!root.is_object()) refuse_line("this is not a JSON object");
  const json::object& entry = root.get_object();

  const bool is_body = read_stated(entry, request);
  values_.clear();
  for (const auto& field : entry) flatten(field.key(), field.value());
  // Only in Caddy's log is this surely the user.
  if (const json::value* user = entry.if_contains("user_id"); user != nullptr && is_caddys(entry))
    flatten("request.user_id", *user);
  for (const auto& [name, value] : values_) {
    // A body's attributes and costs are used as they are given.
    const bool is_stated = is_body && (name.starts_with("attributes.") || name.starts_with("cost"));
    for (const Meaning& meaning : builder_.meet(name)) {
      if (!is_stated || meaning.rank == Meaning::kMapped) builder_.add(meaning, value);
    }
  }
  return is_body || !is_message(entry, builder_.has_more_than_time());
}

bool JsonEntry::read_stated(const json::object& entry, wire::AcquireRequest& request) const {
  // The last three are those of the proxy's usage log.
  constexpr wire::Names<9> kFields = {"time",        "attributes", "cost",      "id",        "hold",
                                      "max_wait_ms", "status",     "estimated", "refused_by"};
  const json::value* const attributes = entry.if_contains("attributes");
  if (attributes == nullptr || attributes->is_null()) return false;
  for (const auto& field : entry) {
    const std::string_view name = field.key();
    if (field.value().is_null() || std::ranges::count(kFields, name) > 0) continue;
    // Other logs have "attributes" too, and their fields need mapping.
    if (!builder_.fields().mappings().empty()) return false;
    wire::refuse_unknown(name, kFields);
  }
  wire::read_fields(entry, {}, [&](std::string_view name, const json::value& value) {
    if (name != "id" || value.is_string()) wire::read_acquire_field(request, name, value);
  });
  if (const auto& restore = builder_.fields().derivation().restore) restore(request.attributes);
  return true;
}

void JsonEntry::flatten(const std::string& name, const json::value& value) {
  if (!value.is_structured()) {
    values_.emplace_back(name, plain_text(value));
    return;
  }
  if (name.size() > kLongestParentName) return;
  if (value.is_object()) {
    for (const auto& field : value.get_object())
      flatten(fmt::format("{}.{}", name, std::string_view(field.key())), field.value());
    return;
  }
  std::vector<std::string> items;
  for (std::size_t place = 0; const json::value& item : value.get_array()) {
    if (item.is_structured()) flatten(fmt::format("{}.{}", name, place), item);
    if (!item.is_structured() && !item.is_null()) items.push_back(plain_text(item));
    ++place;
  }
  values_.emplace_back(name, fmt::format("{}", fmt::join(items, ", ")));
}

}  // namespace sluice::replay
