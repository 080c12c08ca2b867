#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "rules/amendments.h"
#include "store/upkeep/channel.h"

namespace sluice::detail {

/// Keeps this instance's copy of the overrides, credits and bans up to date. It reads the tables
/// once, and from then on only the journal of their changes. While the store is away the copy stays
/// as it is.
///
/// The first three methods are for any thread, and the rest for the client's.
class Follower {
 public:
  explicit Follower(Channel& channel) : channel_(channel) {}

  [[nodiscard]] const Amendments& amendments() const { return copy_; }
  /// False until the tables have been read once.
  [[nodiscard]] bool has_read() const { return has_read_; }
  /// Calls `done` when the copy has every change that was made before, or the store has failed to
  /// answer. The first call also starts the regular reads.
  void refresh(std::function<void()> done);

  /// Reads now, unless a read is under way.
  void hurry();

 private:
  /// A reading of the whole tables, which goes on where it was after a failure.
  struct Reload {
    /// Where the journal ended when it began.
    std::string journal_place;
    std::size_t table = 0;
    std::string after;
    AmendmentIndex index;
  };

  void read_next();
  void on_journal(const SomeAmendments& some);
  void on_table(Reload& reload, const SomeAmendments& some);
  void warn_of_losses(const AmendmentIndex& fresh) const;
  void end_round();

  Channel& channel_;
  Amendments copy_{[this] { return channel_.store_time(); }};
  std::atomic<bool> has_read_ = false;
  std::string journal_place_;
  bool needs_reload_ = true;
  std::optional<Reload> reload_;
  bool is_reading_ = false;
  /// Tells a timer whether another round has begun since it was set.
  std::uint64_t rounds_ = 0;
  std::vector<std::function<void()>> told_after_this_round_;
  std::vector<std::function<void()>> told_after_next_round_;
};

}  // namespace sluice::detail
