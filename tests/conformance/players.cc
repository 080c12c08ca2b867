#include "tests/conformance/players.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <map>
#include <optional>

namespace sluice::test {
namespace {

using Kind = Step::Kind;

constexpr std::int64_t kDay = 86'400'000'000;
constexpr std::int64_t kMostLimit = 1'000'000'000'000'000;
constexpr std::int64_t kStart = TimedStore::kStart.time_since_epoch().count();

std::string head(std::string_view reason, std::int64_t retry, std::int64_t wait) {
  return fmt::format("{} retry={} wait={}", reason, retry, wait);
}

std::string limit_text(bool allowed, std::int64_t limit, std::int64_t used, std::int64_t remaining,
                       std::int64_t reset) {
  return fmt::format(" [{} limit={} used={} left={} reset={}]", allowed, limit, used, remaining,
                     reset);
}

std::string ticket_text(TicketStatus status) {
  return fmt::format("ticket {}", static_cast<int>(status));
}

/// Walks a history, keeping the clock within the range on which all three sides agree.
class Player {
 public:
  explicit Player(const History& history) : rules(history.rules), steps_(history.steps) {}
  virtual ~Player() = default;

  Transcript run() {
    for (const Step& step : steps_) {
      const std::size_t before = transcript.size();
      take(step);
      if (!out_of_range()) continue;
      transcript.resize(before);
      break;
    }
    return transcript;
  }

 protected:
  virtual void acquire(const Step& step, const std::string& id) = 0;
  virtual void peek(std::int64_t cost) = 0;
  virtual TicketStatus use_ticket(std::size_t ticket, const Step& step) = 0;
  virtual void reset() = 0;
  virtual void sync_rules() = 0;
  /// For the kinds store_limit, credit and ban.
  virtual void amend(std::size_t rule, const Step& step) = 0;
  virtual void sync_time() {}
  [[nodiscard]] virtual bool out_of_range() const { return false; }
  [[nodiscard]] virtual std::size_t ticket_count() const = 0;

  std::vector<ModelRule> rules;
  /// By rule: the limit that requests state, and the one that is stored. 0 stands for none.
  std::vector<std::int64_t> stated = std::vector<std::int64_t>(rules.size());
  std::vector<std::int64_t> stored = stated;
  std::int64_t now = kStart;
  int member = 0;
  Transcript transcript;

 private:
  void take(const Step& step) {
    member = step.member;
    if (step.kind == Kind::wait) wait(step.amount);
    if (step.kind == Kind::acquire)
      acquire(step, step.id == 0 ? "" : fmt::format("{}/{}", era_, step.id));
    if (step.kind == Kind::peek) peek(step.amount);
    if ((step.kind == Kind::settle || step.kind == Kind::renew) && ticket_count() > first_ticket_) {
      const std::size_t recent = std::min<std::size_t>(ticket_count() - first_ticket_, 12);
      transcript.push_back(
          ticket_text(use_ticket(ticket_count() - 1 - (step.number % recent), step)));
    }
    if (step.kind == Kind::reset) {
      reset();
      begin_era();
    }
    if (step.kind >= Kind::change_limit) change_limits(step);
  }

  void change_limits(const Step& step) {
    const std::size_t place = step.number % rules.size();
    ModelRule& rule = rules[place];
    if (step.kind == Kind::ban) amend(place, step);
    if (rule.limit == 0) return;
    // A bucket's key expires by the rate it was written under, so a slower rate is not comparable.
    const bool is_comparable =
        !rule.algorithm.ends_with("bucket") || step.amount > std::max(rule.limit, stored[place]);
    if (step.kind == Kind::change_limit && is_comparable && step.amount > rule.floor)
      rule.limit = step.amount;
    if (step.kind == Kind::state_limit && rule.takes_limit) stated[place] = step.amount;
    if (step.kind == Kind::store_limit && is_comparable) {
      stored[place] = step.amount;
      amend(place, step);
    }
    if (step.kind == Kind::credit && rule.algorithm == "fixed_window" && step.amount > 0)
      amend(place, step);
    sync_rules();
  }

