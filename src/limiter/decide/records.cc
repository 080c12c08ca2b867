#include "limiter/decide/records.h"

#include <algorithm>

#include "rules/keys.h"
#include "store/receipt.h"
#include "support/access.h"
#include "support/bytes.h"
#include "support/crypto.h"

namespace sluice::detail {
namespace {

/// The same for two requests that differ only in the order of their parts or in spelt-out defaults.
std::string request_digest(const Attributes& attributes, const Cost& cost) {
  auto values = Access::data(attributes);
  auto amounts = Access::data(cost);
  std::ranges::sort(values);
  std::ranges::sort(amounts);
  ByteWriter out;
  out.varint(std::ssize(values));
  for (const auto& [name, value] : values) out.text(name).text(value);
  for (const auto& [unit, amount] : amounts) {
    if (amount != (unit == kRequests ? 1 : 0)) out.text(unit).varint(amount);
  }
  return digest(out.take());
}

/// The longest that an admitted request may wait for its turn in a leaky bucket.
Micros longest_turn(const Checks& checks) {
  Wide longest = 0;
  for (const Check& check : checks) {
    const Quota& quota = check.claim.quota;
    if (quota.algorithm != Algorithm::leaky_bucket || quota.limit == 0) continue;
    const Wide backlog = (Wide{quota.depth} * quota.window) + quota.depth_fraction;
    longest = std::max(longest, ceil_div(backlog, quota.limit));
  }
  return static_cast<Micros>(std::min<Wide>(longest, kLongestWait));
}

}  // namespace

Record id_record(const LimiterSettings& settings, std::string_view id) {
  return {.key = hash_tag(id) + "#id:" + digest(id), .lifetime = to_micros(settings.id_lifetime)};
}

RequestId make_request_id(const LimiterSettings& settings, std::string_view id,
                          const Attributes& attributes, const Cost& cost, const Checks& checks) {
  RequestId made{.record = id_record(settings, id),
                 .request_digest = request_digest(attributes, cost)};
  made.record.lifetime += longest_turn(checks);
  return made;
}

Check id_lock(const Record& id, Micros span) {
  Check lock{.key = id.key + ":lock", .claim = {.cost = 1}};
  Quota& quota = lock.claim.quota;
  quota.limit = 1;
  quota.window = span;
  quota.from_first_request = true;
  return lock;
}

Record refund_permit(const LimiterSettings& settings, std::string_view receipt,
                     const Checks& checks) {
  // It must outlast the id's record, from which the admission could be refunded again.
  return {.key = std::string(tag_of(checks.front().key)) + "#refund:" + digest(receipt),
          .lifetime = (2 * to_micros(settings.id_lifetime)) + longest_turn(checks)};
}

Reset erasing(const Record& record) {
  return {.checks = {Check{.key = record.key, .label = {.unit = std::string(kRequests)}}}};
}

Record ticket_record(const LimiterSettings& settings, std::string_view receipt,
                     const Checks& checks) {
  Micros held = longest_turn(checks);
  for (const Check& check : checks) {
    if (check.is_lease()) held = std::max(held, check.claim.quota.window);
  }
  return {.key = ticket_key(receipt, checks),
          .lifetime = held + to_micros(settings.ticket_lifetime)};
}

}  // namespace sluice::detail
