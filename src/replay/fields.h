#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "sluice/request.h"
#include "sluice/rule.h"

namespace sluice::replay {

/// How the server turns an address and a request target into attributes.
struct Derivation {
  std::function<void(std::string_view address, Attributes&)> from_address;
  std::function<void(std::string_view target, Attributes&)> from_target;
  /// The attributes that the second can set.
  std::set<std::string> target_attributes;
};

/// Knows which of a log's fields the rules use, and what for.
class Fields {
 public:
  struct Field {
    enum class Use : std::uint8_t { none, time, attribute, address, target, cost };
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