  void wait(std::int64_t span) {
    // The memory store keeps an expired key for a second.
    now = std::clamp(now + span, latest_ - 900'000, kStart + (25'000 * kDay));
    latest_ = std::max(latest_, now);
    sync_time();
    // Records expire on the manual clock in memory, but never in the tests' Redis.
    if (now - era_began_ > 360 * kDay) begin_era();
  }

  void begin_era() {
    ++era_;
    era_began_ = now;
    first_ticket_ = ticket_count();
  }

  const std::vector<Step>& steps_;
  std::int64_t latest_ = kStart;
  int era_ = 0;
  std::int64_t era_began_ = kStart;
  std::size_t first_ticket_ = 0;
};

class StorePlayer final : public Player {
 public:
  StorePlayer(const History& history, TimedStore& store)
      : Player(history), store_(store), limiter_(open()) {}

 private:
  static Cost cost_of(std::int64_t amount) { return {{"requests", amount}, {"tokens", amount}}; }

  [[nodiscard]] Limiter open() const {
    const std::chrono::days year(366);
    return {store_.store(), parse_rules(to_yaml(rules)),
            LimiterOptions().id_lifetime(year).ticket_lifetime(year)};
  }

  [[nodiscard]] Attributes caller() const {
    Attributes attributes = {{"caller", "one"}, {"member", fmt::format("m{}", member)}};
    for (std::size_t i = 0; i < rules.size(); ++i) {
      if (stated[i] > 0) attributes.set(fmt::format("r{}", i), fmt::to_string(stated[i]));
    }
    return attributes;
  }

  void amend(std::size_t rule, const Step& step) override {
    const std::string name = fmt::format("r{}", rule);
    CallStatus status;
    if (step.kind == Kind::ban) {
      status = limiter_.set_bans(
          {Ban({{"caller", "one"}}).lifetime(std::chrono::milliseconds(step.amount))});
    } else if (step.kind == Kind::credit) {
      status = limiter_.credit(name, caller(), step.amount, fmt::to_string(++credits_));
    } else {
      status = limiter_.set_overrides(
          {{name, {}, step.amount > 0 ? std::optional(step.amount) : std::nullopt}});
    }
    if (!status.ok()) transcript.push_back(status.message());
  }

  void note(Decision decision) {
    std::string line = head(to_string(decision.reason()), decision.retry_after().count(),
                            decision.repeated() ? 0 : decision.wait().count());
    for (const LimitStatus& limit : decision.limits()) {
      line += limit_text(limit.allowed(), limit.limit(), limit.used(), limit.remaining(),
                         limit.reset_after().count());
    }
    transcript.push_back(line + decision.message());
    const std::string ticket = decision.ticket().detach();
    if (!ticket.empty() && !decision.repeated()) tickets_.push_back(ticket);
  }

  // Sent from a callback, the requests all reach Redis in one batch.
  void acquire(const Step& step, const std::string& id) override {
    AcquireOptions options = AcquireOptions().hold(false);
    if (!id.empty()) options.id(id);
    const auto answers = std::make_shared<std::vector<std::promise<Decision>>>(step.number);
    std::vector<std::future<Decision>> futures;
    for (auto& answer : *answers) futures.push_back(answer.get_future());
    limiter_.peek_async({}, {}, [this, answers, options, cost = cost_of(step.amount)](Decision) {
      for (auto& answer : *answers) {
        limiter_.acquire_async(caller(), cost, options, [answers, &answer](Decision decision) {
          answer.set_value(std::move(decision));
        });
      }
    });
    for (auto& future : futures) note(future.get());
  }

  void peek(std::int64_t cost) override { note(limiter_.peek(caller(), cost_of(cost))); }
  TicketStatus use_ticket(std::size_t ticket, const Step& step) override {
    if (step.kind == Kind::renew) return limiter_.renew(tickets_[ticket]);
    if (step.pause_ms)
      return limiter_.settle_throttled(tickets_[ticket], std::chrono::milliseconds(*step.pause_ms));
    return limiter_.settle(tickets_[ticket], {{"tokens", step.amount}}, step.success);
  }
  void reset() override { std::ignore = limiter_.reset({}); }
  void sync_rules() override { limiter_ = open(); }
  void sync_time() override { store_.set(ManualClock::TimePoint(std::chrono::microseconds(now))); }
  [[nodiscard]] std::size_t ticket_count() const override { return tickets_.size(); }

