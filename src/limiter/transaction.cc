#include "limiter/transaction.h"

#include "limiter/core.h"

namespace sluice::detail {
namespace {

bool was_admitted(const Part& part) {
  return part.result.status == Status::ok && part.result.admitted;
}

bool was_denied(const Part& part) {
  return part.result.status == Status::ok && !part.result.admitted;
}

/// A denial that is certain outranks a failure.
const Part* telling_part(const Parts& parts) {
  const auto* found = std::ranges::find_if(parts, was_denied);
  if (found == parts.end()) found = std::ranges::find_if_not(parts, was_admitted);
  return found == parts.end() ? parts.data() : found;
}

Verdict combine(const CorePtr& core, const Operation& whole, Parts parts) {
  Verdict verdict;
  for (Part& part : parts) {
    if (part.result.status != Status::unavailable) continue;
    verdict.degraded = true;
    const bool hopeless = std::ranges::any_of(parts, was_denied);
    core->fallback.decide(part, whole.verb == Verb::acquire && !hopeless);
  }
  if (parts.size() == 1) {
    verdict.result = parts.front().result;
  } else {
    verdict.result = telling_part(parts)->result;
    if (!verdict.result.admitted) give_back(core, parts);
    verdict.result.outcomes.assign(whole.checks.size(), Outcome());
    for (const Part& part : parts) {
      for (std::size_t i = 0; i < part.result.outcomes.size(); ++i) {
        verdict.result.outcomes[part.places[i]] = part.result.outcomes[i];
      }
    }
  }
  verdict.parts = std::move(parts);
  return verdict;
}

void run(const CorePtr& core, OperationPtr whole, VerdictDone done,
         std::optional<Result> first = std::nullopt) {
  Parts parts = split(*core->store, whole);
  if (first) {
    parts.front().result = std::move(*first);
    parts.front().answered = true;
  }
  run_parts(*core->store, std::move(parts),
            [core, whole = std::move(whole), done = std::move(done)](Parts&& answered) mutable {
              done(combine(core, *whole, std::move(answered)));
            });
}

/// A request whose id is in another partition than some of its rules.
///
/// The id is looked up first and written last. Writing it is the step that commits: of two copies
/// that race, one finds the other's record there and gives its own charges back.
class IdApart : public std::enable_shared_from_this<IdApart> {
 public:
  IdApart(CorePtr core, OperationPtr whole, VerdictDone done)
      : core_(std::move(core)),
        whole_(std::move(whole)),
        done_(std::move(done)),
        deadline_(deadline_of(*whole_, *core_->store)) {}

  void look_up() {
    // A silent partition for the id must leave the rules' partitions time to answer.
    const Micros early = deadline_ - (core_->store->timeout() / 2);
    ask({.verb = Verb::peek, .id = whole_->id, .deadline = early}, &IdApart::charge);
  }

 private:
  void ask(Operation operation, void (IdApart::*next)()) {
    const auto shared = std::make_shared<const Operation>(std::move(operation));
    const auto proceed = [self = shared_from_this(), shared, next](Result&& result) {
      if (result.status == Status::unavailable) {
        self->id_is_local_ = true;
        result = self->core_->fallback.execute(*shared);
      }
      // A commit that was sent twice finds its own record.
      const bool own =
          result.earlier && result.earlier->receipt == self->whole_->admission->receipt;
      if (result.status == Status::ok || own) {
        ((*self).*next)();
        return;
      }
      give_back(self->core_, self->verdict_.parts, Attempts::give_back);
      self->verdict_ = {.result = std::move(result)};
      self->finish();
    };
    if (id_is_local_) {
      proceed({.status = Status::unavailable});
    } else {
      core_->store->submit(shared, proceed);
    }
  }

  void charge() {
    auto rules = std::make_shared<Operation>(*whole_);
    rules->id = {};
    rules->admission = nullptr;
    rules->deadline = deadline_;
    run(core_, std::move(rules), [self = shared_from_this()](Verdict&& verdict) {
      self->verdict_ = std::move(verdict);
      self->verdict_.result.admitted ? self->commit() : self->look_again();
    });
  }

  // What denied the request may be the charge of its own twin.
  void look_again() {
    if (verdict_.degraded || whole_->verb != Verb::acquire) {
      finish();
    } else {
      ask({.verb = Verb::peek, .id = whole_->id, .deadline = deadline_}, &IdApart::finish);
    }
  }

  void commit() {
    auto admission = std::make_shared<Admission>(*whole_->admission);
    admission->outcomes = verdict_.result.outcomes;
    // A part that timed out has used up the deadline; the record is worth a little more.
    const Micros deadline =
        std::max(deadline_, core_->scheduler().now() + (core_->store->timeout() / 10));
    ask({.id = whole_->id, .admission = std::move(admission), .deadline = deadline},
        &IdApart::finish);
  }

  void finish() {
    verdict_.degraded = verdict_.degraded || id_is_local_;
    done_(std::move(verdict_));
  }

  CorePtr core_;
  OperationPtr whole_;
  VerdictDone done_;
  Micros deadline_;
  Verdict verdict_;
  bool id_is_local_ = false;
};

}  // namespace

void transact(const CorePtr& core, OperationPtr whole, VerdictDone done) {
  const Backend& store = *core->store;
  const auto apart = [&](const Check& check) {
    return store.partition(check.key) != store.partition(whole->id.key);
  };
  if (!whole->id.key.empty() && std::ranges::any_of(whole->checks, apart)) {
    std::make_shared<IdApart>(core, std::move(whole), std::move(done))->look_up();
  } else {
    run(core, std::move(whole), std::move(done));
  }
}

void resume_transaction(const CorePtr& core, OperationPtr whole, Result first, VerdictDone done) {
  run(core, std::move(whole), std::move(done), std::move(first));
}

void give_back(const CorePtr& core, Parts& parts, Attempts attempts) {
  for (Part& part : parts) {
    if (!was_admitted(part)) continue;
    if (part.local) {
      part.result.outcomes = core->fallback.give_back(part);
    } else if (part.operation->verb == Verb::acquire) {
      // Sent before the caller hears of the denial, so its next request comes after.
      core->store->submit(undoing(*part.operation, part.result.outcomes, attempts),
                          [core](Result&&) {});
      if (part.operation->provisional) part.result.outcomes = std::move(part.result.if_refused);
    }
    part.result.admitted = false;
  }
}

}  // namespace sluice::detail
