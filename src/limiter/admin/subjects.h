#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "rules/request_checks.h"
#include "rules/rule_set.h"
#include "sluice/request.h"

// Whom an override, a credit or a ban is about: how an operator names them, and how they are shown.
namespace sluice::detail {

/// As an amendment's details hold it.
struct Subject {
  /// Empty for a ban.
  std::string rule;
  /// A secret value is there only as its digest.
  Attributes attributes;
  std::string note;
};

std::string write_subject(const Subject& subject);
Subject read_subject(std::string_view details);
/// For a log line.
std::string describe(const Subject& subject);

/// Checks attributes that are to be stored.
std::optional<Fault> find_subject_fault(const Attributes& attributes);
/// A value as it is stored and listed.
std::string shown_value(const std::string& attribute, std::string_view value, bool ignores_case);

Fault unknown_rule(const RuleSet& rules, std::string_view name);

/// One key of a rule, as an operator names it.
struct StatedKey {
  Subject subject;
  /// What follows the stem in its counter's key.
  std::string values;
};

/// Says which key attribute is missing, if one is.
std::optional<Fault> read_stated_key(const RuleSpec& rule, const Attributes& attributes,
                                     StatedKey& key);

}  // namespace sluice::detail
