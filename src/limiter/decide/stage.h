#pragma once

#include "limiter/decide/context.h"
#include "limiter/decide/request.h"
#include "limiter/decide/verdict.h"

namespace sluice::detail {

/// One step on a request's way to the store. A stage knows the next one only by this interface, and
/// passes on untouched any request that it has nothing to do for. Thread-safe.
class Stage {
 public:
  Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  /// Calls `done` exactly once, with no lock held: before returning, or later on any thread.
  virtual void decide(Request&& request, VerdictDone&& done) = 0;

  // News from this instance, for stages that remember something between requests.

  /// Quota went back to this counter.
  virtual void on_refund(const std::string& /*key*/) {}
  virtual void on_reset(const Check& /*check*/) {}
  virtual void on_reload() {}
  virtual void on_shutdown() {}
};

}  // namespace sluice::detail
