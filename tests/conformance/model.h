#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sluice::test {

__extension__ using Big = __int128;

struct ModelRule {
  std::string algorithm;
  std::int64_t limit = 0;
  /// In microseconds; for concurrency, the lease.
  std::int64_t window = 0;
  std::int64_t burst = 0;
  std::int64_t buckets = 0;
  /// Negative when not set.
  std::int64_t queue = -1;
  std::int64_t max_wait = -1;
  bool strict = false;
  bool first_request = false;
  bool shadow = false;
  bool takes_limit = false;
  std::string count = "admitted";
  std::string unit = "requests";
  bool clear_on_success = false;
  /// The steps, in microseconds.
  std::vector<std::int64_t> block;
  /// The model knows one member only, which must not notice that the rule is fair.
  bool fair = false;
  bool adapts = false;
  /// 0 for the default.
  std::int64_t floor = 0;
};

/// One rule, straight from its definition. It keeps every charge and has a single formula,
/// `passes`; all else is found by searching. It shares no code with the library.
class Model {
 public:
  explicit Model(ModelRule given) : rule(std::move(given)) {}

  [[nodiscard]] bool can_ever_pass(std::int64_t cost) const;
  [[nodiscard]] bool passes(std::int64_t time, std::int64_t cost) const;
  [[nodiscard]] std::int64_t remaining(std::int64_t time) const;
  /// In whole units, also past the limit.
  [[nodiscard]] std::int64_t in_use(std::int64_t time) const;
  [[nodiscard]] std::int64_t retry_after(std::int64_t time, std::int64_t cost) const;
  [[nodiscard]] std::int64_t reset_after(std::int64_t time) const;
  /// Whether usage has passed the bounds at which the library stops counting, or a ticket from
  /// before a lockout has met the charges after it.
  [[nodiscard]] bool saturated(std::int64_t time) const;

  /// Returns the number of the charge.
  std::size_t charge(std::int64_t time, std::int64_t cost);
  /// These two return false if a lease was lost.
  bool settle(std::int64_t time, std::size_t number, std::int64_t actual);
  bool renew(std::int64_t time, std::size_t number);
  void reset();

  /// How much longer the key is blocked; 0 if it is not.
  [[nodiscard]] std::int64_t blocked_for(std::int64_t time) const;
  void start_block(std::int64_t time);
  /// Forgets the charges and the blocks. Tickets stay open.
  void clear();

  /// Makes `given` the rule, with the limit that is in force at that time.
  void put_in_force(const ModelRule& given, std::int64_t time);
  /// For a call that the upstream throttled. The rule must be put in force again afterwards.
  void push_back(std::int64_t time, std::size_t number, std::int64_t pause);

  ModelRule rule;

 private:
  struct Charge {
    std::int64_t time = 0;
    Big cost = 0;
    std::int64_t estimate = 0;
    /// When its fixed window or its lease ends.
    std::int64_t end = 0;
    /// For a token bucket, how often it had been full; for a leaky one, when it would be empty.
    Big mark = 0;
    bool forgotten = false;
  };

  struct Cut {
    std::int64_t time = 0;
    std::int64_t from_limit = 0;
    std::int64_t rises_from = 0;
    std::int64_t burst = 0;
  };

  [[nodiscard]] std::int64_t capacity() const {
    return is("token_bucket") ? rule.burst : rule.limit;
  }
  [[nodiscard]] bool has_room(std::int64_t time, std::int64_t cost) const;
  [[nodiscard]] bool is(const char* algorithm) const { return rule.algorithm == algorithm; }
  [[nodiscard]] std::int64_t effective(std::int64_t time) const;
  [[nodiscard]] Big weight(const Charge& charge, std::int64_t time) const;
  /// In units of 1 / window.
  [[nodiscard]] Big used(std::int64_t time) const;
  [[nodiscard]] Big longest_backlog() const;
  void pour(std::int64_t time, Big amount);
  void forget_charges();

  std::vector<Charge> charges_;
  std::int64_t latest_ = 0;
  Big level_ = 0;
  Big fillings_ = 0;
  /// The ends of the blocks that have followed each other within a day.
  std::vector<std::int64_t> block_ends_;
  bool undefined_ = false;
  ModelRule given_;
  std::optional<Cut> last_cut_;
  std::int64_t paused_until_ = 0;
  /// What `adapt` has taken off the capacity.
  std::int64_t withheld_ = 0;
};

}  // namespace sluice::test
