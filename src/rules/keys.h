#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "rules/spec.h"
#include "sluice/request.h"

// A counter's key is {tag}name:fingerprint:value:value. It is part of the stored format.
namespace sluice::detail {

inline constexpr std::size_t kTagBytes = 5;
/// Where a request has this attribute, keys use it in place of `ip`. Conditions still see `ip`.
inline constexpr std::string_view kIpGroup = "ip_group";

/// "{tag}": a hash of the text, so that no text can pass for a Cluster hash tag of its own.
std::string hash_tag(std::string_view text);

/// The "{tag}" that starts a key.
inline std::string_view tag_of(std::string_view key) { return key.substr(0, kTagBytes); }

/// "name:fingerprint". The fingerprint covers whatever gives a counter its meaning, so changing
/// any of that starts new counters.
std::string key_stem(const RuleSpec& rule, const Quota& quota);

/// The value that a key takes from an attribute.
std::optional<std::string_view> key_value(const Attributes& attributes, std::string_view name);

/// The same for one rule's key. A value whose case the rule ignores is kept in `folded`.
std::optional<std::string_view> key_value(const RuleSpec& rule, const Attributes& attributes,
                                          const std::string& name, std::string& folded);

/// Whether the attribute's name says that it holds a credential. Keys have only its digest.
bool is_secret(std::string_view attribute);

void append_key_value(std::string& key, std::string_view attribute, std::string_view value);

/// Whether the text is "#" and a digest, as lists show a value that is secret or too long.
bool is_shown_digest(std::string_view text);
/// As append_key_value, for a value that an operator states: it may be given as lists show it.
void append_stated_value(std::string& key, std::string_view attribute, std::string_view value);
/// Replaces the values from `start` on by their digest, if they are long.
void shorten_key_values(std::string& key, std::size_t start);

/// Empty if one of the rule's key attributes is absent.
std::string counter_key(const RuleSpec& rule, std::string_view stem, const Attributes& attributes);

/// Where the block of the counter with this key is kept.
inline constexpr std::string_view kBlockSuffix = "#block";

/// One part of a sharded counter: the key with another tag, and "#shard" at its end.
std::string shard_key(std::string_view key, std::int64_t shard);

/// The key without its tag and its shard's number: the same for all the shards of a counter.
std::string_view counter_name(std::string_view key);

/// The rule's key attributes, as far as a counter's key shows them.
Attributes attributes_in_key(const RuleSpec& rule, std::string_view key);

/// The escaped values in a counter's key.
std::string_view values_of(std::string_view key);

/// The same as they were given, joined by commas. One with control characters stays escaped.
std::string readable_values(std::string_view values);

}  // namespace sluice::detail
