#include "admin/console.h"

#include <fmt/format.h>

#include <boost/json/value_from.hpp>
#include <cmath>
#include <iostream>
#include <limits>

#include "admin/cells.h"
#include "admin/explanation.h"
#include "admin/fields.h"
#include "admin/import.h"
#include "admin/reset.h"
#include "support/text.h"

namespace sluice::admin {
namespace {

Fields override_fields() { return {"rule", "attributes", "limit", "burst", "for_ms"}; }
Fields ban_fields() { return {"attributes", "for_ms", "note"}; }

Column field_column(std::string_view heading, std::string_view name, bool is_number = false) {
  return {heading, [name](const json::object& item) { return text_in(item, name); }, is_number};
}

Column duration_column(std::string_view heading, std::string_view name) {
  return {heading, [name](const json::object& item) {
            const std::optional<std::int64_t> span = number_in(item, name);
            return span ? duration_text(*span) : "never";
          }};
}

double fullness(const json::object& usage) {
  const auto used = static_cast<double>(number_in(usage, "used").value_or(0));
  const auto limit = static_cast<double>(number_in(usage, "limit").value_or(0));
  return limit > 0 ? used / limit : std::numeric_limits<double>::infinity();
}

/// Rounded down, so that 100% means that nothing is left.
std::string fullness_text(const json::object& usage) {
  const std::int64_t limit = number_in(usage, "limit").value_or(0);
  if (limit <= 0) return "-";
  const auto used = static_cast<long double>(number_in(usage, "used").value_or(0));
  return fmt::format("{:.0f}%", std::floor(100 * used / static_cast<long double>(limit)));
}

std::string usage_note(const json::object& usage) {
  const bool assumed = flag_in(usage, "limit_assumed");
  if (const json::value* share = usage.if_contains("share");
      share != nullptr && share->is_number()) {
    return fmt::format("member, share {:.3g}%{}", 100 * share->to_number<double>(),
                       assumed ? ", limit assumed" : "");
  }
  if (flag_in(usage, "blocked")) return assumed ? "blocked, limit assumed" : "blocked";
  return assumed ? "limit assumed" : "";
}

/// Orders the items by rule and attributes. Of a key that the pages had twice, the later one stays.
Items each_once(Items items) {
  std::map<std::pair<std::string, AttributeMap>, json::object> by_key;
  for (json::object& item : items) {
    AttributeMap attributes;
    for (const auto& attribute : attributes_in(item))
      attributes.emplace(attribute.key(), text_of(attribute.value()));
    // The common member of a fair rule has just the attributes of its counter.
    std::pair key(text_in(item, "rule") + (item.contains("share") ? " member" : ""),
                  std::move(attributes));
    by_key.insert_or_assign(std::move(key), std::move(item));
  }
  items.clear();
  for (auto& [key, item] : by_key) items.push_back(std::move(item));
  return items;
}

/// Blocked keys come before all others.
Items fullest_first(Items items) {
  std::multimap<std::pair<bool, double>, json::object, std::greater<>> ranked;
  for (json::object& item : items) {
    const std::pair rank(flag_in(item, "blocked"), fullness(item));
    ranked.emplace(rank, std::move(item));
  }
  items.clear();
  for (auto& [rank, item] : ranked) items.push_back(std::move(item));
  return items;
}

void print_list(Format format, const Items& items, const Fields& fields,
                const std::vector<Column>& columns, std::string_view if_none) {
  if (format == Format::json) {
    print_json(items);
  } else if (format == Format::csv) {
    print_csv(items, fields);
  } else if (items.empty()) {
    std::cout << if_none << '\n';
  } else {
    print_table(items, columns);
  }
}

void print_change(Format format, std::int64_t changed, std::string_view if_any,
                  std::string_view why_none) {
  if (format == Format::json) {
    std::cout << fmt::format("{{\"changed\":{}}}\n", changed);
  } else if (format == Format::csv) {
    std::cout << fmt::format("changed\n{}\n", changed);
  } else {
    std::cout << (changed > 0 ? fmt::format("{}.\n", if_any)
                              : fmt::format("Nothing changed: {}.\n", why_none));
  }
}

void print_import(Format format, const Imported& done, std::string_view noun) {
  print_change(format, done.changed,
               fmt::format("Imported {} {}{}, of which {} took effect", done.items, noun,
                           done.items == 1 ? "" : "s", done.changed),
               done.items == 0 ? fmt::format("the file lists no {}s", noun)
                               : "everything was already as the file says");
}

std::string ending_text(std::optional<std::chrono::milliseconds> lifetime) {
  return lifetime ? "for " + duration_text(lifetime->count()) : "with no end";
}

}  // namespace

Console::Console(const ServerSettings& server, Format format)
    : client_(std::make_shared<Client>(server)), format_(format) {}

void Console::check_counts_money(const std::string& rule) const {
  const json::object statistics = client_->get("/v1/stats");
  for (const json::value& entry : list_in(statistics, "rules")) {
    const json::object* const found = entry.if_object();
    if (found == nullptr || text_in(*found, "name") != rule || text_in(*found, "unit") == "money")
      continue;
    throw std::runtime_error(
        fmt::format("rule {} does not count money, so its amounts take no currency sign",
                    detail::in_quotes(rule)));
  }
}

void Console::list_usage(const std::string& rule, double above) const {
  std::string target = "/v1/usage?rule=";
  detail::append_escaped(target, rule);
  if (above > 0) target += fmt::format("&above={}", above);
  const Items items = fullest_first(each_once(client_->list(target)));
  print_list(format_, items,
             {"attributes", "limit", "used", "remaining", "reset_after_ms", "blocked",
              "limit_assumed", "share"},
             {{"KEY", attributes_text},
              field_column("USED", "used", true),
              field_column("LIMIT", "limit", true),
              {"FULL", fullness_text, true},
              field_column("REMAINING", "remaining", true),
              duration_column("RESETS IN", "reset_after_ms"),
              {"NOTE", usage_note}},
             above > 0 ? fmt::format("No key has reached {:g}%.", 100 * above)
                       : "No key has used anything.");
}

void Console::list_overrides() const {
  print_list(format_, each_once(client_->list("/v1/overrides")), override_fields(),
             {field_column("RULE", "rule"),
              {"KEY", attributes_text},
              field_column("LIMIT", "limit", true),
              field_column("BURST", "burst", true),
              duration_column("ENDS IN", "for_ms")},
             "There are no stored overrides.");
}

void Console::list_bans() const {
  print_list(format_, each_once(client_->list("/v1/blocks")), ban_fields(),
             {{"ATTRIBUTES", attributes_text},
              duration_column("ENDS IN", "for_ms"),
              field_column("NOTE", "note")},
             "There are no bans.");
}

void Console::change(const OverrideChange& change) const {
  json::object body{{"rule", change.rule},
                    {"attributes", json::value_from(change.attributes)},
                    {"limit", nullptr}};
  if (change.limit) body["limit"] = *change.limit;
  if (change.burst) body["burst"] = *change.burst;
  if (change.lifetime) body["for_ms"] = change.lifetime->count();
  const std::int64_t changed = client_->change("/v1/override", json::serialize(body));
  if (change.limit) {
    print_change(format_, changed,
                 fmt::format("The limit is {}, {}", *change.limit, ending_text(change.lifetime)),
                 "the key already has this override");
  } else {
    print_change(format_, changed, "Removed the override", "the key has no stored override");
  }
}

void Console::change(const CreditChange& change) const {
  const json::object body{{"rule", change.rule},
                          {"attributes", json::value_from(change.attributes)},
                          {"amount", change.amount},
                          {"id", change.id}};
  print_change(format_, client_->change("/v1/credit", json::serialize(body)),
               fmt::format("Added {} to the limit, until the period ends", change.amount),
               "the key has already had the credit with this id");
}

void Console::change(const BanChange& change) const {
  json::object body{{"attributes", json::value_from(change.attributes)}};
  if (change.lifetime) body["for_ms"] = change.lifetime->count();
  if (change.lift) body["for_ms"] = 0;
  if (!change.note.empty()) body["note"] = change.note;
  const std::int64_t changed = client_->change("/v1/block", json::serialize(body));
  if (change.lift) {
    print_change(format_, changed, "Lifted the ban",
                 "no ban has exactly these attributes. To end a rule's block, use sluice reset");
  } else {
    print_change(format_, changed, "Banned, " + ending_text(change.lifetime),
                 "this ban is already there");
  }
}

void Console::change(const ResetChange& change) const {
  const ResetResult result = reset_counters(*client_, change);
  print_list(format_, result.cleared, {"rule", "attributes", "limit", "used"},
             {field_column("CLEARED", "rule"),
              {"KEY", attributes_text},
              field_column("HAD USED", "used", true),
              field_column("LIMIT", "limit", true)},
             "");
  std::cout.flush();
  for (const std::string& note : result.notes) std::cerr << printable(note) << '\n';
}

void Console::explain(const AttributeMap& attributes, const std::optional<std::string>& request,
                      const std::optional<std::string>& rules_file) const {
  json::object body{{"attributes", json::value_from(attributes)}};
  if (request) body["request"] = *request;
  if (rules_file) {
    explain_from_file(*rules_file, json::serialize(body), format_);
  } else {
    print_explanation(client_->post("/v1/explain", json::serialize(body)), format_);
  }
}

void Console::import_overrides(const std::string& path) const {
  print_import(format_, import_file(*client_, "/v1/override", override_fields(), path), "override");
}

void Console::import_bans(const std::string& path) const {
  print_import(format_, import_file(*client_, "/v1/block", ban_fields(), path), "ban");
}

}  // namespace sluice::admin
