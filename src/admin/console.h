#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "admin/settings.h"

namespace sluice::admin {

class Client;

using AttributeMap = std::map<std::string, std::string>;

struct OverrideChange {
  std::string rule;
  AttributeMap attributes;
  /// None removes the override.
  std::optional<std::int64_t> limit;
  std::optional<std::int64_t> burst;
  std::optional<std::chrono::milliseconds> lifetime;
};

struct CreditChange {
  std::string rule;
  AttributeMap attributes;
  std::int64_t amount = 0;
  std::string id;
};

struct BanChange {
  AttributeMap attributes;
  bool lift = false;
  std::optional<std::chrono::milliseconds> lifetime;
  std::string note;
};

struct ResetChange {
  AttributeMap attributes;
  /// Empty for every rule that matches.
  std::vector<std::string> rules;
  /// Whether a rule without a key may be cleared.
  bool shared = false;
};

/// What an operator can ask of a running server. Each call prints its result, or throws
/// std::runtime_error.
class Console {
 public:
  /// Throws ConfigError.
  Console(const ServerSettings& server, Format format);

  /// Throws unless the rule counts money, for an amount that was given with a currency sign.
  void check_counts_money(const std::string& rule) const;

  void list_usage(const std::string& rule, double above) const;
  void list_overrides() const;
  void list_bans() const;

  void change(const OverrideChange& change) const;
  void change(const CreditChange& change) const;
  void change(const BanChange& change) const;
  void change(const ResetChange& change) const;

  /// Asks the server, or without one the rules in a file. `request` is raw HTTP.
  void explain(const AttributeMap& attributes, const std::optional<std::string>& request,
               const std::optional<std::string>& rules_file) const;

  void import_overrides(const std::string& path) const;
  void import_bans(const std::string& path) const;

 private:
  std::shared_ptr<const Client> client_;
  Format format_;
};

}  // namespace sluice::admin
