#include "replay/request_builder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "replay/faults.h"
#include "replay/time_spellings.h"
#include "replay/words.h"
#include "rules/scalars.h"
#include "support/text.h"

namespace sluice::replay {
namespace {

constexpr std::size_t kFieldsKept = 500;
constexpr std::size_t kLongestFieldKept = 256;
constexpr std::size_t kNamesShown = 60;

std::string_view part_of(std::string_view value, Meaning::Part part) {
  if (part == Meaning::Part::whole) return value;
  if (value.find(' ') == std::string_view::npos) return {};
  const std::string_view method = take_word(value);
  return part == Meaning::Part::method ? method : take_word(value);
}

}  // namespace

const Meanings& RequestBuilder::meet(const std::string& field) {
  if (const auto known = met_.find(field); known != met_.end()) return *known->second;
  const Meanings& meanings = fields_.find(field);
  if (met_.size() < kFieldsKept && field.size() <= kLongestFieldKept)
    met_.emplace(field, &meanings);
  if (!meanings.empty()) met_with_meaning_.insert(detail::as_keyword(field));
  return meanings;
}

void RequestBuilder::start(std::int64_t line) {
  line_ = line;
  values_.clear();
}

void RequestBuilder::add(const Meaning& meaning, std::string_view value) {
  value = part_of(value, meaning.part);
  if (meaning.rank != Meaning::kPlain) value = unless_dash(value);
  // Caddy and Traefik write this for a credential. As a key, it would make all clients one.
  if (meaning.rank != Meaning::kPlain && value == "REDACTED") {
    if (redaction_note_.empty()) {
      redaction_note_ = fmt::format("line {} has REDACTED for {}; such values are left out", line_,
                                    detail::in_quotes(meaning.name));
    }
    return;
  }
  if (value.empty()) return;
  const auto place = std::ranges::find_if(values_, [&](const Value& other) {
    return other.meaning->rank == Meaning::kMapped &&
           (meaning.rank != Meaning::kMapped || other.meaning->term > meaning.term);
  });
  values_.insert(place, {&meaning, value});
}

bool RequestBuilder::has_more_than_time() const {
  return std::ranges::any_of(
      values_, [](const Value& value) { return value.meaning->use != Meaning::Use::time; });
}

bool RequestBuilder::is_outranked(const Meaning& meaning) const {
  return std::ranges::any_of(values_, [&](const Value& other) {
    return other.meaning->rank > meaning.rank && other.meaning->has_aim_of(meaning);
  });
}

std::string RequestBuilder::time() const {
  std::string time;
  for (const auto& [meaning, text] : values_) {
    if (meaning->use != Meaning::Use::time || is_outranked(*meaning)) continue;
    if (meaning->term > 0) {
      time.append(" ").append(text);
    } else {
      add_time_field(time, text);
    }
  }
  if (!time.empty()) return time;
  refuse_line(fields_.time_field() == "time"
                  ? "time is missing; if another field has it, say --map time=FIELD"
                  : "time is missing: there is no " + detail::in_quotes(fields_.time_field()));
}

void RequestBuilder::build(wire::AcquireRequest& request, Commas commas, bool address_may_be_list) {
  const auto& set = fields_.derivation().set;
  Origin origin;
  Cost sums;
  for (const auto& [meaning, text] : values_) {
    if (is_outranked(*meaning)) continue;
    const std::string& name = meaning->name;
    if (meaning->use == Meaning::Use::attribute) set(request.attributes, name, text);
    if (meaning->use == Meaning::Use::forwarded_for) origin.forwarded_for = text;
    if (meaning->use == Meaning::Use::address) {
      origin.address = text;
      origin.address_may_be_list = address_may_be_list || meaning->rank != Meaning::kPlain;
    }
    if (meaning->use != Meaning::Use::cost) continue;
    detail::Amount amount = read_logged_cost(name, text, commas);
    if (meaning->rank == Meaning::kMapped) {
      amount = std::min(amount + sums.find(name).value_or(0), detail::kMaxAmount + 1);
      sums.set(name, amount);
    }
    request.cost.set(name, amount);
  }
  if (origin.address.empty() && origin.forwarded_for.empty()) return;
  if (const std::string_view client = clients_.pick(origin, line_); !client.empty())
    set(request.attributes, "ip", client);
}

std::vector<std::string> RequestBuilder::fields_found() const {
  std::vector<std::string> names;
  for (const auto& [name, meanings] : met_) {
    if (!name.empty()) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> RequestBuilder::unmet_mappings() const {
  std::vector<std::string> complaints;
  for (const Mapping& mapping : fields_.mappings()) {
    for (const std::string& field : mapping.fields) {
      if (met_with_meaning_.contains(detail::as_keyword(field))) continue;
      complaints.push_back(fmt::format("--map {}: the field {} is never found; fields found: {}",
                                       mapping.name, detail::in_quotes(field),
                                       list_of_names(fields_found())));
    }
  }
  return complaints;
}

std::vector<std::string> RequestBuilder::notes() const {
  std::vector<std::string> notes;
  if (const std::optional<std::string> note = clients_.note()) notes.push_back(*note);
  if (!redaction_note_.empty()) notes.push_back(redaction_note_);
  return notes;
}

std::string list_of_names(const std::vector<std::string>& names) {
  if (names.empty()) return "none";
  std::vector<std::string> shown;
  for (const std::string& name : std::span(names).first(std::min(names.size(), kNamesShown))) {
    const std::string quoted = detail::in_quotes(name);
    shown.push_back(quoted.substr(1, quoted.size() - 2));
  }
  return fmt::format("{}{}", fmt::join(shown, ", "), shown.size() < names.size() ? ", ..." : "");
}

}  // namespace sluice::replay
