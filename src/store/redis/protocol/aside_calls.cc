#include "store/redis/protocol/aside_calls.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "rules/keys.h"
#include "store/redis/protocol/values.h"
#include "support/bytes.h"

namespace sluice::detail {
namespace {

constexpr int kTermsTag = 0x1D;
/// Redis looks at this many keys in about a third of a millisecond.
constexpr std::string_view kKeysInOneScan = "500";
constexpr std::size_t kMembersInOneRead = 500;

std::string table_key(std::string_view prefix, Table table) {
  constexpr std::array kNames = {"{all}overrides", "{all}credits", "{all}bans"};
  return std::string(prefix) + kNames.at(static_cast<std::size_t>(table));
}

std::string write_member(const Amendment& amendment) {
  ByteWriter out;
  out.raw(amendment.id).integer(0, 1);
  if (amendment.removes) return out.take();
  const Terms& terms = amendment.terms;
  out.integer(kTermsTag, 1).integer(terms.ends, 7).integer(terms.amount, 7);
  return out.integer(terms.burst + 1, 7).raw(amendment.details).take();
}

/// Nothing for a table or a format that a later release has added.
std::optional<Amendment> read_member(std::int64_t table, std::string_view member) {
  const std::size_t id_size = member.find('\0');
  if (id_size == std::string_view::npos || table >= std::ssize(kTables)) return std::nullopt;
  Amendment amendment{.table = static_cast<Table>(table),
                      .id = std::string(member.substr(0, id_size)),
                      .removes = member.size() == id_size + 1};
  if (amendment.removes) return amendment;
  ByteReader in(member.substr(id_size + 1));
  in.require(in.integer(1) == kTermsTag);
  amendment.terms.ends = in.integer(7, kLatestTime);
  amendment.terms.amount = in.integer(7, kMaxAmount);
  amendment.terms.burst = in.integer(7, kMaxAmount + 1) - 1;
  amendment.details = in.rest();
  return in.ok() ? std::optional(std::move(amendment)) : std::nullopt;
}

std::string amend_command(const Amend& amend, const Scripts& scripts, std::string_view prefix) {
  const std::string table = table_key(prefix, amend.table);
  std::vector<std::string> words = {"EVAL", scripts.amend(), amend.once ? "4" : "3",
                                    table,  table + ":ends", std::string(prefix) + journal_key()};
  if (amend.once) words.push_back(std::string(prefix) + amend.once->key);
  words.insert(words.end(),
               {std::to_string(static_cast<int>(amend.table)), std::to_string(amend.cap),
                std::to_string(amend.once ? amend.once->lifetime : 0)});
  for (const Amendment& change : amend.changes) words.push_back(write_member(change));
  std::string out;
  append_command_start(out, words.size());
  for (const std::string& word : words) append_argument(out, word);
  return out;
}

std::string scan_command(const ScanKeys& scan, std::string_view prefix) {
  const std::string literal = absl::StrReplaceAll(
      std::string(prefix), {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
  return command({"SCAN", std::to_string(scan.place.cursor), "MATCH",
                  literal + "{???}" + scan.prefix + '*', "COUNT", kKeysInOneScan});
}

std::string list_command(const ListAmendments& list, std::string_view prefix) {
  // A member is its id, a zero byte and the rest.
  return command({"ZRANGE", table_key(prefix, list.table), '[' + list.after + '\1', "+", "BYLEX",
                  "LIMIT", "0", std::to_string(kMembersInOneRead)});
}

/// A place in the journal is its last member that was read, which starts with its own score. That
/// member is read again, to see that this is still the same journal.
std::string follow_command(const FollowJournal& follow, std::string_view prefix) {
  const std::string key = std::string(prefix) + journal_key();
  if (follow.after.empty()) return command({"ZRANGE", key, "-1", "-1"});
  return command({"ZRANGE", key, std::to_string(ByteReader(follow.after).integer(7)), "+inf",
                  "BYSCORE", "LIMIT", "0", std::to_string(kMembersInOneRead)});
}

AsideAnswer read_news(Reply reply) {
  HeardNews news{.had_listeners = reply[1].integer() == 1, .last = reply[2].integer().value_or(0)};
  for (std::size_t i = 3; i < reply.size(); ++i) {
    const std::string lines(reply[i].text().value_or(""));
    for (const auto key : absl::StrSplit(lines, '\n')) {
      if (key.size() > kTagBytes) news.freed.emplace_back(key);
    }
  }
  return news;
}

AsideAnswer read_amended(const Amend& amend, Reply reply) {
  const auto number = [&](std::size_t i) {
    return static_cast<std::size_t>(reply[i].integer().value_or(0));
  };
  Amended amended{.verdict = static_cast<Amended::Verdict>(number(1)), .swept = number(2)};
  for (std::size_t i = 3; i < reply.size() && number(i) < amend.changes.size(); ++i)
    amended.changed.push_back(number(i));
  return amended;
}

AsideAnswer read_table(Table table, Reply reply) {
  SomeAmendments some{.has_more = reply.size() == kMembersInOneRead};
  for (std::size_t i = 0; i < reply.size(); ++i) {
    const std::string_view member = reply[i].text().value_or("");
    some.place = member.substr(0, member.find('\0'));
    if (auto item = read_member(static_cast<int>(table), member))
      some.items.push_back(std::move(*item));
  }
  return some;
}

AsideAnswer read_journal(const FollowJournal& follow, Reply reply) {
  SomeAmendments some{.place = std::string(reply[0].text().value_or("")),
                      .has_more = reply.size() == kMembersInOneRead};
  if (!follow.after.empty() && some.place != follow.after) return SomeAmendments{.is_lost = true};
  for (std::size_t i = 1; i < reply.size(); ++i) {
    some.place = reply[i].text().value_or("");
    ByteReader in(some.place);
    in.integer(7);
    const std::int64_t table = in.integer(1);
    if (auto item = read_member(table, in.rest())) some.items.push_back(std::move(*item));
  }
  return some;
}

AsideAnswer read_keys(const ScanKeys& scan, Reply reply, std::string_view prefix) {
  SomeKeys some;
  for (std::size_t i = 0; i < reply[1].size(); ++i) {
    const std::string_view key = reply[1][i].text().value_or("");
    if (key.size() > prefix.size() + kTagBytes) some.keys.emplace_back(key.substr(prefix.size()));
  }
  std::uint64_t cursor = 0;
  if (absl::SimpleAtoi(std::string(reply[0].text().value_or("")), &cursor) && cursor != 0)
    some.next = {.server = scan.place.server, .cursor = cursor};
  return some;
}

}  // namespace

std::string aside_command(const Aside& aside, const Scripts& scripts, std::string_view key_prefix) {
  const std::string prefix(key_prefix);
  return for_verb(
      aside,
      [&](const TradeNews& trade) {
        // Keys hold no control characters.
        return command({"EVAL", scripts.news(), "1", prefix + trade.list.key,
                        std::to_string(trade.list.lifetime), trade.listening ? "1" : "0",
                        std::to_string(trade.after.value_or(-1)),
                        absl::StrJoin(trade.freed, "\n")});
      },
      [&](const Amend& amend) { return amend_command(amend, scripts, prefix); },
      [&](const ListAmendments& list) { return list_command(list, prefix); },
      [&](const FollowJournal& follow) { return follow_command(follow, prefix); },
      [&](const ScanKeys& scan) { return scan_command(scan, prefix); });
}

Result read_aside_reply(const Aside& aside, Reply reply, std::string_view key_prefix) {
  return {.now = reply[0].integer().value_or(0),
          .aside = std::make_shared<AsideAnswer>(for_verb(
              aside, [&](const TradeNews&) { return read_news(reply); },
              [&](const Amend& amend) { return read_amended(amend, reply); },
              [&](const ListAmendments& list) { return read_table(list.table, reply); },
              [&](const FollowJournal& follow) { return read_journal(follow, reply); },
              [&](const ScanKeys& scan) { return read_keys(scan, reply, key_prefix); }))};
}

}  // namespace sluice::detail
