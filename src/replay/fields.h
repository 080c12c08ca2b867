#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "sluice/request.h"
#include "sluice/rule.h"

namespace sluice::replay {

/// How the server turns what a log states into attributes.
struct Derivation {
  std::function<void(Attributes&, std::string_view name, std::string_view value)> set;
  /// The attributes that come from a path with its query.
  std::set<std::string> target_attributes;
};

/// Knows which of a log's fields the rules use, and what for.
class Fields {
 public:
  struct Field {
    enum class Use : std::uint8_t { none, time, attribute, request_line, cost };
    Use use = Use::none;
    /// Of the attribute or the unit.
    std::string name;
  };

  Fields(const std::vector<Rule>& rules, Derivation derivation);

  /// By a column's heading or a JSON key, in any letter case.
  [[nodiscard]] Field find(std::string_view heading) const;
  /// An empty value sets nothing. Throws wire::BadRequest.
  void set(const Field& field, std::string_view value, Attributes& attributes, Cost& cost) const;

 private:
  Derivation derivation_;
  /// By keyword.
  std::map<std::string, Field> fields_;
};

}  // namespace sluice::replay
