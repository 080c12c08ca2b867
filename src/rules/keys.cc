#include "rules/keys.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "rules/long_values.h"
#include "support/access.h"
#include "support/bytes.h"
#include "support/crypto.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

constexpr std::size_t kLongestValues = 128;

void write_tag(char* out, std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  // FNV-1a, then one more multiplication so that the last byte reaches the top bits.
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  hash = (hash ^ (hash >> 32)) * 0x9E3779B97F4A7C15;
  out[0] = '{';
  out[1] = kDigits[hash >> 58];
  out[2] = kDigits[(hash >> 52) % 64];
  out[3] = kDigits[(hash >> 46) % 64];
  out[4] = '}';
}

}  // namespace

std::optional<std::string_view> key_value(const Attributes& attributes, std::string_view name) {
  const auto group = name == "ip" ? attributes.find(kIpGroup) : std::nullopt;
  return group ? group : attributes.find(name);
}

std::optional<std::string_view> key_value(const RuleSpec& rule, const Attributes& attributes,
                                          const std::string& name, std::string& folded) {
  const std::optional<std::string_view> value = key_value(attributes, name);
  if (rule.ignore_case.empty() || !value || std::ranges::count(rule.ignore_case, name) == 0)
    return value;
  return folded = fold_case(*value);
}

std::string hash_tag(std::string_view text) {
  std::string tag(kTagBytes, '\0');
  write_tag(tag.data(), text);
  return tag;
}

std::string key_stem(const RuleSpec& rule, const Quota& quota) {
  ByteWriter meaning;
  meaning.varint(static_cast<int>(quota.algorithm))
      .varint(quota.algorithm == Algorithm::concurrency ? 0 : quota.window)
      .varint(quota.buckets)
      .varint(quota.from_first_request ? 1 : 0)
      .varint(static_cast<int>(quota.calendar.unit))
      .text(quota.calendar.in_use() ? quota.calendar.zone->name() : "UTC")
      .text(rule.unit);
  for (const std::string& attribute : rule.key) meaning.text(attribute);
  if (rule.shards > 1) meaning.text("").varint(rule.shards);
  std::string stem;
  append_escaped(stem, rule.name);
  return stem + ':' + digest(meaning.take()).substr(0, 6);
}

bool is_secret(std::string_view attribute) {
  const auto is_any_of =
      [text = absl::string_view(attribute.data(), attribute.size())](const auto&... names) {
        return ((text.size() == sizeof names - 1 && absl::EqualsIgnoreCase(text, names)) || ...);
      };
  return is_any_of("api_key", "api-key", "apikey", "x-api-key", "authorization", "cookie");
}

void append_key_value(std::string& key, std::string_view attribute, std::string_view value) {
  key += ':';
  if (is_secret(attribute)) {
    key.append("#").append(digest(value));
  } else {
    append_escaped(key, value);
  }
}

bool is_shown_digest(std::string_view text) {
  constexpr std::size_t kDigestBytes = 22;
  return text.size() == 1 + kDigestBytes && text.starts_with('#') && from_base64url(text.substr(1));
}

void append_stated_value(std::string& key, std::string_view attribute, std::string_view value) {
  if (is_shown_digest(value)) {
    key.append(":").append(value);
  } else {
    append_key_value(key, attribute, value);
  }
}

void shorten_key_values(std::string& key, std::size_t start) {
  if (key.size() - start <= kLongestValues) return;
  const std::string_view values = std::string_view(key).substr(start);
  const std::string shortened = '#' + digest(values);
  LongValues::of_process().note(shortened, values.substr(1));
  key = key.substr(0, start) + ':' + shortened;
}

std::string counter_key(const RuleSpec& rule, std::string_view stem, const Attributes& attributes) {
  std::string key = rule.key.empty() ? hash_tag(rule.name).append(stem) : std::string();
  std::string folded;
  for (const std::string& attribute : rule.key) {
    const std::optional<std::string_view> value = key_value(rule, attributes, attribute, folded);
    if (!value) {
      key.clear();
      return key;
    }
    if (key.empty()) {
      key.resize(kTagBytes + stem.size() + value->size() + 16);
      write_tag(key.data(), is_secret(attribute) ? digest(*value) : *value);
      stem.copy(&key[kTagBytes], stem.size());
      key.erase(kTagBytes + stem.size());
    }
    append_key_value(key, attribute, *value);
  }
  shorten_key_values(key, kTagBytes + stem.size());
  return key;
}

std::string shard_key(std::string_view key, std::int64_t shard) {
  const std::string rest = std::string(key.substr(kTagBytes)) + '#' + std::to_string(shard);
  return hash_tag(rest) + rest;
}

std::string_view counter_name(std::string_view key) {
  // A digest also follows a #, but is longer than any shard's number.
  const std::size_t mark = key.rfind('#');
  if (mark != std::string_view::npos && key.size() - mark <= 3) key = key.substr(0, mark);
  return key.substr(kTagBytes);
}

Attributes attributes_in_key(const RuleSpec& rule, std::string_view key) {
  const std::vector<std::string> values =
      absl::StrSplit(std::string(values_of(counter_name(key))), ':');
  Attributes attributes;
  // The key does not show who wrote it, and a condition's usual form is the likelier match.
  Access::extras(attributes).has_usual_forms = true;
  for (std::size_t i = 0; values.size() == rule.key.size() && i < values.size(); ++i) {
    // The key may have a digest in place of a value, and a network in place of an address.
    if (!values[i].starts_with('#') && rule.key[i] != "ip")
      attributes.set(rule.key[i], percent_decoded(values[i]));
  }
  return attributes;
}

std::string_view values_of(std::string_view key) {
  const std::size_t start = key.find(':', key.find(':') + 1);
  return start == std::string_view::npos ? "" : key.substr(start + 1);
}

std::string readable_values(std::string_view values) {
  static const RE2 printable(R"([^\p{Cc}\p{Cf}]*)");
  std::vector<std::string> parts = absl::StrSplit(std::string(values), ':');
  for (std::string& part : parts) {
    if (std::string plain = percent_decoded(part);
        is_utf8(plain) && RE2::FullMatch(plain, printable))
      part = std::move(plain);
  }
  return absl::StrJoin(parts, ", ");
}

}  // namespace sluice::detail
