#include "wire/changes.h"

#include "support/access.h"
#include "wire/item_list.h"
#include "wire/json_fields.h"

namespace sluice::wire {
namespace {

StoredOverride read_override(const json::object& item, const Respell& respell) {
  std::optional<std::string> rule;
  Attributes attributes;
  std::optional<std::int64_t> limit;
  std::optional<std::int64_t> burst;
  std::optional<std::chrono::milliseconds> lifetime;
  read_fields(item, Names<5>{"rule", "attributes", "limit", "burst", "for_ms"},
              [&](std::string_view name, const json::value& value) {
                if (name == "rule") rule = read_text(value, "rule");
                if (name == "attributes") attributes = read_attributes(value);
                if (name == "limit") limit = read_amount(value, "limit");
                if (name == "burst") burst = read_amount(value, "burst");
                if (name == "for_ms") lifetime = read_milliseconds(value, "for_ms");
              });
  respell(attributes);
  StoredOverride change(required(std::move(rule), "rule"), std::move(attributes), limit);
  if (!item.contains("limit")) refuse("limit", "is missing; null removes the override");
  if (burst) change.burst(*burst);
  if (lifetime) change.lifetime(*lifetime);
  return change;
}

/// Leaving one out, as a null does elsewhere, would ban more than was meant.
Attributes read_banned_attributes(const json::value& value) {
  Attributes attributes = read_attributes(value);
  for (const auto& entry : value.get_object()) {
    if (entry.value().is_null())
      refuse("attributes." + std::string(entry.key()), "must not be null in a ban");
  }
  return attributes;
}

Ban read_ban(const json::object& item, const Respell& respell) {
  Attributes attributes;
  std::optional<std::chrono::milliseconds> lifetime;
  std::string note;
  read_fields(item, Names<3>{"attributes", "for_ms", "note"},
              [&](std::string_view name, const json::value& value) {
                if (name == "attributes") attributes = read_banned_attributes(value);
                if (name == "for_ms") lifetime = read_milliseconds(value, "for_ms");
                if (name == "note") note = read_text(value, "note");
              });
  respell(attributes);
  Ban ban(std::move(attributes));
  ban.note(std::move(note));
  if (lifetime) ban.lifetime(*lifetime);
  return ban;
}

}  // namespace

std::vector<StoredOverride> read_overrides(std::string_view body, const Respell& respell) {
  std::vector<StoredOverride> changes;
  read_items(body,
             [&](const json::object& item) { changes.push_back(read_override(item, respell)); });
  return changes;
}

std::vector<Ban> read_bans(std::string_view body, const Respell& respell, const VetBan& vet) {
  std::vector<Ban> changes;
  std::vector<Ban> lifts_as_given;
  read_items(body, [&](const json::object& item) {
    const Ban& ban = changes.emplace_back(read_ban(item, respell));
    vet(ban);
    if (ban.lifetime() != std::chrono::milliseconds(0)) return;
    // The library stores a ban as it is spelt, and that one must be liftable too.
    Ban given = read_ban(item, [](Attributes&) {});
    if (detail::Access::data(given.attributes()) != detail::Access::data(ban.attributes()))
      lifts_as_given.push_back(std::move(given));
  });
  std::ranges::move(lifts_as_given, std::back_inserter(changes));
  return changes;
}

CreditRequest read_credit(std::string_view body) {
  std::optional<std::string> rule;
  Attributes attributes;
  std::optional<std::int64_t> amount;
  std::optional<std::string> id;
  read_fields(parse_object(body, {}).get_object(), Names<4>{"rule", "attributes", "amount", "id"},
              [&](std::string_view name, const json::value& value) {
                if (name == "rule") rule = read_text(value, "rule");
                if (name == "attributes") attributes = read_attributes(value);
                if (name == "amount") amount = read_amount(value, "amount");
                if (name == "id") id = read_text(value, "id");
              });
  return {.rule = required(std::move(rule), "rule"),
          .attributes = std::move(attributes),
          .amount = required(amount, "amount"),
          .id = required(std::move(id), "id")};
}

}  // namespace sluice::wire
