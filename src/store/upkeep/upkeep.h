#pragma once

#include "store/upkeep/arrears.h"
#include "store/upkeep/follower.h"
#include "store/upkeep/last_seen.h"
#include "store/upkeep/news.h"
#include "store/upkeep/recovery.h"

namespace sluice::detail {

/// All that an instance does about a remote store beyond its callers' own calls. It does no I/O, so
/// the simulation runs the same code as the Redis client.
class Upkeep {
 public:
  explicit Upkeep(Channel& channel) : channel_(channel) {}

  // For the limiter.

  /// The clock of sightings and of arrears.
  [[nodiscard]] Micros now() const { return channel_.now(); }
  [[nodiscard]] LastSeen& last_seen() { return last_seen_; }
  [[nodiscard]] Arrears& arrears() { return arrears_; }
  [[nodiscard]] News& news() { return news_; }
  [[nodiscard]] Follower& follower() { return follower_; }

  // For the client, on its thread, about each call of a caller.

  /// Just before it is sent. False if it must wait, because records that it depends on have to go
  /// first.
  bool clear_way_for(const Operation& operation) {
    return arrears_.size() == 0 || !reads_counters(operation) ||
           arrears_.send_for(checks_of(operation));
  }
  /// Just before the caller hears. May change the result.
  void on_answer(const OperationPtr& operation, Micros deadline, Micros now, Result& result);
  /// The store's reply to a call that had already been given up on.
  void on_late_result(const Operation& operation, const Result& result);

  /// Sends what has been waiting for the store. Returns whether more could be sent soon.
  bool catch_up();
  /// Logs what will now never reach the store.
  void report_leftovers() const;

 private:
  /// A reset counts, since a record that came after it would undo it.
  static bool reads_counters(const Operation& operation) {
    return !request_behind(operation).empty() || std::holds_alternative<Reset>(operation);
  }

  Channel& channel_;
  LastSeen last_seen_;
  Follower follower_{channel_};
  News news_{channel_};
  Recovery recovery_{channel_, news_};
  Arrears arrears_{channel_, recovery_, last_seen_};
};

}  // namespace sluice::detail
