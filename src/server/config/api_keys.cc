#include "server/config/api_keys.h"

#include <absl/strings/escaping.h>
#include <re2/re2.h>

#include <algorithm>

#include "rules/scalars.h"
#include "server/config/sources.h"
#include "support/crypto.h"

namespace sluice::server {
namespace {

constexpr std::size_t kMaxGrants = 16;

void add_key(ApiKeys& keys, const detail::YamlField& entry) {
  std::string hash;
  ApiKeys::Grants grants;
  for (const auto& [name, value] : entry.entries()) {
    const std::string keyword = detail::as_keyword(name);
    if (keyword == "key" || keyword == "api_key")
      value.fail("must not be in the file; give sha256, from: printf %s KEY | sha256sum");
    if (keyword != "sha256") {
      check_attribute_name(name, value);
      grants.emplace_back(name, value.text());
      keys.granted.insert(name);
    } else if (static const RE2 form(R"(\s*([[:xdigit:]]{64})[\s*-]*)");
               !RE2::FullMatch(value.text(), form, &hash)) {
      // Not quoted, since it may be the key itself.
      value.fail("must be 64 hex digits, from: printf %s KEY | sha256sum");
    }
  }
  if (hash.empty())
    entry.fail_below("sha256", "is missing; get it from: printf %s KEY | sha256sum");
  if (grants.size() > kMaxGrants) entry.fail("has more than 16 attributes");
  if (!keys.table.emplace(absl::HexStringToBytes(hash), std::move(grants)).second)
    entry.fail_below("sha256", "is given twice; remove one");
}

}  // namespace

const ApiKeys::Grants* ApiKeys::find(std::string_view key) const {
  const auto found = table.find(detail::sha256(key));
  return found == table.end() ? nullptr : &found->second;
}

bool ApiKeys::grants(std::string_view attribute) const {
  return attribute == "api_key" ? !table.empty() : granted.contains(attribute);
}

ApiKeys read_api_keys(const detail::YamlField& section) {
  ApiKeys keys;
  const auto add_all = [&](const detail::YamlField& list) {
    for (const detail::YamlField& entry : list.items()) add_key(keys, entry);
  };
  if (section.is_list()) {
    add_all(section);
    return keys;
  }
  for (const auto& [name, value] : section.fields(detail::Words<3>{"keys", "header", "required"})) {
    if (name == "keys") add_all(value);
    if (name == "required") keys.required = value.parsed(detail::parse_flag);
    if (name == "header") keys.headers = {read_header_name(value)};
  }
  return keys;
}

}  // namespace sluice::server
