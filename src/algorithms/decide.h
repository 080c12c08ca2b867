#pragma once

#include <cstdint>
#include <span>

#include "algorithms/block.h"
#include "algorithms/counter.h"
#include "algorithms/sharing.h"

namespace sluice::detail {

/// What one request asks of one counter.
struct Claim {
  Quota quota;
  Amount cost = 0;
  bool shadow = false;
  bool counts_attempts = false;
  /// Null unless a denial blocks the key.
  BlockSteps block;
  /// Null unless the rule has `fair` or `adapt`.
  SharingPtr sharing;

  [[nodiscard]] bool is_fair() const { return sharing && sharing->fair; }
  [[nodiscard]] bool adapts() const { return sharing && sharing->adapt; }
  [[nodiscard]] bool has_pushback() const {
    return sharing && sharing->adapt && sharing->adapt->pushback.kind != Pushback::Kind::none;
  }
  /// If this claim has that option of Sharing, it gets a copy in which the option is changed.
  template <typename Option, typename Change>
  void change(std::optional<Option> Sharing::* option, Change change) {
    if (!sharing) return;
    Sharing changed = *sharing;
    if (std::optional<Option>& own = changed.*option) change(*own);
    sharing = std::make_shared<const Sharing>(std::move(changed));
  }
  void set_pushback(Pushback pushback) {
    change(&Sharing::adapt, [&](Adapting& adapt) { adapt.pushback = pushback; });
  }

  bool operator==(const Claim&) const = default;
};

struct Outcome {
  static constexpr Micros kNever = -1;

  bool fits = false;
  /// A block denies the request, and `retry_after` is its end.
  bool blocked = false;
  /// This request began the block, and so emptied the counter.
  bool began_block = false;
  /// If blocked: Block::count.
  std::uint8_t blocks = 0;
  /// A fair counter denies the request, and no other kind of rule does, so room is saved for it.
  bool keeps_place = false;
  Amount remaining = 0;
  Micros reset_after = 0;
  Micros retry_after = 0;
  /// Time until a leaky bucket's backlog has drained, as the request found it.
  Micros wait = 0;
  Mark mark;
  /// What is in use beyond what `remaining` implies: the part over the limit. Negative where a
  /// shortcut in this instance reports less room than the counter has.
  Amount excess = 0;
  /// For a shared counter.
  Standing standing;

  [[nodiscard]] Amount used(const Quota& quota) const {
    return std::max<Amount>(0, quota.used_with(remaining, excess));
  }
  /// Leaves `remaining` as it is.
  void set_used(const Quota& quota, Amount amount) {
    excess = amount - quota.used_with(remaining, 0);
  }
};

enum class Intent : std::uint8_t {
  acquire,
  peek,
  /// Counts the request as denied, because a rule that is kept elsewhere denied it.
  refuse,
};

struct Question {
  const Claim* claim = nullptr;
  Counter* counter = nullptr;
  /// Needed if the claim can block.
  Block* block = nullptr;
  /// Needed if the counter is shared.
  const ShareTerms* terms = nullptr;
};

/// Decides one request, all or nothing, charges the counters and starts the blocks. Returns
/// whether it passes.
bool decide(std::span<const Question> questions, Intent intent, Micros now,
            std::span<Outcome> outcomes);

}  // namespace sluice::detail