  TimedStore& store_;
  Limiter limiter_;
  std::vector<std::string> tickets_;
  int credits_ = 0;
};

class ModelPlayer final : public Player {
 public:
  explicit ModelPlayer(const History& history)
      : Player(history), models_(history.rules.begin(), history.rules.end()) {}

 private:
  struct OpenTicket {
    std::int64_t estimate = 0;
    std::vector<std::optional<std::size_t>> charges;
    bool settled = false;
  };
  struct Credit {
    std::int64_t amount = 0;
    std::int64_t end = 0;
  };
  struct Answer {
    bool admitted = true;
    std::string head;
    std::string limits;
  };

  void start_blocks(std::int64_t cost) {
    for (Model& model : models_) {
      if (!model.rule.block.empty() && model.blocked_for(now) == 0 && model.can_ever_pass(cost) &&
          !model.passes(now, cost))
        model.start_block(now);
    }
  }

  /// Charges one rule and adds it to the answer. Returns its retry time.
  std::int64_t conclude(Model& model, bool fits, bool charging, Answer& answer,
                        OpenTicket& ticket) {
    if (const std::int64_t left = model.blocked_for(now); left > 0) {
      ticket.charges.emplace_back();
      answer.limits +=
          limit_text(false, model.rule.limit, Model(model.rule).remaining(now), 0, left);
      return left;
    }
    const std::int64_t cost = ticket.estimate;
    const bool counts = charging && model.rule.limit > 0 &&
                        (model.rule.count == "attempts" || (answer.admitted && fits));
    ticket.charges.push_back(counts ? std::optional(model.charge(now, cost)) : std::nullopt);
    answer.limits += limit_text(fits, model.rule.limit, model.in_use(now), model.remaining(now),
                                model.reset_after(now));
    return answer.admitted ? 0 : model.retry_after(now, cost);
  }

  Answer decide(std::int64_t cost, bool charging) {
    if (charging) start_blocks(cost);
    Answer answer;
    bool never = false;
    bool blocked = false;
    std::int64_t wait = 0;
    std::vector<bool> fits;
    for (const Model& model : models_) {
      const bool is_blocked = model.blocked_for(now) > 0;
      fits.push_back(!is_blocked && model.passes(now, cost));
      if (model.rule.shadow) continue;
      answer.admitted = answer.admitted && fits.back();
      never = never || (!is_blocked && !model.can_ever_pass(cost));
      blocked = blocked || is_blocked;
      if (model.rule.algorithm == "leaky_bucket" && cost > 0)
        wait = std::max(wait, model.reset_after(now));
    }
    OpenTicket ticket{.estimate = cost};
    std::int64_t retry = 0;
    for (std::size_t i = 0; i < models_.size(); ++i) {
      const std::int64_t own_retry = conclude(models_[i], fits[i], charging, answer, ticket);
      if (!models_[i].rule.shadow) retry = std::max(retry, own_retry);
    }
    if (answer.admitted && charging && std::ranges::any_of(rules, wants_ticket))
      tickets_.push_back(ticket);
    answer.head =
        never ? head("exceeds_capacity", 0, 0) : head(blocked ? "blocked" : "over_limit", retry, 0);
    if (answer.admitted) answer.head = head("ok", 0, wait);
    return answer;
  }

  static std::int64_t final_cost(const ModelRule& rule, std::int64_t estimate, const Step& step) {
    if (step.pause_ms && rule.adapts) return estimate;
    if (rule.count == (step.success && !step.pause_ms ? "failures" : "successes")) return 0;
    if (rule.unit != "tokens") return estimate;
    return step.pause_ms ? 0 : step.amount;
  }

