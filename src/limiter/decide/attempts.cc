#include "limiter/decide/attempts.h"

#include "limiter/decide/ask_until.h"

namespace sluice::detail {
namespace {

bool counts_attempts(const Check& check) { return check.label.count == Count::attempts; }

std::vector<std::size_t> missed_attempts(const Verdict& verdict) {
  std::vector<std::size_t> places;
  if (verdict.repeated || verdict.is_undecided() || verdict.reason == Reason::id_conflict)
    return places;
  for (std::size_t i = 0; i < verdict.checks->size(); ++i) {
    const Check& check = (*verdict.checks)[i];
    if (counts_attempts(check) && check.claim.cost > 0 && check.claim.quota.limit > 0 &&
        verdict.outcomes[i].mark.at < 0 && !verdict.outcomes[i].blocked &&
        verdict.origin_of(i).kind != Origin::Kind::nobody)
      places.push_back(i);
  }
  return places;
}

/// Whether an attempt passed and took the last of a rule's room. Its outcome has no retry time.
bool took_last_room(const Verdict& charged) {
  for (std::size_t i = 0; charged.admitted() && i < charged.outcomes.size(); ++i) {
    if (charged.outcomes[i].remaining < (*charged.checks)[i].claim.cost) return true;
  }
  return false;
}

}  // namespace

bool Attempts::is_needed_for(const Request& request) const {
  return request.intent == Intent::acquire && std::ranges::any_of(request.checks, counts_attempts);
}

void Attempts::handle(Request&& request, VerdictDone&& done) {
  VerdictDone then = counting(request, std::move(done));
  next().decide(std::move(request), std::move(then));
}

VerdictDone Attempts::counting(const Request& request, VerdictDone done) {
  return [this, deadline = request.deadline + request.max_wait, stop = request.stop,
          done = std::move(done)](Verdict&& verdict) mutable {
    // Only a denial is worth delaying: the attempt moves its retry time.
    const bool waits = verdict.reason == Reason::over_limit && !stop.stop_requested();
    count_missed(std::move(verdict),
                 waits ? std::min(deadline, context_.store->next_deadline()) : 0, std::move(done));
  };
}

void Attempts::count_missed(Verdict verdict, Micros deadline, VerdictDone done) {
  const std::vector<std::size_t> places = missed_attempts(verdict);
  if (places.empty()) {
    done(std::move(verdict));
    return;
  }
  // The caller may be answered, and the limiter dropped, while the attempts are being charged.
  const KeepAlive alive = context_.keep_alive();
  Checks missed;
  for (const std::size_t place : places)
    missed.emplace_back((*verdict.checks)[place]).claim.counts_attempts = true;
  if (!verdict.first_answered) verdict.first_answered = context_.clock.now();
  ask_until<Verdict>(
      context_.clock, deadline,
      [&](VerdictDone charged) { charge(std::move(missed), std::move(charged)); },
      [places, verdict = std::move(verdict),
       done = std::move(done)](std::optional<Verdict> charged) mutable {
        const bool usable = charged && !verdict.admitted() &&
                            charged->degraded == verdict.degraded && !charged->is_undecided() &&
                            charged->outcomes.size() == places.size();
        for (std::size_t i = 0; usable && i < places.size(); ++i) {
          Outcome& outcome = verdict.outcomes[places[i]];
          const Outcome& later = charged->outcomes[i];
          if (later.blocked) outcome = later;
          outcome.remaining = later.remaining;
          outcome.excess = later.excess;
          outcome.reset_after = later.reset_after;
          if (later.retry_after != 0) outcome.retry_after = later.retry_after;
        }
        done(std::move(verdict));
      });
}

void Attempts::charge(Checks checks, VerdictDone done) {
  const Micros deadline = context_.store->next_deadline();
  next().decide({.checks = std::move(checks), .deadline = deadline, .ticketless = true},
                [this, alive = context_.keep_alive(), deadline,
                 done = std::move(done)](Verdict&& charged) mutable {
                  if (took_last_room(charged)) {
                    next().decide(
                        {.checks = *charged.checks, .intent = Intent::peek, .deadline = deadline},
                        std::move(done));
                  } else {
                    done(std::move(charged));
                  }
                });
}

}  // namespace sluice::detail
