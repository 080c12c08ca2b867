#include "server/identity/stated.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "rules/route.h"
#include "server/config/usual_forms.h"
#include "server/forms/addresses.h"
#include "server/forms/targets.h"
#include "support/access.h"

namespace sluice::server {
namespace {

std::optional<std::string_view> path_value(const AttributeSource& source, std::string_view path) {
  std::string_view value;
  path.remove_prefix(1);
  for (std::size_t i = 0; i < source.segments.size(); ++i) {
    const std::string_view segment = detail::take_until(path, '/');
    const std::string& wanted = source.segments[i];
    // As in a route, letter case must not take a request past its rules.
    if (segment.empty() || (wanted != "*" && !detail::is_same_segment(wanted, segment)))
      return std::nullopt;
    if (i == source.captured) value = segment;
  }
  return value;
}

void set_target(Attributes& attributes, std::string_view target, const Config& config) {
  set_path(attributes, normal_path(target), config);
  for (const AttributeSource& source : config.sources) {
    if (source.kind != AttributeSource::Kind::query) continue;
    std::vector<std::string> values = query_values(target, source.name);
    for (std::string& value : values) value = declared_value(source, value);
    if (!values.empty()) attributes.set(source.attribute, values.back());
    if (values.size() > 1) add_items(attributes, source.attribute, values);
  }
}

/// A key shows a claim's items joined by commas, and may be stated that way.
void split_claims(Attributes& attributes, const Config& config) {
  for (const AttributeSource& source : config.sources) {
    const std::string value(attributes.find(source.attribute).value_or(""));
    if (source.kind != AttributeSource::Kind::claim || value.find(',') == std::string::npos)
      continue;
    std::vector<std::string> items = absl::StrSplit(value, ',');
    // Text like "Acme, Inc" was never a list, since those are sorted.
    if (!std::ranges::is_sorted(items)) continue;
    items.push_back(value);
    add_items(attributes, source.attribute, items);
  }
}

bool names_a_way_in(const Attributes& attributes) {
  return std::ranges::count(kWaysIn, attributes.find("via").value_or("")) > 0;
}

}  // namespace

void set_path(Attributes& attributes, std::string_view path, const Config& config) {
  attributes.set("path", path);
  for (const AttributeSource& source : config.sources) {
    if (source.kind != AttributeSource::Kind::path) continue;
    if (const auto value = path_value(source, path))
      attributes.set(source.attribute, declared_value(source, *value));
  }
}

void add_items(Attributes& attributes, std::string_view name, std::span<const std::string> items) {
  for (const std::string& item : items)
    detail::Access::extras(attributes).items.emplace_back(name, item);
}

void set_stated(Attributes& attributes, std::string_view name, std::string_view value,
                const Config& config) {
  detail::Access::extras(attributes).has_usual_forms = true;
  // IPv4 has only one spelling.
  if (const auto address = name == "ip" && value.find(':') != std::string_view::npos
                               ? parse_hop(value)
                               : std::nullopt) {
    set_address(attributes, *address, config.ipv6_prefix);
  } else if (name == "path") {
    set_target(attributes, value, config);
  } else if (name == "host") {
    attributes.set(name, normal_host(value));
  } else if (name == "method") {
    attributes.set(name, absl::AsciiStrToUpper(std::string(value)));
  } else if (const AttributeSource* declared = find_source(config.sources, name)) {
    attributes.set(name, declared_value(*declared, value));
  } else {
    attributes.set(name, value);
  }
}

void spell_as_via_says(Attributes& attributes, const Config& config) {
  if (!names_a_way_in(attributes)) return;
  Attributes given = attributes;
  spell_as_usual(given, config);
  Attributes usual;
  // First what other attributes follow from, so that one that is stated itself wins.
  if (const auto path = attributes.find("path")) set_stated(usual, "path", *path, config);
  if (const auto address =
          given.find("via") == "envoy" ? given.find("remote_address") : std::nullopt)
    set_stated(usual, "ip", *address, config);
  if (const auto address = given.find("ip")) set_stated(usual, "ip", *address, config);
  for (const auto& [name, value] : detail::Access::data(given)) {
    if (name != "path") usual.set(name, value);
  }
  attributes = std::move(usual);
  mark_as_via_says(attributes, config);
}

void mark_as_via_says(Attributes& attributes, const Config& config) {
  if (!names_a_way_in(attributes)) return;
  split_claims(attributes, config);
  detail::Access::extras(attributes).has_usual_forms = true;
}

void spell_as_usual(Attributes& attributes, const Config& config) {
  for (auto& [name, value] : detail::Access::data(attributes)) {
    if (auto usual = usual_value(name, value, config.sources)) value = std::move(*usual);
  }
}

void digest_secrets(Attributes& attributes, const Config& config) {
  for (const AttributeSource& source : config.sources) {
    const auto value = source.secret ? attributes.find(source.attribute) : std::nullopt;
    if (const auto usual =
            value ? usual_value(source.attribute, *value, config.sources) : std::nullopt)
      attributes.set(source.attribute, *usual);
  }
}

}  // namespace sluice::server
