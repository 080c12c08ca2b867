#include "store/redis/protocol/stored_state.h"

#include "rules/bounds.h"
#include "store/receipt.h"
#include "store/redis/protocol/values.h"
#include "support/bytes.h"

namespace sluice::detail {
namespace {

Outcome read_outcome(ByteReader& in) {
  return {.fits = in.varint(1) == 1,
          .remaining = in.varint(),
          .reset_after = in.varint(kLatestTime),
          .retry_after = in.varint(kLatestTime),
          .wait = in.varint(kLatestTime)};
}

// The addendum has what the outcomes of release 0.1 lack. That release reads a time and then views,
// and ignores the views once it has all the outcomes. So the addendum is a time of the client's and
// one view, whose end is the time that the script appends.
constexpr std::int64_t kAddendumTag = 0xFF;
constexpr int kTimeBytes = 7;

bool needs_addendum(const Admission& admission) {
  return admission.has_marks || std::ranges::any_of(admission.outcomes, [](const Outcome& one) {
           return one.excess != 0 || one.standing.withheld != 0;
         });
}

void write_addendum(ByteWriter& out, const Admission& admission, Micros likely_now) {
  ByteWriter view;
  view.integer(kAddendumTag, 1).varint(admission.has_marks ? 1 : 0);
  for (const Outcome& outcome : admission.outcomes) {
    view.varint(outcome.excess < 0 ? 1 : 0).varint(std::abs(outcome.excess));
    view.varint(outcome.mark.at - Mark::kUncounted).varint(outcome.mark.serial);
    view.varint(outcome.standing.withheld);
  }
  const std::string bytes = view.take();
  out.integer(likely_now, kTimeBytes).integer(std::ssize(bytes) + kTimeBytes, 3).raw(bytes);
}

/// False if it is unreadable. Any other view is left alone.
bool read_addendum(std::string_view view, Admission& admission) {
  ByteReader in(view);
  if (in.integer(1) != kAddendumTag) return true;
  admission.has_marks = in.varint(1) == 1;
  for (Outcome& outcome : admission.outcomes) {
    const Amount sign = in.varint(1) == 1 ? -1 : 1;
    outcome.excess = sign * in.varint(INT64_MAX / 2);
    outcome.mark = {.at = in.varint() + Mark::kUncounted, .serial = in.varint()};
    outcome.standing.withheld = in.varint(kMaxAmount);
  }
  admission.time = in.integer(kTimeBytes, kLatestTime);
  return in.finished();
}

}  // namespace

std::optional<Replica> Replica::of(const Checks& checks, std::span<const std::string_view> views) {
  Replica replica;
  for (std::size_t i = 0; i < checks.size(); ++i) {
    const Claim& claim = checks[i].claim;
    std::string_view view = views[i];
    if (claim.sharing) {
      const std::optional<ShareTerms> terms = take_terms(view);
      if (!terms || terms->standing.withheld >= std::max<Amount>(1, claim.quota.limit) ||
          terms->standing.burst_withheld > claim.quota.depth)
        return std::nullopt;
      replica.terms_.push_back(*terms);
    }
    std::optional<Counter> counter = read_view(claim.quota, view);
    if (!counter) return std::nullopt;
    replica.counters_.push_back(std::move(*counter));
  }
  for (const std::string_view view : views.subspan(checks.size())) {
    const std::optional<Block> block = read_block(view);
    if (!block) return std::nullopt;
    replica.blocks_.push_back(*block);
  }
  return replica;
}

bool Replica::decide(const Checks& checks, Intent intent, Micros now, Outcomes& outcomes) {
  absl::InlinedVector<Question, 4> questions;
  std::size_t next_block = 0;
  std::size_t next_terms = 0;
  for (std::size_t i = 0; i < checks.size(); ++i) {
    questions.push_back({.claim = &checks[i].claim, .counter = &counters_[i]});
    if (checks[i].claim.block) questions.back().block = &blocks_.at(next_block++);
    if (checks[i].claim.sharing) questions.back().terms = &terms_.at(next_terms++);
  }
  outcomes.resize(checks.size());
  return detail::decide(questions, intent, now, outcomes);
}

std::string write_admission(const Admission& admission, Micros likely_now) {
  ByteWriter out;
  out.text(admission.request_digest).text(admission.receipt).varint(admission.ticketed ? 1 : 0);
  out.varint(std::ssize(admission.outcomes));
  for (const Outcome& outcome : admission.outcomes) {
    out.varint(outcome.fits ? 1 : 0).varint(outcome.remaining).varint(outcome.reset_after);
    out.varint(std::max<Micros>(0, outcome.retry_after)).varint(outcome.wait);
  }
  if (needs_addendum(admission)) write_addendum(out, admission, likely_now);
  return out.take();
}

std::shared_ptr<const Admission> read_admission(std::string_view record) {
  ByteReader in(record);
  in.require(in.integer(1) == kAdmittedId);
  auto admission = std::make_shared<Admission>();
  admission->request_digest = in.text();
  admission->receipt = in.text();
  admission->ticketed = in.varint(1) == 1;
  for (auto count = in.varint(kMaxMatchingRules); count > 0; --count) {
    admission->outcomes.push_back(read_outcome(in));
  }
  admission->time = in.integer(kTimeBytes, kLatestTime);
  std::vector<std::string_view> views;
  while (in.more()) views.push_back(in.take(in.integer(3)));

  const std::optional<Checks> checks = read_receipt(admission->receipt);
  if (!in.finished() || !checks) return nullptr;
  if (admission->outcomes.size() == checks->size())
    return views.empty() || read_addendum(views.front(), *admission) ? admission : nullptr;
  if (views.size() != checks->size()) return nullptr;
  std::optional<Replica> replica = Replica::of(*checks, views);
  if (!replica) return nullptr;
  admission->from_counters = true;
  replica->decide(*checks, Intent::acquire, admission->time, admission->outcomes);
  return admission;
}

}  // namespace sluice::detail
