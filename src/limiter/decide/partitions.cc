#include "limiter/decide/partitions.h"

#include "limiter/decide/records.h"
#include "rules/shards.h"
#include "store/receipt.h"

namespace sluice::detail {
namespace {

/// A denial that is certain outranks a failure.
const Part& telling_part(const Parts& parts) {
  const auto* found = std::ranges::find_if(parts, &Part::was_denied);
  if (found == parts.end()) found = std::ranges::find_if_not(parts, &Part::was_admitted);
  return found == parts.end() ? parts.front() : *found;
}

/// A store that is only busy still has the counters, and a local share on top of them would break
/// the limit. But a shadow rule must not deny.
bool needs_failure_policy(const Part& part) {
  return part.result.status == Status::unavailable ||
         (part.result.status == Status::overloaded &&
          std::ranges::all_of(checks_of(*part.operation),
                              [](const Check& check) { return check.claim.shadow; }));
}

std::vector<Origin> origins_of(const Parts& parts, std::size_t checks) {
  std::vector<Origin> origins(checks);
  for (const Part& part : parts) {
    for (std::size_t i = 0; i < part.places.size(); ++i) {
      Origin& origin = origins[part.places[i]];
      if (part.result.status != Status::ok) {
        origin.kind = Origin::Kind::nobody;
      } else if (part.local) {
        const Quota quota = whole_quota(checks_of(*part.local)[i]);
        origin = {.kind = Origin::Kind::failure_policy,
                  .limit = quota.limit,
                  .room = quota.limit > 0 ? quota.unused_room() : 0};
      }
    }
  }
  return origins;
}

}  // namespace

/// One try at one request.
class Partitions::Transaction {
 public:
  using Ptr = std::shared_ptr<Transaction>;

  Transaction(Partitions& stage, Request&& request, VerdictDone&& done)
      : stage_(stage),
        done_(std::move(done)),
        operation_(take_operation(request)),
        deadline_(request.deadline),
        revocable_(request.revocable) {}

  static void start(Ptr self) {
    const Context& context = self->stage_.context_;
    Backend& store = *context.store;
    // A store without a timeout answers before this returns.
    if (context.timeout > 0) self->alive_ = context.keep_alive();
    OperationPtr whole(self, &self->operation_);
    if (!is_in_one_partition(store, *self->checks_)) {
      run(self, split(store, whole));
      return;
    }
    const Micros deadline = self->deadline_;
    store.submit(std::move(whole), deadline,
                 [self = std::move(self)](Result&& result) { on_whole(self, std::move(result)); });
  }

 private:
  /// Also sets `receipt_` and `charges_`.
  Operation take_operation(Request& request) {
    if (request.intent == Intent::peek) return Peek{.checks = std::move(request.checks)};
    const bool ticketed = request.wants_ticket();
    const bool with_id = request.id && request.id->with_charges;
    if (request.id && !ticketed && !with_id) charges_ = write_receipt(request.checks);
    if (ticketed || with_id) return take_recording_acquire(request, ticketed, with_id);
    return Operation(std::in_place_type<Acquire>, std::move(request.checks), std::nullopt,
                     std::nullopt, nullptr, false, nullptr);
  }

  Acquire take_recording_acquire(Request& request, bool ticketed, bool with_id) {
    Acquire acquire{.checks = std::move(request.checks)};
    std::string receipt = write_receipt(acquire.checks);
    if (with_id) {
      acquire.id = request.id->record;
      acquire.admission = std::make_shared<const Admission>(Admission{
          .request_digest = request.id->request_digest, .receipt = receipt, .ticketed = ticketed});
    }
    if (ticketed) {
      acquire.ticket = ticket_record(stage_.context_.settings, receipt, acquire.checks);
      receipt_ = std::move(receipt);
    }
    return acquire;
  }

  static void on_whole(const Ptr& self, Result&& result) {
    if (result.status == Status::ok && !self->revocable_) {
      self->finish(self->verdict_on(self, std::move(result)));
    } else {
      treat_as_one_part(self, std::move(result));
    }
  }

  static void treat_as_one_part(const Ptr& self, Result&& result) {
    Parts parts = split(*self->stage_.context_.store, {self, &self->operation_});
    self->recognise_own_record(result);
    parts.front().result = std::move(result);
    parts.front().answered = true;
    run(self, std::move(parts));
  }

  /// A request that was sent again after a lost reply finds the record that it wrote itself.
  void recognise_own_record(Result& result) const {
    if (!result.earlier ||
        result.earlier->receipt != std::get<Acquire>(operation_).admission->receipt)
      return;
    const Micros age = std::max<Micros>(0, result.now - result.earlier->time);
    result = {.admitted = true, .outcomes = result.earlier->outcomes};
    for (Outcome& outcome : result.outcomes) outcome.wait = std::max<Micros>(0, outcome.wait - age);
  }

