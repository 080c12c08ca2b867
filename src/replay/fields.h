#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "replay/derivation.h"
#include "replay/mapping.h"
#include "sluice/rule.h"

namespace sluice::replay {

/// One thing that a log's field is used for.
struct Meaning {
  enum class Use : std::uint8_t { time, attribute, address, forwarded_for, cost };
  /// Of a request line, like "GET / HTTP/1.1".
  enum class Part : std::uint8_t { whole, method, target };

  /// Most of the names that gateways use rank below this.
  static constexpr int kPlain = 0;
  static constexpr int kMapped = 100;

  Use use = Use::time;
  /// Of the attribute or the unit.
  std::string name;
  Part part = Part::whole;
  /// Among a request's fields that have the same aim, only those of the highest rank count.
  int rank = kPlain;
  /// Its place among the fields of its mapping.
  std::size_t term = 0;

  [[nodiscard]] bool has_aim_of(const Meaning& other) const {
    return use == other.use && name == other.name;
  }
  bool operator==(const Meaning&) const = default;
};
using Meanings = std::vector<Meaning>;

/// Knows which of a log's fields the rules use, and what for.
class Fields {
 public:
  /// Throws std::invalid_argument for a mapping that the rules have no use for.
  Fields(const std::vector<Rule>& rules, Derivation derivation, std::vector<Mapping> mappings = {});

  /// By a column's heading or a dotted JSON name, in any letter case.
  [[nodiscard]] const Meanings& find(std::string_view heading) const;

  [[nodiscard]] const Derivation& derivation() const { return derivation_; }
  [[nodiscard]] const std::vector<Mapping>& mappings() const { return mappings_; }
  /// What a trace must call its time.
  [[nodiscard]] const std::string& time_field() const { return time_field_; }

 private:
  using Headings = std::vector<std::string>;

  [[nodiscard]] Meaning meaning_of(const Mapping& mapping) const;
  [[nodiscard]] bool is_mapped(const Meaning& meaning) const;
  void add_mappings();
  void add_plain_names();
  void add_gateway_names();
  /// Leaves alone a heading that has a plain meaning already.
  void add_plain(const Headings& headings, const Meanings& meanings);
  /// These rank above the plain names, and those below. In each, the first ranks highest.
  void add_preferred(const Headings& headings, Meaning meaning);
  void add_fallbacks(const Headings& headings, Meaning meaning);

  Derivation derivation_;
  std::vector<Mapping> mappings_;
  std::set<std::string> attributes_;
  std::set<std::string> units_;
  /// Whether a rule uses the path, or something that comes from it.
  bool needs_target_ = false;
  std::string time_field_ = "time";
  Meanings mapped_;
  /// By keyword.
  std::map<std::string, Meanings> meanings_;
};

}  // namespace sluice::replay
