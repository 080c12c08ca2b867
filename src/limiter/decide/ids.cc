#include "limiter/decide/ids.h"

#include "limiter/decide/ask_until.h"
#include "limiter/decide/records.h"
#include "rules/shards.h"
#include "store/receipt.h"
#include "store/tombstone.h"

namespace sluice::detail {
namespace {

constexpr Micros kLockPoll = 2 * kMillisecond;

Micros age_of(const Result& found) { return std::max<Micros>(0, found.now - found.earlier->time); }

/// The verdict that the id's first request got, `age` later.
Verdict repeat_of(const Admission& first, Micros age) {
  Checks checks = read_receipt(first.receipt).value_or(Checks());
  Verdict verdict{.reason = Reason::ok, .repeated = true, .outcomes = first.outcomes, .age = age};
  verdict.outcomes.resize(checks.size(), {.fits = true});
  for (std::size_t i = 0; i < checks.size(); ++i) {
    Outcome& outcome = verdict.outcomes[i];
    if (first.from_counters) outcome.remaining = whole_remaining(checks[i], outcome);
    outcome.wait = std::max<Micros>(0, outcome.wait - age);
    checks[i].claim.quota = whole_quota(checks[i]);
  }
  verdict.checks = std::make_shared<const Checks>(std::move(checks));
  if (first.ticketed) verdict.receipt = first.receipt;
  return verdict;
}

/// What to record of an admission that the store did not record along with its charges.
Admission admission_of(const Verdict& verdict, const RequestId& id) {
  Admission admission{.request_digest = id.request_digest,
                      .ticketed = !verdict.receipt.empty(),
                      .outcomes = verdict.outcomes,
                      .has_marks = !verdict.charges.empty()};
  admission.receipt = admission.ticketed ? verdict.receipt : verdict.charges;
  if (admission.receipt.empty()) admission.receipt = write_receipt(*verdict.checks);
  for (std::size_t i = 0; i < admission.outcomes.size(); ++i) {
    const Origin origin = verdict.origin_of(i);
    if (origin.kind == Origin::Kind::store) continue;
    // A failure policy's mark is a place in this instance's memory, and its limit is a share.
    const Check& check = (*verdict.checks)[i];
    Outcome& outcome = admission.outcomes[i];
    outcome.mark = {.at = Mark::kUncounted};
    outcome.set_used(check.claim.quota, origin.used(check, outcome));
  }
  return admission;
}

}  // namespace

class Ids::Call : public std::enable_shared_from_this<Call> {
 public:
  Call(Ids& stage, Request request, RequestId id, VerdictDone done)
      : stage_(stage), request_(std::move(request)), id_(std::move(id)), done_(std::move(done)) {}

  void start() {
    if (answer_if_unrecorded()) return;
    id_.with_charges = std::ranges::all_of(request_.checks, [this](const Check& check) {
      return !store_.is_partitioned() ||
             (!is_sharded(check) &&
              store_.partition(check.key) == store_.partition(id_.record.key));
    });
    id_.with_charges ? charge() : lock_and_look_up();
  }

 private:
  [[nodiscard]] OperationPtr look_up() const {
    return make_operation(Peek{.id = id_.record, .request = checks()});
  }
  /// A copy, since the store may keep it after this call has ended.
  [[nodiscard]] std::shared_ptr<const Checks> checks() const {
    return std::make_shared<const Checks>(request_.checks);
  }
  [[nodiscard]] Check lock() const { return id_lock(id_.record, 2 * context_.timeout); }

  bool answer_if_unrecorded() {
    const Result found = stage_.unrecorded_.execute(Peek{.id = id_.record});
    if (!found.earlier) return false;
    degraded_ = true;
    repeat(*found.earlier, age_of(found));
    return true;
  }

