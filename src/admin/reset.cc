#include "admin/reset.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/json/value_from.hpp>

#include "admin/fields.h"
#include "rules/keys.h"
#include "support/text.h"

namespace sluice::admin {
namespace {

constexpr std::size_t kMostNotes = 10;

using RuleKeys = std::map<std::string, std::vector<std::string>>;
using ByRule = std::map<std::string, json::object>;

ByRule by_name(const Client& client, const json::object& answer, std::string_view list) {
  if (!field_in(answer, list).is_array()) client.refuse_answer();
  ByRule entries;
  for (const json::value& entry : list_in(answer, list)) {
    if (!entry.is_object()) client.refuse_answer();
    entries.emplace(text_in(entry.get_object(), "name"), entry.get_object());
  }
  return entries;
}

RuleKeys keys_of_rules(const Client& client) {
  RuleKeys keys;
  for (const auto& [name, rule] : by_name(client, client.get("/v1/stats"), "rules")) {
    // Envoy's limits and removed rules have only figures.
    if (!rule.contains("key")) continue;
    std::vector<std::string>& key = keys[name];
    for (const json::value& attribute : list_in(rule, "key")) key.push_back(text_of(attribute));
  }
  return keys;
}

std::vector<std::string> rules_to_clear(const RuleKeys& keys, const ResetChange& change) {
  std::vector<std::string> rules = change.rules;
  for (const auto& [name, key] : keys) {
    const bool spared = key.empty() && !change.shared;
    if (spared && std::ranges::count(change.rules, name) > 0) {
      throw std::runtime_error(fmt::format(
          "everyone shares the counter of {}; add --shared to clear it", detail::in_quotes(name)));
    }
    if (!spared && change.rules.empty()) rules.push_back(name);
  }
  return rules;
}

/// Empty if the server will not say, as when a rule rejects a request with only these attributes.
json::object look_first(const Client& client, const json::value& attributes) {
  try {
    return client.post("/v1/peek", json::serialize(json::object{{"attributes", attributes}}));
  } catch (const std::runtime_error&) {
    return {};
  }
}

/// Names the key attributes that are lacking, of the rules that the operator may have meant.
std::string why_unmatched(const std::string& rule, const std::vector<std::string>& key,
                          const ResetChange& change) {
  std::vector<std::string> lacking = key;
  std::erase_if(lacking, [&](const std::string& name) { return change.attributes.contains(name); });
  const bool named = std::ranges::count(change.rules, rule) > 0;
  if (!named && (!change.rules.empty() || lacking.size() == key.size())) return "";
  return fmt::format("Not cleared: {}, {}.", detail::in_quotes(rule),
                     lacking.empty() ? "whose conditions these attributes do not meet"
                                     : fmt::format("which needs {}", fmt::join(lacking, " and ")));
}

json::object describe_cleared(const std::string& rule, const std::vector<std::string>& key,
                              const ResetChange& change, const json::object& status) {
  json::object attributes;
  for (const std::string& name : key) {
    if (const auto given = change.attributes.find(name); given != change.attributes.end())
      attributes[name] = given->second;
  }
  return {{"rule", rule}, {"attributes", attributes}, {"limit", field_in(status, "limit")}};
}

}  // namespace

ResetResult reset_counters(const Client& client, const ResetChange& change) {
  for (const auto& [name, value] : change.attributes) {
    if (!detail::is_shown_digest(value)) continue;
    throw std::runtime_error(
        fmt::format("{} is a digest; a reset needs the value itself", detail::in_quotes(name)));
  }
  const RuleKeys keys = keys_of_rules(client);
  const std::vector<std::string> rules = rules_to_clear(keys, change);
  const json::value attributes = json::value_from(change.attributes);
  const json::object seen = look_first(client, attributes);
  const ByRule before =
      seen.empty() || flag_in(seen, "degraded") ? ByRule() : by_name(client, seen, "limits");
  ByRule cleared;
  if (!rules.empty()) {
    const json::object body{{"attributes", attributes}, {"rules", json::value_from(rules)}};
    cleared = by_name(client, client.post("/v1/reset", json::serialize(body)), "limits");
  }

  ResetResult result;
  bool all_unused = true;
  for (const auto& [rule, key] : keys) {
    const auto was = before.find(rule);
    if (const auto status = cleared.find(rule); status != cleared.end()) {
      json::object& item =
          result.cleared.emplace_back(describe_cleared(rule, key, change, status->second));
      if (was != before.end()) item["used"] = field_in(was->second, "used");
      all_unused = all_unused && number_in(item, "used") == 0 && flag_in(was->second, "allowed");
    } else if (key.empty() && was != before.end() && change.rules.empty()) {
      result.notes.push_back(fmt::format(
          "Not cleared: {}, which everyone shares; --shared clears it.", detail::in_quotes(rule)));
    } else if (std::string note = why_unmatched(rule, key, change); !note.empty()) {
      result.notes.push_back(std::move(note));
    }
  }
  if (const std::size_t count = result.notes.size(); count > kMostNotes) {
    result.notes.resize(kMostNotes);
    result.notes.back() = fmt::format("Not cleared: {} more rules.", count - kMostNotes + 1);
  }
  if (result.cleared.empty()) {
    result.notes.insert(result.notes.begin(), "nothing changed: no counter matches.");
    throw std::runtime_error(fmt::to_string(fmt::join(result.notes, " ")));
  }
  if (all_unused) result.notes.emplace_back("No count changed: these counters were not in use.");
  if (text_in(seen, "reason") == "blocked" && list_in(seen, "limits").empty())
    result.notes.emplace_back("A ban still covers these attributes; sluice block lists the bans.");
  return result;
}

}  // namespace sluice::admin
