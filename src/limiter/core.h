#pragma once

#include <array>
#include <memory>

#include "limiter/admin/limit_notes.h"
#include "limiter/cancellations.h"
#include "limiter/decide/attempts.h"
#include "limiter/decide/ids.h"
#include "limiter/decide/local/local_tier.h"
#include "limiter/decide/partitions.h"
#include "limiter/decide/shadows.h"
#include "limiter/decide/shard_search.h"
#include "limiter/observer.h"
#include "limiter/tickets/issuer.h"
#include "limiter/waiting/waiting.h"
#include "rules/request_checks.h"
#include "sluice/limiter.h"

namespace sluice::detail {

/// One limiter: its rules, and its stages joined in order. Thread-safe.
class Core {
 public:
  /// `observer` may be null.
  Core(std::shared_ptr<Backend> store, RuleSetPtr rules, const LimiterSettings& settings,
       std::shared_ptr<Observer> observer)
      : context_(std::move(store), settings),
        rules_(std::move(rules)),
        observer_(std::move(observer)) {
    warn_of_store(*rules_.get());
  }

  [[nodiscard]] Context& context() { return context_; }
  [[nodiscard]] RuleSetPtr rules() const { return rules_.get(); }
  [[nodiscard]] const Tickets& tickets() const { return tickets_; }
  [[nodiscard]] Fallback& fallback() { return fallback_; }
  [[nodiscard]] Cancellations& cancellations() { return cancellations_; }
  [[nodiscard]] Waiting& waiting() { return waiting_; }

  /// Gives the request its checks and its id, or says why it is invalid.
  std::optional<Fault> match(const Attributes& attributes, const Cost& cost,
                             const AcquireOptions& options, Request& request) const;
  /// The denial, if a ban covers these attributes.
  [[nodiscard]] std::optional<Decision> deny_if_banned(const Attributes& attributes,
                                                       Intent intent) const {
    if (context_.amendments.size(Table::bans) == 0) return std::nullopt;
    return look_for_ban(attributes, intent);
  }
  /// These two take a request that has its checks. The options must be valid.
  void decide_async(Request&& request, const AcquireOptions& options,
                    Limiter::DecisionCallback done);
  Decision decide(Request&& request, const AcquireOptions& options);
  /// See admit_first. There must be at least one alternative.
  void decide_first(std::vector<Checks> alternatives, const AcquireOptions& options,
                    std::function<void(std::size_t, Decision)> done);

  void reset(const Attributes& attributes, const std::vector<std::string>& only,
             Limiter::DecisionCallback done);
  /// Takes each check's cost off its counter's latest charge.
  void refund(Checks checks, std::function<void()> done);
  void reload(RuleSetPtr rules);
  void shut_down();

 private:
  void warn_if_nothing_is_shared(const Check& check) const;
  /// What is kept of a request until its verdict.
  struct Start {
    Intent intent = Intent::acquire;
    bool knew_amendments = false;
    Micros began = 0;
  };

  [[nodiscard]] std::optional<Decision> look_for_ban(const Attributes& attributes,
                                                     Intent intent) const;
  /// Sets the request's times and options.
  Start prepare(Request& request, const AcquireOptions& options) const;
  void conclude(Verdict& verdict, Start start, Decision& decision);
  VerdictDone answering(Start start, Limiter::DecisionCallback done);
  void announce_refund(const std::string& key);
  /// Warns of what these rules would meet on this store.
  void warn_of_store(const RuleSet& rules);

  Context context_;
  Replaceable<RuleSetPtr> rules_;
  const std::shared_ptr<Observer> observer_;
  Upkeep* const upkeep_ = context_.store->upkeep();
  LimitNotes limit_notes_{context_};
  Fallback fallback_{context_};
  Tickets tickets_{context_, rules_, fallback_,
                   [this](const std::string& key) { announce_refund(key); }};

  // A request enters at the last of these, and each hands it to the one before.
  Partitions partitions_{context_, fallback_};
  LocalTier local_tier_{context_, partitions_};
  ShardSearch shards_{context_, local_tier_};
  Shadows shadows_{shards_};
  Ids ids_{context_, shadows_};
  TicketIssuer issuer_{context_, tickets_, ids_};
  Waiting waiting_{context_, issuer_, [this](const std::string& key) { announce_refund(key); }};
  Attempts attempts_{context_, waiting_};
  /// The order in which they hear of a refund, reset or reload. The local tier must forget a denial
  /// before a waiter is woken and asks again.
  const std::array<Stage*, 8> stages_{&partitions_, &local_tier_, &shards_,  &shadows_,
                                      &ids_,        &issuer_,     &waiting_, &attempts_};

  ChargeReturns returns_{context_, tickets_,
                         [this](const std::string& key) { announce_refund(key); }};
  Cancellations cancellations_{context_, returns_, ids_.unrecorded()};
};

}  // namespace sluice::detail
