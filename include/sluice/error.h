#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace sluice {

/// A rule, rules file or store setting that cannot work. Thrown at construction, never per request.
class ConfigError final : public std::invalid_argument {
 public:
  ConfigError(std::string field, const std::string& message)
      : std::invalid_argument(message), field_(std::move(field)) {}

  /// The setting at fault, such as "limit" or "overrides[0].window"; empty if no single one is.
  [[nodiscard]] const std::string& field() const noexcept { return field_; }

 private:
  std::string field_;
};

}  // namespace sluice
