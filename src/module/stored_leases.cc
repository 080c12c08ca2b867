// Leases in a sorted set, laid out as lua/concurrency.lua has them.
#include <utility>

#include "algorithms/concurrency.h"
#include "module/stored_set.h"
#include "store/redis/protocol/values.h"
#include "store/redis/protocol/wire.h"
#include "support/bytes.h"

namespace sluice::module {
namespace {

using detail::Amount;
using detail::ByteReader;
using detail::ByteWriter;
using detail::Mark;
using detail::Micros;

constexpr int kTag = tag_for(detail::Algorithm::concurrency);
constexpr std::int64_t kHeadScore = -1;
constexpr std::size_t kMostDropped = 256;

std::string lease(Mark mark, Amount cost) {
  return ByteWriter()
      .integer(kTag, 1)
      .integer(mark.at, 7)
      .integer(mark.serial, 6)
      .integer(cost, 7)
      .take();
}

Amount cost_of(std::string_view member) {
  ByteReader in(member);
  in.require(in.integer(1) == kTag);
  in.take(13);
  const Amount cost = in.integer(7, detail::kMaxAmount);
  require_ours(in.finished());
  return cost;
}

Micros expiry_of(const Scored& member) {
  require_ours(member.score > 0 && member.score < static_cast<double>(detail::kLatestTime));
  return static_cast<Micros>(member.score);
}

class StoredLeases final : public StoredSet {
 public:
  explicit StoredLeases(const Place& place) : place_(place) {
    const std::optional<Scored> last = place_.key.highest();
    if (!last) return;
    cost_of(last->text());
    ends_ = expiry_of(*last);
    drop_expired();
  }

  [[nodiscard]] detail::Summary summary() const override {
    return {.live = held_, .ends_at = ends_, .next = {.at = now(), .serial = serial_ + 1}};
  }

  [[nodiscard]] Micros room_at(Amount need) const override {
    Amount excess = held_ + need - place_.quota.limit;
    if (excess <= 0) return now();
    const Amount count = std::min<Amount>(excess, detail::Concurrency::kLookAhead);
    const std::vector<Scored> members = place_.key.lowest(1 + static_cast<std::size_t>(count));
    // The first is the head.
    for (std::size_t i = 1; i < members.size(); ++i) {
      excess -= cost_of(members[i].text());
      if (excess <= 0) return expiry_of(members[i]);
    }
    return ends_;
  }

  void charge(Amount cost, std::int64_t times) override {
    std::vector<Scored> granted;
    granted.reserve(static_cast<std::size_t>(times) + 1);
    for (; times > 0; --times) {
      held_ += cost;
      granted.push_back(scored(new_expiry(), lease({.at = now(), .serial = ++serial_}, cost)));
    }
    save(std::move(granted), {});
    extend_key();
  }

  bool correct(Mark mark, Amount delta) override {
    std::vector<Scored> ended;
    ended.reserve(2);
    ended.push_back({.member = make_string(lease(mark, -delta))});
    if (!place_.key.score_of(ended.front().member.get())) return false;
    held_ += delta;
    save({}, std::move(ended));
    return true;
  }

  bool renew(Mark mark, Amount cost) override {
    const Scored renewed = scored(new_expiry(), lease(mark, cost));
    const std::optional<double> expiry = place_.key.score_of(renewed.member.get());
    if (!expiry) return false;
    if (renewed.score > *expiry) place_.key.add_members({&renewed, 1});
    extend_key();
    return true;
  }

  [[nodiscard]] Micros end_of(Mark mark, Amount cost) const override {
    const std::optional<double> end = place_.key.score_of(make_string(lease(mark, cost)).get());
    return static_cast<Micros>(std::clamp<double>(end.value_or(0), 0, detail::kLatestTime));
  }

 private:
  [[nodiscard]] Micros now() const { return place_.time.now; }
  [[nodiscard]] Micros new_expiry() const { return now() + place_.quota.window; }

  void drop_expired() {
    std::vector<Scored> found =
        place_.key.lowest(1 + kMostDropped, {.through = static_cast<double>(now())});
    require_ours(!found.empty());
    head_ = found.front().text();
    found.erase(found.begin());
    ByteReader in(head_);
    in.require(in.integer(1) == kTag);
    held_ = in.integer(7, detail::kMaxUsed);
    serial_ = in.integer(6);
    require_ours(in.finished());
    if (found.empty()) return;
    for (const Scored& expired : found) held_ -= cost_of(expired.text());
    const bool more_may_follow = found.size() == kMostDropped;
    save({}, std::move(found));
    if (more_may_follow) throw EntryError(detail::kAgain);
  }

  /// Changes the leases and replaces the head, in one ZADD and one ZREM.
  void save(std::vector<Scored> added, std::vector<Scored> removed) {
    const std::string old = std::exchange(head_, "");
    if (held_ <= 0) {
      held_ = 0;
      place_.key.remove();
      return;
    }
    head_ = ByteWriter().integer(kTag, 1).integer(held_, 7).integer(serial_, 6).take();
    added.push_back(scored(kHeadScore, head_));
    if (!old.empty() && old != head_) removed.push_back(scored(kHeadScore, old));
    // Adding first keeps the key, and so its expiry.
    place_.key.add_members(added);
    place_.key.remove_members(removed);
  }

  /// The key already lasts as long as its last lease.
  void extend_key() {
    if (new_expiry() <= ends_) return;
    ends_ = new_expiry();
    place_.key.expire(place_.time.expiry(ends_));
  }

  Place place_;
  std::string head_;
  Amount held_ = 0;
  std::int64_t serial_ = 0;
  Micros ends_ = 0;
};

}  // namespace

std::unique_ptr<StoredSet> open_leases(const Place& place) {
  return std::make_unique<StoredLeases>(place);
}

}  // namespace sluice::module
