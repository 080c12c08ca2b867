#include "store/receipt.h"

#include "rules/bounds.h"
#include "rules/keys.h"
#include "rules/sharing.h"
#include "support/bytes.h"
#include "support/crypto.h"

namespace sluice::detail {
namespace {

constexpr std::int64_t kFormat = 1;
constexpr std::size_t kNonceBytes = 16;

enum Flag : std::uint8_t {
  kShadow = 1,
  kAttempts = 2,
  kSuccesses = 4,
  kFromFirstRequest = 8,
  kStrict = 16,
  kFailures = 32,
  kClearsOnSuccess = 64,
  /// The rule counts attempts, though this charge may not have been one.
  kRuleCountsAttempts = 128,
};

// A shard's place in its limit follows the flags, and then the limit's source, in bits that
// release 0.1 ignores.
constexpr int kFlagBits = 8;
constexpr int kShardFieldBits = 7;
constexpr int kSourceShift = kFlagBits + (5 * kShardFieldBits);

std::int64_t pack_shard(const Shard& shard) {
  if (shard.count == 0) return 0;
  std::int64_t packed = 0;
  for (const Amount field : {shard.whole_depth % shard.count, shard.whole_limit % shard.count,
                             Amount{shard.passed}, Amount{shard.number}, Amount{shard.count}})
    packed = (packed << kShardFieldBits) | field;
  return packed;
}

Shard unpack_shard(std::int64_t packed, const Quota& part) {
  const auto next_field = [&] {
    return static_cast<std::int32_t>(std::exchange(packed, packed >> kShardFieldBits) %
                                     (1 << kShardFieldBits));
  };
  Shard shard{.count = next_field(), .number = next_field(), .passed = next_field()};
  const auto whole_of = [&](Amount amount, Amount remainder) {
    const Amount whole = ((amount - (shard.number < remainder ? 1 : 0)) * shard.count) + remainder;
    return std::clamp<Amount>(whole, 0, kMaxAmount);
  };
  shard.whole_limit = whole_of(part.limit, next_field());
  shard.whole_depth = whole_of(part.depth, next_field());
  return shard;
}

int flags_of(const Check& check) {
  const Claim& claim = check.claim;
  return (claim.shadow ? kShadow : 0) | (claim.counts_attempts ? kAttempts : 0) |
         (check.label.count == Count::successes ? kSuccesses : 0) |
         (check.label.count == Count::failures ? kFailures : 0) |
         (check.label.count == Count::attempts ? kRuleCountsAttempts : 0) |
         (check.label.clears_on_success ? kClearsOnSuccess : 0) |
         (claim.quota.from_first_request ? kFromFirstRequest : 0) |
         (claim.quota.strict ? kStrict : 0);
}

void write_quota(ByteWriter& out, const Quota& quota) {
  out.varint(static_cast<int>(quota.algorithm))
      .varint(quota.limit)
      .varint(quota.window / kMillisecond)
      .varint(quota.buckets)
      .varint(quota.calendar.in_use() ? quota.calendar.anchor : quota.depth)
      .varint(quota.depth_fraction)
      .varint(static_cast<int>(quota.calendar.unit));
  if (quota.calendar.in_use()) out.varint(quota.calendar.months).text(quota.calendar.zone->name());
}

Quota read_quota(ByteReader& in) {
  Quota quota;
  quota.algorithm = static_cast<Algorithm>(in.varint(kLastAlgorithm));
  quota.limit = in.varint(kMaxAmount);
  quota.window = in.varint(kMaxWindow / kMillisecond) * kMillisecond;
  quota.buckets = static_cast<std::int32_t>(in.varint(std::min<Micros>(kMaxBuckets, quota.window)));
  quota.depth = in.varint(kMaxAmount);
  quota.depth_fraction = in.varint(quota.window - 1);
  in.require(quota.algorithm >= Algorithm::fixed_window && quota.window > 0 &&
             (quota.buckets > 0) == (quota.algorithm == Algorithm::sliding_window));

  Calendar& calendar = quota.calendar;
  calendar.unit = static_cast<Calendar::Unit>(in.varint(static_cast<int>(Calendar::Unit::month)));
  if (calendar.in_use()) {
    calendar.anchor = std::exchange(quota.depth, 0);
    calendar.months = static_cast<std::uint8_t>(in.varint(12));
    calendar.zone = find_time_zone(std::string(in.text()));
    in.require(calendar.zone != nullptr &&
               (calendar.months > 0) == (calendar.unit == Calendar::Unit::month));
  }
  return quota;
}

// A check's sharing follows its rule's name and a zero byte. Release 0.1 takes all that for the
// name of a rule that it does not have, and settles the counter alone.
std::string name_and_sharing(const Check& check) {
  if (!check.claim.sharing) return check.label.name;
  const auto& [adapt, fair] = *check.claim.sharing;
  ByteWriter out;
  out.raw(check.label.name).integer(0, 1).varint(adapt ? 1 : 0).varint(fair ? 1 : 0);
  if (adapt) out.varint(adapt->floor).text(adapt->account);
  if (fair) out.text(fair->name).varint(fair->id).varint(fair->weight).varint(fair->headroom);
  return out.take();
}

/// Moves the sharing, if there is any, out of the name. False if it is unreadable.
bool take_sharing(Check& check) {
  std::string& name = check.label.name;
  const std::size_t end = name.find('\0');
  if (end == std::string::npos) return true;
  ByteReader in(std::string_view(name).substr(end + 1));
  const auto key_ending = [&in] { return std::string(in.take(in.varint(kMaxMemberBytes))); };
  const bool adapts = in.varint(1) == 1;
  const bool is_fair = in.varint(1) == 1;
  Sharing sharing;
  if (adapts) sharing.adapt = {.floor = in.varint(kMaxAmount), .account = key_ending()};
  if (is_fair) {
    sharing.fair = {.name = key_ending(),
                    .id = in.varint(Membership::kMaxId),
                    .weight = std::max<std::int64_t>(1, in.varint(Membership::kMaxWeight)),
                    .headroom = in.varint(Membership::kWholeCapacity)};
  }
  const bool is_good = in.finished() && can_be_shared(check.claim.quota.algorithm) &&
                       !check.claim.counts_attempts && !check.label.clears_on_success;
  name.resize(end);
  check.claim.sharing = std::make_shared<const Sharing>(std::move(sharing));
  return is_good;
}

Check read_check(ByteReader& in) {
  Check check;
  check.key = in.text();
  in.require(check.key.size() > 5 && check.key[0] == '{' && check.key.find('}') == 4);
  check.label.name = in.text();
  check.label.unit = in.text();
  check.label.variant = in.varint();
  check.claim.cost = in.varint(kMaxAmount);
  check.claim.quota = read_quota(in);
  const std::int64_t flags = in.varint();
  check.claim.shadow = (flags & kShadow) != 0;
  check.claim.counts_attempts = (flags & kAttempts) != 0;
  if ((flags & kSuccesses) != 0) check.label.count = Count::successes;
  if ((flags & kFailures) != 0) check.label.count = Count::failures;
  if ((flags & (kAttempts | kRuleCountsAttempts)) != 0) check.label.count = Count::attempts;
  check.label.clears_on_success = (flags & kClearsOnSuccess) != 0;
  check.label.source = static_cast<LimitSource>((flags >> kSourceShift) % 4);
  check.claim.quota.from_first_request = (flags & kFromFirstRequest) != 0;
  check.claim.quota.strict = (flags & kStrict) != 0;
  check.shard = unpack_shard(flags >> kFlagBits, check.claim.quota);
  in.require(take_sharing(check));
  return check;
}

}  // namespace

std::string write_receipt(const Checks& checks) {
  ByteWriter out;
  out.varint(kFormat).text(random_bytes(kNonceBytes));
  for (const Check& check : checks) {
    out.text(check.key).text(name_and_sharing(check)).text(check.label.unit);
    out.varint(check.label.variant).varint(check.claim.cost);
    write_quota(out, check.claim.quota);
    out.varint(flags_of(check) | (pack_shard(check.shard) << kFlagBits) |
               (static_cast<std::int64_t>(check.label.source) << kSourceShift));
  }
  return out.take();
}

std::string ticket_key(std::string_view receipt, const Checks& checks) {
  return std::string(tag_of(checks.front().key)) + "#ticket:" + digest(receipt);
}

std::optional<Checks> read_receipt(std::string_view receipt) {
  ByteReader in(receipt);
  in.require(in.varint() == kFormat && in.text().size() == kNonceBytes);
  Checks checks;
  while (in.more() && checks.size() < kMaxMatchingRules) checks.push_back(read_check(in));
  if (!in.finished() || checks.empty()) return std::nullopt;
  return checks;
}

}  // namespace sluice::detail
