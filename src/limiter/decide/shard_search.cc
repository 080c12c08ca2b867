#include "limiter/decide/shard_search.h"

#include "rules/shards.h"
#include "support/thread.h"

namespace sluice::detail {
namespace {

/// One sharded check's way through its shards.
class ShardCursor {
 public:
  ShardCursor(std::size_t place, const Check& whole, std::int32_t first)
      : place_(place), whole_(whole), first_(first) {}

  /// Where the check stands in the request.
  [[nodiscard]] std::size_t place() const { return place_; }
  [[nodiscard]] bool is_at_last() const { return passed_ + 1 >= count(); }
  [[nodiscard]] bool saw_denial() const { return saw_denial_; }

  [[nodiscard]] Check present_shard() const {
    Check check = shard_of(whole_, (first_ + passed_) % count());
    check.shard.passed = passed_;
    // The store has said that the limit is running out, so no failure policy may add to it.
    if (saw_spent_shard_) check.label.policy.on_failure = OnFailure::deny;
    return check;
  }

  void skip() { ++passed_; }

  void pass(const Outcome& denial, Origin::Kind origin) {
    denials_ = with_earlier_denials(denial);
    saw_denial_ = true;
    saw_spent_shard_ = saw_spent_shard_ || origin == Origin::Kind::store;
    ++passed_;
  }

  /// Turns the present shard's outcome into that of the whole limit.
  [[nodiscard]] Outcome whole_outcome(Outcome outcome, Origin origin) const {
    const Amount capacity =
        origin.kind == Origin::Kind::failure_policy ? origin.limit : whole_.claim.quota.capacity();
    if (outcome.fits) {
      outcome.remaining = whole_remaining(present_shard(), outcome);
      outcome.excess += denials_.excess;
    } else {
      outcome = with_earlier_denials(outcome);
      // The shards that are large enough for this cost did not answer.
      if (outcome.retry_after == Outcome::kNever && could_ever_pass())
        outcome.retry_after = kSecond;
    }
    outcome.remaining = std::clamp<Amount>(capacity, 0, outcome.remaining);
    return outcome;
  }

 private:
  [[nodiscard]] std::int32_t count() const { return whole_.label.shortcuts.shards; }

  [[nodiscard]] bool could_ever_pass() const {
    const Amount cost = whole_.claim.cost;
    const Amount guard = whole_.label.shortcuts.guard_limit;
    return cost <= shard_of(whole_, 0).claim.quota.capacity() && (guard == 0 || cost <= guard);
  }

  [[nodiscard]] Outcome with_earlier_denials(Outcome denial) const {
    denial.remaining += denials_.remaining;
    denial.excess += denials_.excess;
    denial.reset_after = std::max(denial.reset_after, denials_.reset_after);
    const Micros earlier = denials_.retry_after;
    if (denial.retry_after == Outcome::kNever ||
        (earlier != Outcome::kNever && earlier < denial.retry_after))
      denial.retry_after = earlier;
    return denial;
  }

  std::size_t place_;
  const Check& whole_;
  std::int32_t first_;
  std::int32_t passed_ = 0;
  /// What the shards that denied said, taken together.
  Outcome denials_{.retry_after = Outcome::kNever};
  bool saw_denial_ = false;
  bool saw_spent_shard_ = false;
};

}  // namespace

class ShardSearch::Search : public std::enable_shared_from_this<Search> {
 public:
  Search(ShardSearch& stage, Request request, VerdictDone done)
      : stage_(stage),
        whole_(std::make_shared<const Checks>(request.checks)),
        request_(std::move(request)),
        done_(std::move(done)) {
    request_.put_off_attempts();
    for (std::size_t place = 0; place < whole_->size(); ++place) {
      const Check& check = (*whole_)[place];
      if (!is_sharded(check)) continue;
      // Waiters all take the same way, so that none overtakes another.
      const auto first = request_.has_waited ? 0 : jitter(check.label.shortcuts.shards - 1);
      cursors_.emplace_back(place, check, static_cast<std::int32_t>(first));
    }
  }

  void try_present_shards() {
    Request request = request_;
    for (const ShardCursor& cursor : cursors_)
      request.checks[cursor.place()] = cursor.present_shard();
    stage_.next().decide(std::move(request), [self = shared_from_this()](Verdict&& verdict) {
      self->on_verdict(std::move(verdict));
    });
  }

 private:
  void on_verdict(Verdict verdict) {
    degraded_ = degraded_ || verdict.degraded;
    const Outcomes of_shards = verdict.outcomes;
    const bool lost_after_denial = std::ranges::any_of(cursors_, [&](const ShardCursor& cursor) {
      return cursor.saw_denial() && verdict.origin_of(cursor.place()).kind == Origin::Kind::nobody;
    });
    widen(verdict);
    const bool is_final = verdict.admitted() || verdict.earlier || verdict.refused;
    const bool again = !is_final && move_on(verdict, of_shards);
    // A denial that is known outranks a shard that is silent.
    if (is_final || !lost_after_denial) best_ = std::move(verdict);
    if (again) {
      try_present_shards();
      return;
    }
    best_.degraded = degraded_;
    done_(std::move(best_));
  }

  void widen(Verdict& verdict) const {
    verdict.checks = whole_;
    if (verdict.earlier) return;
    for (const ShardCursor& cursor : cursors_) {
      Outcome& outcome = verdict.outcomes[cursor.place()];
      const Origin origin = verdict.origin_of(cursor.place());
      if (origin.kind != Origin::Kind::nobody) outcome = cursor.whole_outcome(outcome, origin);
    }
  }

  /// Leaves each shard that denied or was silent. Returns whether there is anything new to try.
  bool move_on(const Verdict& verdict, const Outcomes& of_shards) {
    const Context& context = stage_.context_;
    const bool in_time = context.timeout == 0 || context.clock.now() < request_.deadline;
    bool moved = false;
    for (ShardCursor& cursor : cursors_) {
      const Outcome& outcome = of_shards[cursor.place()];
      const Origin::Kind origin = verdict.origin_of(cursor.place()).kind;
      if (outcome.fits || cursor.is_at_last()) continue;
      if (origin == Origin::Kind::failure_policy || (origin == Origin::Kind::store && in_time)) {
        cursor.pass(outcome, origin);
        moved = true;
      } else if (in_time && context.store->is_partitioned()) {
        cursor.skip();
        moved = true;
      } else {
        degraded_ = true;
      }
    }
    return moved;
  }

  ShardSearch& stage_;
  const std::shared_ptr<const Checks> whole_;
  Request request_;
  VerdictDone done_;
  std::vector<ShardCursor> cursors_;
  /// The answer if the search ends now.
  Verdict best_;
  bool degraded_ = false;
};

bool ShardSearch::is_needed_for(const Request& request) const {
  return std::ranges::any_of(request.checks, is_sharded);
}

void ShardSearch::handle(Request&& request, VerdictDone&& done) {
  std::make_shared<Search>(*this, std::move(request), std::move(done))->try_present_shards();
}

}  // namespace sluice::detail
