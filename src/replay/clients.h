#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "replay/derivation.h"

namespace sluice::replay {

/// What a log says of where a request came from. Either text may be empty.
struct Origin {
  std::string_view address;
  std::string_view forwarded_for;
  /// Some gateways log X-Forwarded-For in the place of the address.
  bool address_may_be_list = false;
};

/// Picks each request's client among the addresses that a log has.
class Clients {
 public:
  explicit Clients(const Derivation& derivation) : derivation_(derivation) {}

  /// Valid until the next call.
  std::string_view pick(Origin origin, std::int64_t line);
  /// Says so if --trusted-proxy is missing, or changed nothing.
  [[nodiscard]] std::optional<std::string> note() const;

 private:
  const Derivation& derivation_;
  std::string client_;
  /// The first request that names an address besides the one that was taken.
  std::int64_t forwarded_line_ = 0;
  std::string taken_there_;
  bool any_picked_ = false;
  bool any_behind_proxy_ = false;
};

}  // namespace sluice::replay
