#include "store/upkeep/follower.h"

#include <fmt/format.h>

#include <utility>

namespace sluice::detail {
namespace {

/// A change must be in force everywhere within a second.
constexpr Micros kBetweenRounds = 400 * kMillisecond;

}  // namespace

void Follower::refresh(std::function<void()> done) {
  channel_.after(0, [this, done = std::move(done)]() mutable {
    told_after_next_round_.push_back(std::move(done));
    hurry();
  });
}

void Follower::hurry() {
  if (std::exchange(is_reading_, true)) return;
  ++rounds_;
  told_after_this_round_ = std::exchange(told_after_next_round_, {});
  read_next();
}

void Follower::read_next() {
  const Aside read =
      reload_ ? Aside(ListAmendments{.table = kTables.at(reload_->table), .after = reload_->after})
              : Aside(FollowJournal{.after = journal_place_});
  // A server that has stopped answering may be replaced soon, so only a large read waits long.
  const Micros deadline =
      reload_ ? channel_.patient_deadline() : channel_.now() + (4 * channel_.timeout());
  channel_.send(make_operation(read), deadline, [this](Result&& result) {
    const auto* some = result.answer<SomeAmendments>();
    if (some == nullptr) {
      end_round();
    } else if (reload_) {
      on_table(*reload_, *some);
    } else {
      on_journal(*some);
    }
  });
}

void Follower::on_journal(const SomeAmendments& some) {
  if (some.is_lost) {
    journal_place_.clear();
    needs_reload_ = true;
    read_next();
  } else if (needs_reload_ || (journal_place_.empty() && !some.place.empty())) {
    reload_ = {.journal_place = some.place};
    read_next();
  } else {
    copy_.apply(some.items);
    journal_place_ = some.place;
    some.has_more ? read_next() : end_round();
  }
}

void Follower::on_table(Reload& reload, const SomeAmendments& some) {
  for (const Amendment& item : some.items) reload.index.apply(item);
  reload.after = some.has_more ? some.place : "";
  if (!some.has_more && ++reload.table == kTables.size()) {
    warn_of_losses(reload.index);
    copy_.replace(std::move(reload.index));
    // What changed while the tables were being read is in the journal from here on.
    journal_place_ = std::move(reload.journal_place);
    has_read_ = true;
    needs_reload_ = false;
    reload_.reset();
  }
  read_next();
}

void Follower::warn_of_losses(const AmendmentIndex& fresh) const {
  const auto lost = [&](Table table) { return fresh.size(table) < copy_.size(table); };
  if (!lost(Table::overrides) && !lost(Table::credits) && !lost(Table::bans)) return;
  channel_.log(LogLevel::warning,
               fmt::format("Redis has {} overrides, {} credits and {} bans, where this instance "
                           "knew of {}, {} and {}; if Redis lost its data, set them again",
                           fresh.size(Table::overrides), fresh.size(Table::credits),
                           fresh.size(Table::bans), copy_.size(Table::overrides),
                           copy_.size(Table::credits), copy_.size(Table::bans)));
}

void Follower::end_round() {
  is_reading_ = false;
  channel_.after(told_after_next_round_.empty() ? kBetweenRounds : 0, [this, round = rounds_] {
    if (round == rounds_) hurry();
  });
  for (const auto& tell : std::exchange(told_after_this_round_, {})) tell();
}

}  // namespace sluice::detail
