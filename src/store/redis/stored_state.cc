#include "store/redis/stored_state.h"

#include "rules/bounds.h"
#include "store/receipt.h"
#include "support/bytes.h"

namespace sluice::detail {
namespace {

// A value starts with the format version in the high four bits and its kind in the low four.
constexpr int kVersion = 0x10;
constexpr int kAdmittedId = kVersion | 10;
constexpr Micros kLatestTime = Micros{1} << 53;
constexpr std::int64_t kShortIndexes = 65'536;

Micros read_time(ByteReader& in) { return in.integer(7, kLatestTime); }
Amount read_amount(ByteReader& in) { return in.integer(7, kMaxUsed); }

Bucket read_bucket(ByteReader& in, const Quota& quota) {
  return {.used = read_amount(in),
          .credit = in.integer(6, quota.window - 1),
          .time = read_time(in),
          .since = read_time(in)};
}

SlidingWindow read_sub_windows(ByteReader& in, const Quota& quota) {
  SlidingWindow state;
  const std::int64_t newest = read_time(in);
  in.require(Wide{newest} * quota.window <= Wide{kLatestTime} * quota.buckets);
  state.total = read_amount(in);
  Amount unseen = state.total;
  while (in.more()) {
    const std::int64_t age = (newest + kShortIndexes - in.integer(2)) % kShortIndexes;
    in.require(age <= newest);
    const Amount used = in.integer(7, unseen);
    state.parts.push_back({.index = newest - age, .used = used});
    unseen -= used;
  }
  in.require(unseen == 0);
  return state;
}

Counter read_value(ByteReader& in, const Quota& quota) {
  in.require(in.integer(1) == (kVersion | static_cast<int>(quota.algorithm)));
  switch (quota.algorithm) {
    case Algorithm::weighted_window:
      return WeightedWindow{
          .start = read_time(in), .previous = read_amount(in), .current = read_amount(in)};
    case Algorithm::sliding_window:
      return read_sub_windows(in, quota);
    case Algorithm::token_bucket:
      return TokenBucket{read_bucket(in, quota)};
    case Algorithm::leaky_bucket:
      return LeakyBucket{read_bucket(in, quota)};
    default:
      return FixedWindow{.end = read_time(in), .used = read_amount(in)};
  }
}

Counter read_summary(ByteReader& in) {
  return Summary{.live = read_amount(in),
                 .fits_at = read_time(in),
                 .ends_at = read_time(in),
                 .next = {.at = read_time(in), .serial = in.integer(6)}};
}

Outcome read_outcome(ByteReader& in) {
  return {.fits = in.varint(1) == 1,
          .remaining = in.varint(),
          .reset_after = in.varint(kLatestTime),
          .retry_after = in.varint(kLatestTime),
          .wait = in.varint(kLatestTime)};
}

}  // namespace

std::optional<Counter> read_view(const Quota& quota, std::string_view view) {
  const bool summary = is_sorted_set(quota.algorithm);
  if (view.empty() && !summary) return unused_counter(quota.algorithm);
  ByteReader in(view);
  Counter counter = summary ? read_summary(in) : read_value(in, quota);
  if (!in.finished()) return std::nullopt;
  return counter;
}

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
  admission->time = read_time(in);
  std::vector<std::string_view> views;
  while (in.more()) views.push_back(in.take(in.integer(3)));

  const std::optional<Checks> checks = read_receipt(admission->receipt);
  if (!in.finished() || !checks) return nullptr;
  if (admission->outcomes.size() == checks->size()) return admission;
  if (views.size() != checks->size()) return nullptr;
  std::optional<Replica> replica = Replica::of(*checks, views);
  if (!replica) return nullptr;
  replica->decide(*checks, Intent::acquire, admission->time, admission->outcomes);
  return admission;
}

}  // namespace sluice::detail
