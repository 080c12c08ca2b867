#include "limiter/admin/lists.h"

#include <chrono>

#include "limiter/admin/calls.h"
#include "limiter/admin/subjects.h"
#include "support/crypto.h"

namespace sluice::detail {
namespace {

/// A cursor is the table's letter and the last id that was read.
template <typename Item, typename Make>
Page<Item> list_table(const Context& context, Table table, std::string_view cursor, Make make) {
  const std::string letter = table == Table::bans ? "b" : "o";
  const std::string place = cursor.empty() ? letter : from_base64url(cursor).value_or("");
  if (!place.starts_with(letter)) return bad_cursor<Item>();
  const Result result =
      ask_store(context, ListAmendments{.table = table, .after = place.substr(1)});
  const auto* some = result.answer<SomeAmendments>();
  if (some == nullptr) return make_page<Item>(unavailable(result));

  const Micros now = context.amendments.now();
  std::vector<Item> items;
  for (const Amendment& amendment : some->items) {
    const Terms& terms = amendment.terms;
    if (terms.has_ended(now)) continue;
    Item& item = items.emplace_back(make(read_subject(amendment.details), terms));
    if (terms.ends != 0)
      item.lifetime(std::chrono::milliseconds(round_up_to(terms.ends - now, kMillisecond)));
  }
  return make_page({}, std::move(items), some->has_more ? to_base64url(letter + some->place) : "");
}

}  // namespace

Page<StoredOverride> list_overrides(const Context& context, std::string_view cursor) {
  return list_table<StoredOverride>(
      context, Table::overrides, cursor, [](Subject subject, const Terms& terms) {
        StoredOverride item(std::move(subject.rule), std::move(subject.attributes), terms.amount);
        if (terms.burst >= 0) item.burst(terms.burst);
        return item;
      });
}

Page<Ban> list_bans(const Context& context, std::string_view cursor) {
  return list_table<Ban>(context, Table::bans, cursor, [](Subject subject, const Terms&) {
    return Ban(std::move(subject.attributes)).note(std::move(subject.note));
  });
}

}  // namespace sluice::detail