  static void run(const Ptr& self, Parts parts) {
    run_parts(*self->stage_.context_.store, std::move(parts), self->deadline_,
              [self](Parts&& answered) { self->finish(self->combine(self, std::move(answered))); });
  }

  Verdict combine(const Ptr& self, Parts parts) {
    bool degraded = false;
    for (Part& part : parts) {
      degraded = degraded || (part.result.status != Status::ok && !part.result.earlier);
      if (needs_failure_policy(part))
        stage_.fallback_.decide(part, std::ranges::none_of(parts, &Part::was_denied));
    }
    Result result = telling_part(parts).result;
    result.outcomes.assign(checks_->size(), Outcome());
    for (Part& part : parts) {
      if (!result.admitted && part.was_admitted()) retract(part, result.status);
      for (std::size_t i = 0; i < part.result.outcomes.size(); ++i)
        result.outcomes[part.places[i]] = part.result.outcomes[i];
    }
    Verdict verdict = verdict_on(self, std::move(result));
    if (degraded) {
      verdict.degraded = true;
      verdict.id_handled = false;
      verdict.origins = origins_of(parts, checks_->size());
    }
    if (revocable_ && verdict.admitted()) {
      verdict.undo.emplace_back([&stage = stage_, parts = std::move(parts)](CheckFilter wanted) {
        for (const Part& part : parts) stage.take_back(part, wanted);
      });
    }
    return verdict;
  }

  /// For a part that was admitted while another was not. The refund is sent before the caller hears
  /// of the denial, so the caller's next request finds the quota there.
  void retract(Part& part, Status of_request) {
    // An attempt counts even if it is denied. If the store could not use a key, the request may be
    // sent again without it, and counts then.
    const auto is_returned = [&](const Check& check) {
      return !check.claim.counts_attempts || of_request == Status::refused;
    };
    stage_.take_back(part, is_returned);
    Result& result = part.result;
    for (std::size_t i = 0; i < result.if_refused.size(); ++i) {
      const bool stays = !is_returned(checks_of(*part.operation)[i]);
      result.if_refused[i].mark = stays ? result.outcomes[i].mark : Mark{.at = Mark::kUncounted};
      result.outcomes[i] = result.if_refused[i];
    }
  }

  Verdict verdict_on(const Ptr& self, Result&& result) {
    const auto* acquire = std::get_if<Acquire>(&operation_);
    Verdict verdict;
    verdict.id_handled = acquire != nullptr && acquire->id;
    verdict.checks = {self, checks_};
    verdict.outcomes = std::move(result.outcomes);
    if (result.admitted) {
      verdict.reason = Reason::ok;
      if (!receipt_.empty()) verdict.receipt = std::move(receipt_);
      if (!charges_.empty()) verdict.charges = std::move(charges_);
    } else if (result.earlier) {
      verdict.age = std::max<Micros>(0, result.now - result.earlier->time);
      verdict.earlier = std::move(result.earlier);
    } else if (result.status != Status::ok) {
      verdict.reason =
          result.status == Status::overloaded ? Reason::overloaded : Reason::store_unavailable;
      verdict.refused = result.status == Status::refused;
      verdict.error = std::move(result.error);
    }
    return verdict;
  }

  /// The store may keep the operation a while longer, but that must not keep the limiter.
  void finish(Verdict&& verdict) {
    const KeepAlive alive = std::move(alive_);
    done_(std::move(verdict));
    done_ = nullptr;
  }

  Partitions& stage_;
  KeepAlive alive_;
  VerdictDone done_;
  std::string receipt_;
  std::string charges_;
  const Operation operation_;
  const Checks* const checks_ = &checks_of(operation_);
  Micros deadline_;
  bool revocable_;
};

void Partitions::handle(Request&& request, VerdictDone&& done) {
  if (request.checks.empty()) {
    static const Checks none;
    done({.reason = Reason::ok, .checks = {KeepAlive(), &none}});
    return;
  }
  if (context_.timeout > 0 || request.revocable) {
    Transaction::start(std::make_shared<Transaction>(*this, std::move(request), std::move(done)));
    return;
  }
  // The store answers at once and no stage keeps the verdict, so nothing needs to own this.
  Transaction transaction(*this, std::move(request), std::move(done));
  Transaction::start({KeepAlive(), &transaction});
}

void Partitions::on_reset(const Check& check) {
  take_backs_.forget(check.key);
  fallback_.reset(check);
}

void Partitions::take_back(const Part& part, CheckFilter wanted) {
  if (part.local) {
    fallback_.take_back(part, wanted);
  } else if (const auto* acquire = std::get_if<Acquire>(part.operation.get())) {
    take_backs_.take_back(*acquire, part.result.outcomes, wanted);
  }
}

}  // namespace sluice::detail
