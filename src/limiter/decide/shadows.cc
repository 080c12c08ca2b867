#include "limiter/decide/shadows.h"

namespace sluice::detail {
namespace {

bool is_shadow(const Check& check) { return check.claim.shadow; }

}  // namespace

bool Shadows::is_needed_for(const Request& request) const {
  return std::ranges::any_of(request.checks, is_shadow);
}

void Shadows::handle(Request&& request, VerdictDone&& done) {
  VerdictDone then = [this, again = request, done = std::move(done)](Verdict&& verdict) mutable {
    if (verdict.refused) {
      decide_without_shadows(std::move(again), std::move(done));
    } else {
      done(std::move(verdict));
    }
  };
  next().decide(std::move(request), std::move(then));
}

void Shadows::decide_without_shadows(Request request, VerdictDone done) {
  Checks& checks = request.checks;
  checks.erase(std::ranges::remove_if(checks, is_shadow).begin(), checks.end());
  next().decide(std::move(request), [done = std::move(done)](Verdict&& verdict) mutable {
    verdict.degraded = true;
    done(std::move(verdict));
  });
}

}  // namespace sluice::detail
