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

}  // namespace

std::optional<Replica> Replica::of(const Checks& checks, std::span<const std::string_view> views) {
  Replica replica;
  for (std::size_t i = 0; i < checks.size(); ++i) {
    std::optional<Counter> counter = read_view(checks[i].claim.quota, views[i]);
    if (!counter) return std::nullopt;
    replica.counters_.push_back(std::move(*counter));
  }
  return replica;
}

bool Replica::decide(const Checks& checks, Intent intent, Micros now, Outcomes& outcomes) {
  absl::InlinedVector<Question, 4> questions;
  for (std::size_t i = 0; i < checks.size(); ++i) {
    questions.push_back({.claim = &checks[i].claim, .counter = &counters_[i]});
  }
  outcomes.resize(checks.size());
  return detail::decide(questions, intent, now, outcomes);
}

std::string write_admission(const Admission& admission) {
  ByteWriter out;
  out.text(admission.request_digest).text(admission.receipt).varint(admission.ticketed ? 1 : 0);
  out.varint(std::ssize(admission.outcomes));
  for (const Outcome& outcome : admission.outcomes) {
    out.varint(outcome.fits ? 1 : 0).varint(outcome.remaining).varint(outcome.reset_after);
    out.varint(std::max<Micros>(0, outcome.retry_after)).varint(outcome.wait);
  }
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
  admission->time = in.integer(7, kLatestTime);
  std::vector<std::string_view> views;
  while (in.more()) views.push_back(in.take(in.integer(3)));

  const std::optional<Checks> checks = read_receipt(admission->receipt);
  if (!in.finished() || !checks) return nullptr;
  if (admission->outcomes.size() == checks->size()) return admission;
  if (views.size() != checks->size()) return nullptr;
  std::optional<Replica> replica = Replica::of(*checks, views);
  if (!replica) return nullptr;
  admission->from_counters = true;
  replica->decide(*checks, Intent::acquire, admission->time, admission->outcomes);
  return admission;
}

}  // namespace sluice::detail