  void lock_and_look_up() {
    // A silent partition for the id must leave the rules' partitions time to answer.
    const Micros half_time = request_.deadline - (context_.timeout / 2);
    const bool may_lock = !is_contended_ || context_.clock.now() < half_time;
    const Micros deadline = is_contended_ ? request_.deadline : half_time;
    if (!may_lock) {
      std::exchange(has_peeked_, true) ? await_holder() : peek_and_await_holder();
      return;
    }
    // The store runs these two in order, so the look-up finds whatever an earlier holder of the
    // lock has recorded. If it must send one again they can swap, and then `on_recorded` takes a
    // second charge back.
    awaited_ = 2;
    store_.submit(make_operation(Acquire{.checks = {lock()}, .request = checks()}), deadline,
                  [self = shared_from_this()](Result&& result) {
                    self->lock_result_ = std::move(result);
                    if (--self->awaited_ == 0) self->on_looked_up();
                  });
    store_.submit(look_up(), deadline, [self = shared_from_this()](Result&& result) {
      self->found_ = std::move(result);
      if (--self->awaited_ == 0) self->on_looked_up();
    });
  }

  /// Denials are not recorded, so each copy of a denied request needs the lock, and there may be
  /// more copies than time. A peek needs no lock, and gives such a copy its denial.
  void peek_and_await_holder() {
    stage_.next().decide({.checks = request_.checks,
                          .intent = Intent::peek,
                          .deadline = request_.deadline - (context_.timeout / 4)},
                         [self = shared_from_this()](Verdict&& peeked) {
                           if (peeked.reason == Reason::over_limit && !peeked.degraded)
                             self->peeked_denial_ = std::move(peeked);
                           self->await_holder();
                         });
  }

  /// It is too late to charge, but the lock's holder may still record its answer.
  void await_holder() {
    store_.submit(look_up(), request_.deadline, [self = shared_from_this()](Result&& result) {
      self->found_ = std::move(result);
      self->on_looked_up();
    });
  }

  void on_looked_up() {
    const bool locked_out = lock_result_.status == Status::ok && !lock_result_.admitted;
    if (found_.earlier) {
      repeat(*found_.earlier, age_of(found_));
    } else if (found_.status == Status::refused) {
      fail(found_.error);
    } else if (found_.status == Status::overloaded && !peeked_denial_) {
      unlock();
      fail(found_.error, Reason::overloaded);
    } else if (!locked_out) {
      degraded_ = found_.status != Status::ok;
      charge();
    } else if (const Micros next = context_.clock.now() + kLockPoll;
               found_.status == Status::ok && next < request_.deadline) {
      is_contended_ = true;
      context_.clock.at(next, [self = shared_from_this()] { self->lock_and_look_up(); });
    } else if (peeked_denial_) {
      verdict_ = std::move(*peeked_denial_);
      finish();
    } else {
      fail("another request with this id is still being decided");
    }
  }

  void charge() {
    Request request = request_;
    request.id = id_;
    request.revocable = true;
    stage_.next().decide(std::move(request), [self = shared_from_this()](Verdict&& verdict) {
      self->verdict_ = std::move(verdict);
      self->on_charged();
    });
  }

  void on_charged() {
    if (verdict_.earlier) {
      repeat(*verdict_.earlier, verdict_.age);
    } else if (verdict_.id_handled) {
      finish();
    } else if (!verdict_.admitted()) {
      on_denied();
    } else if (id_.with_charges) {
      record_here(recording());
    } else {
      record();
    }
  }

  void unlock() {
    if (lock_result_.admitted)
      store_.submit_in_background(make_operation(Reset{.checks = {lock()}}), [](Result&&) {});
  }

  void on_denied() {
    unlock();
    if (answer_if_unrecorded()) return;
    if (!id_.with_charges || verdict_.degraded) {
      finish();
      return;
    }
    // The denial was made in this process, but an id that was admitted before keeps its answer.
    store_.submit(look_up(), request_.deadline, [self = shared_from_this()](Result&& found) {
      self->degraded_ = found.status == Status::unavailable;
      if (found.status == Status::overloaded) {
        self->verdict_.reason = Reason::overloaded;
        self->verdict_.error = found.error;
      }
      found.earlier ? self->repeat(*found.earlier, age_of(found)) : self->finish();
    });
  }

