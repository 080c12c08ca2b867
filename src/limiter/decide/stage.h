#pragma once

#include "limiter/decide/context.h"
#include "limiter/decide/request.h"
#include "limiter/decide/verdict.h"

namespace sluice::detail {

/// One step on a request's way to the store. A stage knows the next one only by this interface, and
/// sees only the requests that need it. Thread-safe.
class Stage {
 public:
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  /// Gives the request to the first stage, from this one on, that it needs. Calls `done` exactly
  /// once, with no lock held: before returning, or later on any thread.
  void decide(Request&& request, VerdictDone&& done) {
    Stage* stage = this;
    while (!stage->is_needed_for(request)) stage = stage->next_;
    stage->handle(std::move(request), std::move(done));
  }

  // News from this instance, for stages that remember something between requests.

  /// Quota went back to this counter.
  virtual void on_refund(const std::string& /*key*/) {}
  virtual void on_reset(const Check& /*check*/) {}
  virtual void on_reload() {}
  virtual void on_shutdown() {}

 protected:
  /// Null for the last stage, which every request needs.
  explicit Stage(Stage* next) : next_(next) {}

  [[nodiscard]] Stage& next() const { return *next_; }

 private:
  [[nodiscard]] virtual bool is_needed_for(const Request& request) const = 0;
  virtual void handle(Request&& request, VerdictDone&& done) = 0;

  Stage* const next_;
};

}  // namespace sluice::detail
