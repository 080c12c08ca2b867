#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "rules/settlement.h"
#include "sluice/request.h"

// Reads the JSON of the HTTP API. Each reader throws BadRequest.
namespace sluice::wire {

inline constexpr std::size_t kMaxBodyBytes = 65'536;

class BadRequest : public std::invalid_argument {
 public:
  BadRequest(std::string field, const std::string& message)
      : std::invalid_argument(message), field_(std::move(field)) {}
  [[nodiscard]] const std::string& field() const { return field_; }

 private:
  std::string field_;
};

struct AcquireRequest {
  Attributes attributes;
  Cost cost;
  AcquireOptions options;
};

struct SettleRequest {
  std::string ticket;
  detail::Settlement settlement;
};

struct ResetRequest {
  Attributes attributes;
  std::vector<std::string> rules;
};

AcquireRequest read_acquire(std::string_view body);
SettleRequest read_settle(std::string_view body);
/// Returns the ticket.
std::string read_renew(std::string_view body);
/// Returns the id.
std::string read_cancel(std::string_view body);
ResetRequest read_reset(std::string_view body);

struct ExplainRequest {
  Attributes attributes;
  /// The text of an HTTP request, or empty.
  std::string raw;
};
ExplainRequest read_explain(std::string_view body);

}  // namespace sluice::wire
