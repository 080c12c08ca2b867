#include "limiter/decide/shadows.h"

namespace sluice::detail {
namespace {

bool is_shadow(const Check& check) { return check.claim.shadow; }

}  // namespace

void Shadows::decide(Request&& request, VerdictDone&& done) {
  if (std::ranges::none_of(request.checks, is_shadow)) {
    next_.decide(std::move(request), std::move(done));
    return;
  }
  VerdictDone then = [this, again = request, done = std::move(done)](Verdict&& verdict) mutable {
    if (verdict.refused) {
      decide_without_shadows(std::move(again), std::move(done));
    } else {
      done(std::move(verdict));
    }
  };
  next_.decide(std::move(request), std::move(then));
}

void Shadows::decide_without_shadows(Request request, VerdictDone done) {
  Checks& checks = request.checks;
  checks.erase(std::ranges::remove_if(checks, is_shadow).begin(), checks.end());
  next_.decide(std::move(request), [done = std::move(done)](Verdict&& verdict) mutable {
    verdict.degraded = true;
    done(std::move(verdict));
  });
}

}  // namespace sluice::detail