  static bool wants_ticket(const ModelRule& rule) {
    return rule.algorithm == "concurrency" || rule.unit != "requests" ||
           rule.count == "successes" || rule.count == "failures" || rule.adapts;
  }

  void acquire(const Step& step, const std::string& id) override {
    for (std::size_t i = 0; i < step.number; ++i) {
      if (note_ban()) continue;
      if (const auto first = ids_.find(id); first != ids_.end()) {
        transcript.push_back(first->second.first == step.amount
                                 ? head("ok", 0, 0) + first->second.second
                                 : head("id_conflict", 0, 0) +
                                       "id was already used with other attributes or another cost");
        continue;
      }
      const Answer answer = decide(step.amount, true);
      transcript.push_back(answer.head + answer.limits);
      if (answer.admitted && !id.empty()) ids_[id] = {step.amount, answer.limits};
    }
  }

  void peek(std::int64_t cost) override {
    if (note_ban()) return;
    const Answer answer = decide(cost, false);
    transcript.push_back(answer.head + answer.limits);
  }

  TicketStatus use_ticket(std::size_t number, const Step& step) override {
    OpenTicket& ticket = tickets_[number];
    if (ticket.settled) return TicketStatus::already_settled;
    ticket.settled = step.kind == Kind::settle;
    TicketStatus status = TicketStatus::ok;
    for (std::size_t i = 0; i < models_.size(); ++i) {
      Model& model = models_[i];
      const std::optional<std::size_t> charge = ticket.charges[i];
      if (!charge) continue;
      const std::int64_t actual = final_cost(model.rule, ticket.estimate, step);
      if (model.rule.clear_on_success && step.success && !step.pause_ms && ticket.settled) {
        model.clear();
        continue;
      }
      const bool held =
          ticket.settled ? model.settle(now, *charge, actual) : model.renew(now, *charge);
      if (!held && !model.rule.shadow) status = TicketStatus::lease_lost;
      if (step.pause_ms && model.rule.adapts) model.push_back(now, *charge, 1000 * *step.pause_ms);
    }
    sync_rules();
    return status;
  }

  void reset() override {
    std::ranges::for_each(models_, &Model::reset);
    sync_rules();
  }
  void sync_rules() override {
    for (std::size_t i = 0; i < rules.size(); ++i) {
      ModelRule rule = rules[i];
      if (stated[i] > 0) rule.limit = stated[i];
      if (stored[i] > 0) rule.limit = stored[i];
      if (now < credits_[i].end) rule.limit = std::min(kMostLimit, rule.limit + credits_[i].amount);
      models_[i].put_in_force(rule, now);
    }
  }
  void sync_time() override { sync_rules(); }

  void amend(std::size_t rule, const Step& step) override {
    if (step.kind == Kind::ban) banned_until_ = now + (1000 * step.amount);
    if (step.kind != Kind::credit) return;
    // The period is the one that a request would be charged to.
    Model charged = models_[rule];
    charged.charge(now, 1);
    Credit& credit = credits_[rule];
    credit = {.amount = step.amount + (now < credit.end ? credit.amount : 0),
              .end = now + charged.reset_after(now)};
  }

  /// Returns whether a ban has answered.
  bool note_ban() {
    if (now < banned_until_) transcript.push_back(head("blocked", banned_until_ - now, 0));
    return now < banned_until_;
  }
  [[nodiscard]] bool out_of_range() const override {
    return std::ranges::any_of(models_,
                               [this](const Model& model) { return model.saturated(now); });
  }
  [[nodiscard]] std::size_t ticket_count() const override { return tickets_.size(); }

  std::vector<Model> models_;
  std::vector<Credit> credits_ = std::vector<Credit>(rules.size());
  std::int64_t banned_until_ = 0;
  std::vector<OpenTicket> tickets_;
  std::map<std::string, std::pair<std::int64_t, std::string>> ids_;
};

}  // namespace

Transcript play(const History& history, TimedStore& store) {
  store.clear();
  return StorePlayer(history, store).run();
}

Transcript play_on_model(const History& history) { return ModelPlayer(history).run(); }

}  // namespace sluice::test
