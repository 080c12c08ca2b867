#pragma once

#include <atomic>
#include <mutex>

#include "limiter/decide/local/guards.h"
#include "limiter/decide/local/supply.h"
#include "limiter/decide/stage.h"

namespace sluice::detail {

/// Answers in this process what rules with `local` allow it to: it applies their guards, repeats
/// recent denials and spends prefetched quota. Whatever it takes for a request, it returns if the
/// request is denied.
class LocalTier final : public Stage {
 public:
  LocalTier(const Context& context, Stage& next) : Stage(&next), context_(context) {}

  void on_refund(const std::string& key) override;
  void on_reset(const Check& check) override;
  void on_reload() override;
  void on_shutdown() override;

 private:
  [[nodiscard]] bool is_needed_for(const Request& request) const override;
  void handle(Request&& request, VerdictDone&& done) override;

  static constexpr std::size_t kMaxKeys = 100'000;
  static constexpr std::size_t kMostWaiting = 32'768;

  /// What the tier makes of one check.
  struct Step {
    LocalKeyPtr key;
    std::uint64_t generation = 0;
    Outcome outcome;
    Mark guard_mark;
    /// Whether prefetched quota may pay for it, and whether there is enough.
    bool prefetches = false;
    bool from_stock = false;
    Stock::Blocks taken;
  };
  using Steps = absl::InlinedVector<Step, 1>;
  /// A request's checks, and what was taken for each.
  struct Taking {
    Checks checks;
    Steps steps;
    bool revocable = false;
  };
  using TakingPtr = std::shared_ptr<Taking>;

  /// `fresh` is false for a request that has already waited for a block.
  void attempt(Request&& request, VerdictDone&& done, bool fresh);
  void ask_next(Request&& request, const TakingPtr& taking, VerdictDone&& done);
  void learn(Taking& taking, const Verdict& verdict);
  void give_back(Taking& taking);
  /// Extends the verdict on the checks that were passed on to all of the request's.
  void complete(const TakingPtr& taking, Verdict& verdict);

  // These need the lock.
  LocalKeyPtr key_for(const Check& check, Micros now, Errands& errands);
  void examine(const Request& request, const Check& check, Step& step, Micros now);
  /// The place of a check whose next block is worth waiting for, if there is one.
  std::optional<std::size_t> awaited_block(const Steps& steps, Micros deadline, bool fresh,
                                           Micros now, Errands& errands);

  const Context& context_;
  std::atomic<bool> used_ = false;
  std::mutex mutex_;
  ExpiringMap<LocalKeyPtr> keys_;
  LocalGuards guards_{kMaxKeys};
  Supply supply_{context_, mutex_};
};

}  // namespace sluice::detail
