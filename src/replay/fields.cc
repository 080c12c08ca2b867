#include "replay/fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "rules/rule_set.h"
#include "rules/scalars.h"
#include "support/access.h"
#include "support/text.h"

namespace sluice::replay {
namespace {

using Use = Meaning::Use;

Meaning as_attribute(const std::string& name, Meaning::Part part = Meaning::Part::whole) {
  return {.use = name == "ip" ? Use::address : Use::attribute, .name = name, .part = part};
}

/// As Caddy, Traefik, nginx and others log a request's header.
std::vector<std::string> names_of_header(std::string_view header) {
  std::vector<std::string> names;
  for (const char* prefix : {"request.headers.", "request_", "http_", "request_headers.",
                             "req.headers.", "headers.", ""})
    names.push_back(fmt::format("{}{}", prefix, header));
  return names;
}

}  // namespace

Fields::Fields(const std::vector<Rule>& rules, Derivation derivation, std::vector<Mapping> mappings)
    : derivation_(std::move(derivation)), mappings_(std::move(mappings)) {
  for (const Rule& rule : rules) {
    const detail::RuleSpec& spec = *detail::Access::impl(rule);
    units_.insert(spec.unit);
    attributes_.merge(attributes_of(spec));
  }
  needs_target_ = std::ranges::any_of(attributes_, [this](const std::string& name) {
    return derivation_.target_attributes.contains(name);
  });
  add_mappings();
  add_plain_names();
  add_gateway_names();
}

const Meanings& Fields::find(std::string_view heading) const {
  static const Meanings none;
  const auto found = meanings_.find(detail::as_keyword(heading));
  return found == meanings_.end() ? none : found->second;
}

Meaning Fields::meaning_of(const Mapping& mapping) const {
  std::vector<std::pair<std::string, Meaning>> choices = {{"time", {.use = Use::time}}};
  for (const std::string& name : attributes_) choices.emplace_back(name, as_attribute(name));
  if (needs_target_ && !attributes_.contains("path"))
    choices.emplace_back("path", as_attribute("path"));
  if (attributes_.contains("ip"))
    choices.emplace_back("x_forwarded_for", Meaning{.use = Use::forwarded_for});
  for (const std::string& unit : units_) {
    choices.emplace_back(unit, Meaning{.use = Use::cost, .name = unit});
    choices.emplace_back("cost." + unit, Meaning{.use = Use::cost, .name = unit});
  }
  std::vector<std::string_view> names;
  for (const auto& [name, meaning] : choices) {
    if (detail::as_keyword(name) == detail::as_keyword(mapping.name)) return meaning;
    names.push_back(name);
  }
  throw std::invalid_argument(fmt::format("no rule uses {}; {}", detail::in_quotes(mapping.name),
                                          detail::suggestion(mapping.name, names)));
}

bool Fields::is_mapped(const Meaning& meaning) const {
  return std::ranges::any_of(mapped_, [&](const Meaning& one) { return one.has_aim_of(meaning); });
}

void Fields::add_mappings() {
  for (const Mapping& mapping : mappings_) {
    Meaning meaning = meaning_of(mapping);
    const std::string name = detail::in_quotes(mapping.name);
    if (is_mapped(meaning)) throw std::invalid_argument(name + " is mapped twice");
    if (mapping.fields.size() > 1 && meaning.use != Use::cost && meaning.use != Use::time)
      throw std::invalid_argument(name + " takes one field; + is for costs, or a date and a time");
    if (meaning.use == Use::time) time_field_ = mapping.fields.front();
    meaning.rank = Meaning::kMapped;
    mapped_.push_back(meaning);
    for (const std::string& field : mapping.fields) {
      meanings_[detail::as_keyword(field)].push_back(meaning);
      ++meaning.term;
    }
  }
}

void Fields::add_plain_names() {
  add_plain({"time", "timestamp", "@timestamp", "ts", "date", "datetime", "date_time",
             "time_iso8601", "time_local", "msec"},
            {{.use = Use::time}});
  // A log that needs its costs mapped means something else by "cost", such as dollars.
  if (std::ranges::count(mapped_, Use::cost, &Meaning::use) == 0)
    add_plain({"cost"}, {{.use = Use::cost, .name = "requests"}});
  for (const std::string& unit : units_)
    add_plain({unit, "cost." + unit}, {{.use = Use::cost, .name = unit}});
  // A rule's own name for a field outranks the usual meaning of that name.
  for (const std::string& name : attributes_)
    add_plain({name, "attributes." + name}, {as_attribute(name)});
  if (attributes_.contains("ip"))
    add_plain({"remote_addr", "client_ip", "remote_ip", "ip_address"}, {as_attribute("ip")});
  if (attributes_.contains("user")) add_plain({"remote_user"}, {as_attribute("user")});
  if (attributes_.contains("method")) add_plain({"request_method"}, {as_attribute("method")});
  if (needs_target_) add_plain({"path", "uri", "request_uri", "url"}, {as_attribute("path")});
  if (needs_target_ || attributes_.contains("method")) {
    add_plain({"request"}, {as_attribute("method", Meaning::Part::method),
                            as_attribute("path", Meaning::Part::target)});
  }
}

void Fields::add_gateway_names() {
  // Traefik's "time" is when the request ended, in whole seconds.
  add_preferred({"StartUTC"}, {.use = Use::time});
  add_fallbacks({"start_time", "StartLocal"}, {.use = Use::time});
  // In each list: Caddy's, Traefik's, Envoy's, and nginx's variables.
  const std::map<std::string, Headings> by_attribute = {
      {"ip",
       {"request.client_ip", "request.remote_ip", "request.remote_addr", "ClientHost", "ClientAddr",
        "downstream_remote_address", "downstream_remote_address_without_port"}},
      {"method", {"request.method", "RequestMethod", ":method"}},
      {"host", {"request.host", "RequestHost", "authority", ":authority", "http_host"}},
      {"path", {"request.uri", "RequestPath", "x-envoy-origin-path", ":path"}},
      {"user", {"request.user_id", "ClientUsername"}},
      {"status", {"DownstreamStatus", "response_code"}},
      {"referer", names_of_header("Referer")},
      {"user_agent", names_of_header("User-Agent")}};
  for (const auto& [name, header] : derivation_.header_attributes) {
    if (!attributes_.contains(name)) continue;
    // Caddy and Traefik may have a field of their own by the attribute's name, such as "level".
    const Headings headings = names_of_header(header);
    add_preferred({headings[0], headings[1]}, as_attribute(name));
    add_fallbacks(headings, as_attribute(name));
  }
  for (const auto& [name, headings] : by_attribute) {
    const bool needed = name == "path" ? needs_target_ : attributes_.contains(name);
    if (needed && !derivation_.header_attributes.contains(name))
      add_fallbacks(headings, as_attribute(name));
  }
  if (attributes_.contains("ip"))
    add_fallbacks(names_of_header("X-Forwarded-For"), {.use = Use::forwarded_for});
}

void Fields::add_plain(const Headings& headings, const Meanings& meanings) {
  for (const std::string& heading : headings) {
    Meanings& known = meanings_[detail::as_keyword(heading)];
    if (std::ranges::count(known, Meaning::kPlain, &Meaning::rank) > 0) continue;
    std::ranges::copy_if(meanings, std::back_inserter(known),
                         [this](const Meaning& meaning) { return !is_mapped(meaning); });
  }
}

void Fields::add_preferred(const Headings& headings, Meaning meaning) {
  meaning.rank = Meaning::kPlain + static_cast<int>(headings.size()) + 1;
  add_fallbacks(headings, std::move(meaning));
}

void Fields::add_fallbacks(const Headings& headings, Meaning meaning) {
  if (is_mapped(meaning)) return;
  for (const std::string& heading : headings) {
    --meaning.rank;
    Meanings& known = meanings_[detail::as_keyword(heading)];
    if (std::ranges::none_of(known, [&](const Meaning& one) { return one.has_aim_of(meaning); }))
      known.push_back(meaning);
  }
}

}  // namespace sluice::replay
