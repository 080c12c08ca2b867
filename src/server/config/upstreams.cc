#include "server/config/upstreams.h"

#include <re2/re2.h>

#include <algorithm>
#include <boost/url/parse.hpp>
#include <set>

#include "rules/yaml_file.h"
#include "server/config/sources.h"
#include "sluice/error.h"
#include "support/text.h"

namespace sluice::server {
namespace {

std::string read_upstream_name(const detail::YamlField& field, std::set<std::string>& taken) {
  static const RE2 form(R"(\P{Cc}{1,128})");
  std::string name = field.text();
  if (!RE2::FullMatch(name, form)) field.fail("needs 1 to 128 printable characters");
  if (!taken.insert(name).second)
    field.fail(detail::in_quotes(name) + " is a duplicate; give each upstream its own name");
  return name;
}

std::string read_upstream_key(const detail::YamlField& field, const std::filesystem::path& file) {
  try {
    return checked_upstream_key(detail::read_secret_file(file));
  } catch (const std::exception& error) {
    field.fail(error.what());
  }
}

}  // namespace

UpstreamUrl parse_upstream_url(std::string_view text) {
  using boost::urls::scheme;
  const auto url = boost::urls::parse_uri(text);
  const bool secure = url && url->scheme_id() == scheme::https;
  if (!url || (!secure && url->scheme_id() != scheme::http) || url->host().empty() ||
      url->has_userinfo() || url->has_query() || url->has_fragment() ||
      (url->has_port() && url->port_number() == 0)) {
    throw std::invalid_argument(
        "must be like https://api.example.com or http://127.0.0.1:8000/base, without a user or a "
        "query");
  }
  UpstreamUrl parts{.secure = secure,
                    .host = url->host_address(),
                    .port = secure ? "443" : "80",
                    .authority = std::string(url->encoded_host_and_port()),
                    .base_path = std::string(url->encoded_path())};
  if (url->has_port()) parts.port = url->port();
  while (parts.base_path.ends_with('/')) parts.base_path.pop_back();
  return parts;
}

std::string checked_upstream_key(std::string key) {
  if (std::ranges::all_of(key, [](char byte) { return byte >= ' ' && byte <= '~'; })) return key;
  throw std::invalid_argument("must be one line of ASCII");
}

UpstreamList read_upstreams(const detail::YamlField& section, WhenReader& whens,
                            const std::optional<std::filesystem::path>& folder) {
  constexpr std::size_t kMostUpstreams = 64;
  constexpr detail::Words<5> kFields = {"name", "url", "key_file", "key_header", "when"};
  UpstreamList list{.place = section.place()};
  std::set<std::string> names;
  for (const detail::YamlField& entry : section.items()) {
    if (names.size() == kMostUpstreams) entry.fail("is one more than the 64 that a file may have");
    const detail::YamlField::Named fields = entry.fields(kFields);
    Upstream upstream{
        .name = read_upstream_name(required_field(entry, fields, "name", "east"), names),
        .when = whens.read(entry, fields),
        .url = required_field(entry, fields, "url", "https://api.example.com")
                   .parsed(parse_upstream_url)};
    const detail::YamlField* const key_file = find_field(fields, "key_file");
    if (key_file != nullptr && folder) {
      upstream.key =
          read_upstream_key(*key_file, list.key_files.emplace_back(*folder / key_file->text()));
    }
    if (const detail::YamlField* header = find_field(fields, "key_header")) {
      if (key_file == nullptr) header->fail("has no effect without key_file");
      upstream.key_header = read_header_name(*header);
    }
    if (std::ranges::count(upstream.when->specs, kUpstreamAttribute,
                           &detail::ConditionSpec::attribute) > 0)
      entry.fail_below("when.upstream", "cannot be tested here, since it is what is being chosen");
    list.entries.push_back(std::make_shared<const Upstream>(std::move(upstream)));
  }
  if (list.entries.empty()) section.fail("is empty; list at least one, or remove it");
  return list;
}

}  // namespace sluice::server
