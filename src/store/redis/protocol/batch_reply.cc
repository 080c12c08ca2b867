#include "store/redis/protocol/batch_reply.h"

#include <fmt/format.h>

#include <map>

#include "store/redis/protocol/errors.h"
#include "store/redis/protocol/stored_state.h"
#include "store/redis/protocol/values.h"
#include "store/redis/protocol/wire.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

using Deliver = absl::FunctionRef<void(const CallPtr&, std::optional<Result>&&)>;

bool mentions(std::string_view text, std::string_view word) {
  return text.find(word) != std::string_view::npos;
}

/// The view of a sorted set has a retry time only for the cost that was sent.
bool has_true_retry_times(const Checks& sent, const Checks& own, const Result& result) {
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (is_sorted_set(own[i].claim.quota.algorithm) && result.outcomes[i].retry_after > 0 &&
        !result.outcomes[i].blocked && own[i].claim.cost != sent[i].claim.cost)
      return false;
  }
  return true;
}

/// A request that starts a block changes something, so it has to reach Redis.
bool may_start_block(const Checks& checks, const Result& peeked) {
  for (std::size_t i = 0; i < checks.size(); ++i) {
    const Outcome& outcome = peeked.outcomes[i];
    if (checks[i].claim.block && !outcome.fits && !outcome.blocked) return true;
  }
  return false;
}

/// The values of a reply, one after the other. lua/lone.lua packs its three into one string.
class Answers {
 public:
  struct Value {
    std::optional<std::int64_t> integer;
    std::optional<std::string_view> text;
  };

  explicit Answers(Reply reply) : reply_(reply), packed_(reply.text()) {}

  Value next() {
    const std::size_t place = next_++;
    if (!packed_) return {.integer = reply_[place].integer(), .text = reply_[place].text()};
    if (packed_->size() < 2 * sizeof(double) || place > 2) return {};
    const std::string_view rest = packed_->substr(place * sizeof(double));
    return place < 2 ? Value{.integer = read_double(rest)} : Value{.text = rest};
  }

 private:
  Reply reply_;
  std::optional<std::string_view> packed_;
  std::size_t next_ = 0;
};

class EntryReader {
 public:
  EntryReader(const Batch& batch, Reply reply, Micros now, Deliver deliver)
      : batch_(batch), reply_(reply), now_(now), deliver_(deliver) {
    answers_.next();
  }

  std::vector<int> take_bounced_slots() { return std::move(bounced_slots_); }

  void read(const Batch::Entry& entry) {
    const auto [verdict, error] = answers_.next();
    if (!verdict) {
      read_failure(entry, error.value_or("the reply is cut short"));
    } else if (*verdict == kLate) {
      tell_all(entry, std::nullopt);
    } else if (*verdict == kRepeated) {
      read_repeat(entry);
    } else if (entry.leader) {
      answer_follower(batch_.entries()[*entry.leader], entry.calls.front());
    } else {
      const auto tell_status = [&] { tell_plainly(entry, status_of(*verdict), 0); };
      for_verb(
          entry.operation(),
          [&](const Acquire& acquire) {
            read_decisions(entry, Intent::acquire, acquire.provisional, *verdict);
          },
          [&](const Peek&) { read_decisions(entry, Intent::peek, false, *verdict); },
          [&](const Reset&) { tell_status(); }, [&](const Settle&) { tell_status(); },
          [&](const Refund&) { tell_status(); }, [&](const Renew&) { tell_status(); },
          [&](const Attend&) { tell_plainly(entry, Status::ok, *verdict); }, [](const Aside&) {});
    }
    for (const CallPtr& follower : entry.followers) answer_follower(entry, follower);
  }

 private:
  static Status status_of(std::int64_t verdict) {
    if (verdict == kLeaseLost) return Status::lease_lost;
    if (verdict == kTurnKept) return Status::turn_kept;
    if (verdict == kAlreadySettled) return Status::already_settled;
    return verdict == kUnknownTicket ? Status::unknown_ticket : Status::ok;
  }

  void tell_all(const Batch::Entry& entry, const std::optional<Result>& result) {
    for (const CallPtr& call : entry.calls) deliver_(call, std::optional(result));
  }

  void tell_plainly(const Batch::Entry& entry, Status status, std::int64_t instances) {
    const Result result{.status = status, .now = now_, .instances = instances};
    tell_all(entry, result);
  }

