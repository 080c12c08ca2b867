#pragma once

#include "store/redis/topology/site.h"

namespace sluice::detail {

/// Warns, once each, of the settings of one server that would harm the limits.
class SettingWarnings {
 public:
  explicit SettingWarnings(const Site& site) : site_(site) {}

  /// Takes the reply to INFO memory.
  void check_eviction(const Address& address, Reply info);
  /// Asks the server, if some rule needs it. The connection must not outlive this.
  void check_expiry(const Address& address, Connection& connection);

 private:
  const Site& site_;
  bool warned_of_eviction_ = false;
  bool checked_expiry_ = false;
};

}  // namespace sluice::detail
