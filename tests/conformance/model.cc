#include "tests/conformance/model.h"

#include <algorithm>
#include <cmath>

namespace sluice::test {
namespace {

constexpr std::int64_t kCentury = 36'500LL * 86'400 * 1'000'000;
constexpr std::int64_t kMostUsed = 4'000'000'000'000'000;

/// The least number from 0 to `most` that meets a condition which, once met, stays met.
template <typename Condition>
std::int64_t least(std::int64_t most, Condition met) {
  std::int64_t low = 0;
  while (low < most) {
    const std::int64_t middle = low + ((most - low) / 2);
    if (met(middle)) {
      most = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

}  // namespace

std::int64_t Model::effective(std::int64_t time) const {
  if (is("concurrency")) return time;
  return std::max(time, is("weighted_window") ? latest_ - (latest_ % rule.window) : latest_);
}

Big Model::weight(const Charge& charge, std::int64_t time) const {
  const Big window = rule.window;
  if (is("weighted_window")) {
    const Big age = (time / window) - (charge.time / window);
    if (age == 1) return window - (time % window);
    return age == 0 ? window : 0;
  }
  bool live = time < charge.end;
  if (is("sliding_log")) live = time < charge.time + window;
  if (is("sliding_window")) {
    const Big age =
        (Big{time} * rule.buckets / window) - (Big{charge.time} * rule.buckets / window);
    live = age < rule.buckets + (rule.strict ? 1 : 0);
  }
  return live ? window : 0;
}

Big Model::used(std::int64_t time) const {
  time = effective(time);
  if (is("token_bucket") || is("leaky_bucket")) {
    return std::max<Big>(0, level_ - (Big{time - latest_} * rule.limit));
  }
  Big sum = 0;
  for (const Charge& charge : charges_) sum += charge.cost * weight(charge, time);
  return sum;
}

Big Model::longest_backlog() const {
  const Big by_length = Big{rule.queue} * rule.window;
  const Big by_wait = std::min(Big{rule.max_wait} * rule.limit, Big{kMostUsed / 4} * rule.window);
  if (rule.queue >= 0 && rule.max_wait >= 0) return std::min(by_length, by_wait);
  return std::max<Big>({0, by_length, by_wait});
}

bool Model::can_ever_pass(std::int64_t cost) const {
  return rule.limit > 0 && cost <= capacity() + withheld_;
}

bool Model::passes(std::int64_t time, std::int64_t cost) const {
  return can_ever_pass(cost) && has_room(time, std::min(cost, capacity()));
}

bool Model::has_room(std::int64_t time, std::int64_t cost) const {
  if (rule.limit == 0 || time < paused_until_) return false;
  if (is("leaky_bucket")) {
    return used(time) <= longest_backlog() + (cost == 0 ? Big{rule.limit} * rule.window : 0);
  }
  return used(time) <= Big{capacity() - cost} * rule.window;
}

std::int64_t Model::remaining(std::int64_t time) const {
  if (!is("leaky_bucket")) return least(kMostUsed, [&](auto n) { return !has_room(time, n + 1); });
  if (rule.limit == 0) return 0;
  return least(kMostUsed,
               [&](auto n) { return used(time) + (Big{n} * rule.window) > longest_backlog(); });
}

std::int64_t Model::in_use(std::int64_t time) const {
  // A part of a unit is not free, unless it fits in the odd end of a queue.
  const Big spare = is("leaky_bucket") ? longest_backlog() % rule.window : 0;
  return least(kMostUsed, [&](auto n) { return used(time) <= (Big{n} * rule.window) + spare; });
}

std::int64_t Model::retry_after(std::int64_t time, std::int64_t cost) const {
  return least(kCentury, [&](auto wait) { return passes(time + wait, cost); });
}

std::int64_t Model::reset_after(std::int64_t time) const {
  return least(kCentury, [&](auto wait) { return used(time + wait) == 0; });
}

bool Model::saturated(std::int64_t time) const {
  return undefined_ || used(time) >= Big{kMostUsed} * rule.window || used(time + kCentury - 1) > 0;
}

void Model::pour(std::int64_t time, Big amount) {
  if (used(time) == 0) ++fillings_;
  level_ = std::max<Big>(0, used(time) + (amount * rule.window));
  latest_ = effective(time);
}

std::size_t Model::charge(std::int64_t time, std::int64_t cost) {
  Charge charge{.time = effective(time), .cost = cost, .estimate = cost};
  if (cost > 0) {
    charge.end = charge.time + rule.window;
    if (is("fixed_window") && !rule.first_request) charge.end -= charge.time % rule.window;
    for (const Charge& earlier : charges_) {
      const bool open = earlier.cost > 0 && earlier.end > charge.time;
      if (rule.first_request && open) charge.end = earlier.end;
    }
    pour(time, cost);
    charge.mark = is("token_bucket") ? fillings_ : time + reset_after(time);
  }
  charges_.push_back(charge);
  return charges_.size() - 1;
}

bool Model::settle(std::int64_t time, std::size_t number, std::int64_t actual) {
  Charge& own = charges_[number];
  const std::int64_t change = actual - own.estimate;
  if (own.forgotten) {
    undefined_ = undefined_ || (change != 0 && latest_ > 0);
    if (change > 0) charge(time, change);
    return true;
  }
  const bool live = own.estimate > 0 && weight(own, time) > 0;
  if (is("concurrency")) {
    own.cost = 0;
    return live || own.estimate == 0;
  }
  const bool has_entries = is("sliding_log") || is("sliding_window");
  if (change > 0 && !(has_entries && live)) {
    charge(time, change);
  } else if (is("token_bucket") || is("leaky_bucket")) {
    const Big mark = is("token_bucket") ? fillings_ : time + reset_after(time);
    if (change != 0 && used(time) > 0 && mark == own.mark) pour(time, change);
  } else {
    own.cost += change;
  }
  return true;
}

bool Model::renew(std::int64_t time, std::size_t number) {
  Charge& own = charges_[number];
  if (!is("concurrency") || own.estimate == 0) return true;
  if (own.end <= time) return false;
  own.end = time + rule.window;
  return true;
}

void Model::put_in_force(const ModelRule& given, std::int64_t time) {
  rule = given_ = given;
  withheld_ = 0;
  if (last_cut_ && time >= std::max(last_cut_->rises_from + 90'000'000, paused_until_))
    last_cut_.reset();
  if (!last_cut_ || given.limit == 0) return;
  // From 0.7 of the limit before the cut, back to it in 20 s, and twice as steeply beyond that.
  double x =
      (static_cast<double>(std::max<std::int64_t>(0, time - last_cut_->rises_from)) / 20e6) - 1;
  x = x > 0 ? 2 * x : x;
  const double curve = static_cast<double>(last_cut_->from_limit) * (10 + (3 * x * x * x)) / 10;
  const std::int64_t floor =
      given.floor > 0 ? given.floor : std::max<std::int64_t>(1, given.limit / 100);
  const std::int64_t whole = capacity();
  rule.limit =
      std::min(given.limit, std::max(floor, static_cast<std::int64_t>(std::min(curve, 2e15))));
  rule.burst = std::min(given.burst, last_cut_->burst);
  withheld_ = whole - capacity();
}

void Model::push_back(std::int64_t time, std::size_t number, std::int64_t pause) {
  paused_until_ = std::max(paused_until_, time + std::min<std::int64_t>(pause, 300'000'000));
  if (last_cut_ && (charges_[number].time <= last_cut_->time || time < last_cut_->time + 500'000))
    return;
  // What is in use and a fair rule's headroom stay, and at least a tenth of the burst.
  const double kept = std::max(static_cast<double>(in_use(time)) / (rule.fair ? 0.9 : 1),
                               static_cast<double>(given_.burst) / 10);
  last_cut_ = {.time = time,
               .from_limit = rule.limit,
               .rises_from = paused_until_,
               .burst = std::min(rule.burst, static_cast<std::int64_t>(std::ceil(kept)))};
  Model lowered = *this;
  lowered.put_in_force(given_, time);
  if (lowered.rule.limit == rule.limit) return;
  level_ = used(time);
  latest_ = time;
}

void Model::reset() { *this = Model(rule); }

std::int64_t Model::blocked_for(std::int64_t time) const {
  return block_ends_.empty() ? 0 : std::max<std::int64_t>(0, block_ends_.back() - time);
}

void Model::start_block(std::int64_t time) {
  if (!block_ends_.empty() && time - block_ends_.back() >= 86'400'000'000) block_ends_.clear();
  block_ends_.push_back(time + rule.block[std::min(block_ends_.size(), rule.block.size() - 1)]);
  forget_charges();
}

void Model::clear() {
  block_ends_.clear();
  forget_charges();
}

void Model::forget_charges() {
  for (Charge& charge : charges_) charge = {.estimate = charge.estimate, .forgotten = true};
  latest_ = 0;
  level_ = 0;
}

}  // namespace sluice::test