  void refuse(const Batch::Entry& entry) {
    std::string rules;
    for (const Check& check : checks_of(entry.operation())) {
      rules += (rules.empty() ? " of rule " : " or ") + in_quotes(check.label.name);
    }
    tell_all(entry, Result{.status = Status::refused,
                           .error = fmt::format("a Redis key{} has the wrong type or an unknown "
                                                "format; reset it, or upgrade this instance",
                                                rules)});
  }

  void read_failure(const Batch::Entry& entry, std::string_view error) {
    // A missing permission is the only failure that can leave an entry half done.
    if (batch_.crosses_slots() && !mentions(error, kAgain) && !means_forbidden(error)) {
      // In a call for its slot alone, Redis itself says what is wrong or where the key has gone.
      bounced_slots_.push_back(entry.calls.front()->slot);
      tell_all(entry, std::nullopt);
    } else if (mentions(error, kAgain) || means_key_has_left(error)) {
      tell_all(entry, std::nullopt);
    } else if (mentions(error, kForeign) || mentions(error, "WRONGTYPE")) {
      refuse(entry);
    } else {
      tell_all(entry, Result{.status = Status::unavailable,
                             .error = fmt::format("the script failed: {}", error)});
    }
  }

  void read_repeat(const Batch::Entry& entry) {
    auto earlier = read_admission(answers_.next().text.value_or(""));
    if (!earlier) {
      refuse(entry);
      return;
    }
    tell_all(entry, Result{.status = Status::repeated, .now = now_, .earlier = std::move(earlier)});
  }

  void read_decisions(const Batch::Entry& entry, Intent intent, bool provisional,
                      std::int64_t admitted) {
    const Checks& checks = checks_of(entry.operation());
    absl::InlinedVector<std::string_view, 4> views(checks.size());
    for (const Check& check : checks) {
      if (check.claim.block) views.emplace_back();
    }
    for (std::string_view& view : views) view = answers_.next().text.value_or("");
    std::optional<Replica> replica = Replica::of(checks, views);
    if (!replica) {
      refuse(entry);
      return;
    }
    const bool was_denied = admitted < std::ssize(entry.calls);
    for (const CallPtr& call : entry.calls) {
      Result result;
      result.now = now_;
      result.admitted = replica->decide(checks, intent, now_, result.outcomes);
      if (result.admitted != (admitted-- > 0)) {
        result = {.status = Status::unavailable, .error = "the script and the client disagree"};
      } else if (provisional) {
        std::optional<Replica> untouched = Replica::of(checks, views);
        Outcomes refused;
        if (untouched) untouched->decide(checks, Intent::refuse, now_, refused);
        result.if_refused.assign(refused.begin(), refused.end());
      }
      deliver_(call, std::move(result));
    }
    if (was_denied && (!entry.followers.empty() || entry.leads_ids))
      denied_.emplace(&entry, std::move(*replica));
  }

  void answer_follower(const Batch::Entry& leader, const CallPtr& follower) {
    const auto found = denied_.find(&leader);
    const auto& acquire = std::get<Acquire>(*follower->operation);
    Result result{.now = now_};
    const bool is_denied =
        found != denied_.end() &&
        !found->second.decide(acquire.checks, Intent::peek, now_, result.outcomes);
    if (!is_denied || may_start_block(acquire.checks, result) ||
        !has_true_retry_times(checks_of(leader.operation()), acquire.checks, result)) {
      deliver_(follower, std::nullopt);
      return;
    }
    if (acquire.provisional)
      result.if_refused.assign(result.outcomes.begin(), result.outcomes.end());
    deliver_(follower, std::move(result));
  }

  const Batch& batch_;
  Reply reply_;
  Micros now_;
  Deliver deliver_;
  Answers answers_{reply_};
  std::vector<int> bounced_slots_;
  /// The counters of the entries that were denied and have followers.
  std::map<const Batch::Entry*, Replica> denied_;
};

}  // namespace

std::optional<Micros> time_of(Reply reply) {
  const std::optional<std::int64_t> time = Answers(reply).next().integer;
  return time && *time >= 0 && *time < (Micros{1} << 52) ? time : std::nullopt;
}

std::vector<int> read_batch_reply(const Batch& batch, Reply reply, Micros now, Deliver deliver) {
  EntryReader reader(batch, reply, now, deliver);
  for (const Batch::Entry& entry : batch.entries()) reader.read(entry);
  return reader.take_bounced_slots();
}

}  // namespace sluice::detail
