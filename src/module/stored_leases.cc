// Leases in a sorted set, laid out as lua/concurrency.lua has them.
#include <cstdlib>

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
using std::to_string;

constexpr int kTag = tag_for(detail::Algorithm::concurrency);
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

Micros expiry_of(const std::string& score) {
  const double expiry = std::strtod(score.c_str(), nullptr);
  require_ours(expiry > 0 && expiry < static_cast<double>(detail::kLatestTime));
  return static_cast<Micros>(expiry);
}

class StoredLeases final : public StoredSet {
 public:
  explicit StoredLeases(const Place& place) : place_(place) {
    const std::vector<std::string> last = range({"-1", "-1", "WITHSCORES"});
    if (last.size() < 2) return;
    cost_of(last[0]);
    ends_ = expiry_of(last[1]);
    drop_expired();
  }

  [[nodiscard]] detail::Summary summary() const override {
    return {.live = held_, .ends_at = ends_, .next = {.at = now(), .serial = serial_ + 1}};
  }

  [[nodiscard]] Micros room_at(Amount need) const override {
    Amount excess = held_ + need - place_.quota.limit;
    if (excess <= 0) return now();
    const Amount count = std::min<Amount>(excess, detail::Concurrency::kLookAhead);
    const std::vector<std::string> leases = range({"1", to_string(count), "WITHSCORES"});
    for (std::size_t i = 0; i + 1 < leases.size(); i += 2) {
      excess -= cost_of(leases[i]);
      if (excess <= 0) return expiry_of(leases[i + 1]);
    }
    return ends_;
  }

  void charge(Amount cost, std::int64_t times) override {
    for (; times > 0; --times) {
      held_ += cost;
      change("ZADD", {to_string(new_expiry()), lease({.at = now(), .serial = ++serial_}, cost)});
    }
    save_head();
    extend_key();
  }

  bool correct(Mark mark, Amount delta) override {
    if (change("ZREM", {lease(mark, -delta)}) == 0) return false;
    held_ += delta;
    save_head();
    return true;
  }

  bool renew(Mark mark, Amount cost) override {
    const std::string member = lease(mark, cost);
    if (place_.redis.query("ZSCORE", place_.key, {member}).empty()) return false;
    change("ZADD", {"GT", to_string(new_expiry()), member});
    extend_key();
    return true;
  }

 private:
  using Words = std::initializer_list<std::string_view>;

  [[nodiscard]] Micros now() const { return place_.time.now; }
  [[nodiscard]] Micros new_expiry() const { return now() + place_.quota.window; }

  [[nodiscard]] std::vector<std::string> range(Words arguments) const {
    return place_.redis.query("ZRANGE", place_.key, arguments);
  }

  std::int64_t change(const char* command, Words arguments) {
    return place_.redis.change(command, place_.key, arguments);
  }

  void drop_expired() {
    const std::vector<std::string> found =
        range({"-inf", to_string(now()), "BYSCORE", "LIMIT", "0", to_string(kMostDropped + 1)});
    require_ours(!found.empty());
    head_ = found.front();
    ByteReader in(head_);
    in.require(in.integer(1) == kTag);
    held_ = in.integer(7, detail::kMaxUsed);
    serial_ = in.integer(6);
    require_ours(in.finished());
    if (found.size() == 1) return;
    for (std::size_t i = 1; i < found.size(); ++i) held_ -= cost_of(found[i]);
    change("ZREMRANGEBYRANK", {"1", to_string(found.size() - 1)});
    save_head();
    if (found.size() > kMostDropped) throw EntryError(detail::kAgain);
  }

  void save_head() {
    const std::string old = std::exchange(head_, "");
    if (held_ <= 0) {
      held_ = 0;
      place_.redis.remove(place_.key);
      return;
    }
    head_ = ByteWriter().integer(kTag, 1).integer(held_, 7).integer(serial_, 6).take();
    change("ZADD", {"-1", head_});
    if (!old.empty() && old != head_) change("ZREM", {old});
  }

  void extend_key() {
    ends_ = std::max(ends_, new_expiry());
    place_.redis.expire(place_.key, place_.time.expiry(ends_));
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
