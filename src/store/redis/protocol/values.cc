#include "store/redis/protocol/values.h"

#include "store/redis/protocol/wire.h"
#include "support/bytes.h"

namespace sluice::detail {
namespace {

constexpr std::int64_t kShortIndexes = 65'536;

Micros read_time(ByteReader& in) { return in.integer(7, kLatestTime); }
Amount read_amount(ByteReader& in) { return in.integer(7, kMaxUsed); }

Bucket read_bucket(ByteReader& in, const Quota& quota) {
  return {.used = read_amount(in),
          .credit = in.integer(6, quota.window - 1),
          .time = read_time(in),
          .since = read_time(in)};
}

WeightedWindow read_weighted(ByteReader& in, const Quota& quota) {
  const WeightedWindow state{
      .start = read_time(in), .previous = read_amount(in), .current = read_amount(in)};
  in.require(state.start % quota.window == 0);
  return state;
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
  in.require(in.integer(1) == tag_for(quota.algorithm));
  switch (quota.algorithm) {
    case Algorithm::weighted_window:
      return read_weighted(in, quota);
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

void write(ByteWriter& out, const FixedWindow& state) {
  out.integer(state.end, 7).integer(state.used, 7);
}

void write(ByteWriter& out, const WeightedWindow& state) {
  out.integer(state.start, 7).integer(state.previous, 7).integer(state.current, 7);
}

void write(ByteWriter& out, const Bucket& state) {
  out.integer(state.used, 7)
      .integer(state.credit, 6)
      .integer(state.time, 7)
      .integer(state.since, 7);
}

void write(ByteWriter& out, const SlidingWindow& state) {
  out.integer(state.parts.back().index, 7).integer(state.total, 7);
  for (const auto& [index, used] : state.parts) out.integer(index, 2).integer(used, 7);
}

void write(ByteWriter& out, const Summary& state) {
  out.integer(state.live, 7).integer(state.fits_at, 7).integer(state.ends_at, 7);
  out.integer(state.next.at, 7).integer(state.next.serial, 6);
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

std::string write_view(const Counter& counter) {
  ByteWriter out;
  if (!std::holds_alternative<Summary>(counter)) out.integer(tag_for(algorithm_of(counter)), 1);
  std::visit(
      [&](const auto& state) {
        if constexpr (requires { write(out, state); }) write(out, state);
      },
      counter);
  return out.take();
}

std::optional<ShareTerms> take_terms(std::string_view& view) {
  ByteReader in(view);
  // A summary starts with an amount, whose first byte is always lower than this tag.
  if (in.integer(1) != kShareTermsTag) return std::nullopt;
  const auto number = [&in] {
    const std::int64_t value = read_double(in.take(sizeof(double))).value_or(-1);
    return in.require(value >= 0) ? value : 0;
  };
  ShareTerms terms{
      .need = number(),
      .closed_until = number(),
      .longest_retry = number(),
      .standing = {.withheld = number(), .burst_withheld = number(), .member_used = number()}};
  Standing& standing = terms.standing;
  in.take(sizeof standing.share)
      .copy(reinterpret_cast<char*>(&standing.share), sizeof standing.share);
  standing.place = static_cast<std::uint8_t>(in.integer(1));
  standing.paused = in.integer(1) == 1;
  if (!in.require(standing.share >= 0 && standing.share <= 1)) return std::nullopt;
  view = in.rest();
  return terms;
}

std::string write_terms(const ShareTerms& terms) {
  const Standing& standing = terms.standing;
  ByteWriter out;
  const auto put = [&out](auto number) {
    out.raw({reinterpret_cast<const char*>(&number), sizeof number});
  };
  out.integer(kShareTermsTag, 1);
  for (const std::int64_t number :
       {terms.need, terms.closed_until, terms.longest_retry, standing.withheld,
        standing.burst_withheld, standing.member_used})
    put(static_cast<double>(number));
  put(standing.share);
  return out.integer(standing.place, 1).integer(standing.paused ? 1 : 0, 1).take();
}

std::optional<Block> read_block(std::string_view view) {
  if (view.empty()) return Block();
  ByteReader in(view);
  in.require(in.integer(1) == kBlockTag);
  const Block block{.end = read_time(in), .count = read_amount(in)};
  return in.finished() ? std::optional(block) : std::nullopt;
}

std::string write_block(const Block& block) {
  ByteWriter out;
  out.integer(kBlockTag, 1).integer(block.end, 7).integer(block.count, 7);
  return out.take();
}

}  // namespace sluice::detail
