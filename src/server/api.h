#pragma once

#include <atomic>

#include "server/guard.h"
#include "server/http/message.h"
#include "sluice/limiter.h"

namespace sluice::server {

/// The routes of the HTTP API. Thread-safe.
class Api {
 public:
  Api(Store store, Limiter limiter, Guard guard, bool legacy_headers)
      : store_(std::move(store)),
        limiter_(std::move(limiter)),
        guard_(std::move(guard)),
        legacy_headers_(legacy_headers) {}

  void handle(const ExchangePtr& exchange) const;
  /// Makes /readyz fail, so that load balancers turn away.
  void announce_shutdown() { leaving_ = true; }

 private:
  void acquire(const ExchangePtr& exchange) const;
  void peek(const ExchangePtr& exchange) const;
  void settle(const ExchangePtr& exchange) const;
  void renew(const ExchangePtr& exchange) const;
  void reset(const ExchangePtr& exchange) const;
  void health(const ExchangePtr& exchange) const;
  void readiness(const ExchangePtr& exchange) const;

  Store store_;
  Limiter limiter_;
  Guard guard_;
  bool legacy_headers_;
  std::atomic<bool> leaving_ = false;
};

}  // namespace sluice::server