  [[nodiscard]] Acquire recording() const {
    return {.id = id_.record,
            .admission = std::make_shared<const Admission>(admission_of(verdict_, id_))};
  }

  /// The record gets a whole timeout, however long the charges took, so that a retry finds it.
  void record() {
    const Acquire own = recording();
    ask_until<Result>(
        context_.clock, request_.deadline,
        [&](Completion recorded) {
          store_.submit_in_background(make_operation(own), std::move(recorded));
        },
        [self = shared_from_this(), own](const std::optional<Result>& result) {
          if (result && (result->status == Status::ok || result->earlier)) {
            self->degraded_ = false;
            self->on_recorded(own, *result);
          } else {
            self->record_here(own);
          }
        });
  }

  void record_here(const Acquire& own) {
    degraded_ = true;
    on_recorded(own, stage_.unrecorded_.execute(own));
  }

  void on_recorded(const Acquire& own, const Result& result) {
    // After a lost reply the record is sent again, and then the earlier record is this call's own.
    if (!result.earlier || result.earlier->receipt == own.admission->receipt) {
      finish();
      return;
    }
    if (is_tombstone(*result.earlier) && own.admission->has_marks) {
      take_back_unless_refunded(own.admission->receipt);
    } else {
      verdict_.take_back([](const Check&) { return true; });
    }
    repeat(*result.earlier, age_of(result));
  }

  /// If the record was sent twice, a cancel may have found it in between.
  void take_back_unless_refunded(const std::string& receipt) {
    const Checks charged = read_receipt(receipt).value_or(request_.checks);
    store_.submit_in_background(
        make_operation(Peek{.id = refund_permit(context_.settings, receipt, charged)}),
        [alive = alive_, own = Verdict{.undo = std::move(verdict_.undo)}](Result&& permit) mutable {
          if (!permit.earlier) own.take_back([](const Check&) { return true; });
        });
  }

  void repeat(const Admission& first, Micros age) {
    // A cancel is certain, wherever it was found.
    degraded_ = (degraded_ || verdict_.degraded) && !is_tombstone(first);
    const Reason refusal = is_tombstone(first) ? Reason::cancelled : Reason::id_conflict;
    verdict_ =
        first.request_digest == id_.request_digest ? repeat_of(first, age) : undecided(refusal);
    verdict_.id_cancelled = verdict_.reason == Reason::cancelled;
    finish();
  }

  void fail(std::string error, Reason reason = Reason::store_unavailable) {
    degraded_ = true;
    verdict_ = undecided(reason);
    verdict_.error = std::move(error);
    finish();
  }

  [[nodiscard]] Verdict undecided(Reason reason) const {
    Verdict verdict{.reason = reason,
                    .checks = std::make_shared<const Checks>(request_.checks),
                    .outcomes = Outcomes(request_.checks.size())};
    verdict.disown_outcomes();
    return verdict;
  }

  void finish() {
    verdict_.degraded = verdict_.degraded || degraded_;
    // The charges now belong to the id, even if this caller leaves: its retry will be given them.
    verdict_.undo.clear();
    std::exchange(done_, nullptr)(std::move(verdict_));
  }

  Ids& stage_;
  const Context& context_ = stage_.context_;
  const KeepAlive alive_ = context_.keep_alive();
  Backend& store_ = *context_.store;
  const Request request_;
  RequestId id_;
  VerdictDone done_;

  std::atomic<int> awaited_ = 0;
  Result lock_result_;
  Result found_;
  bool is_contended_ = false;
  bool has_peeked_ = false;
  std::optional<Verdict> peeked_denial_;
  Verdict verdict_;
  bool degraded_ = false;
};

bool Ids::is_needed_for(const Request& request) const {
  return request.id && !request.checks.empty();
}

void Ids::handle(Request&& request, VerdictDone&& done) {
  RequestId id = std::move(*request.id);
  std::make_shared<Call>(*this, std::move(request), std::move(id), std::move(done))->start();
}

}  // namespace sluice::detail
