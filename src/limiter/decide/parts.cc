#include "limiter/decide/parts.h"

#include <atomic>

#include "rules/keys.h"

namespace sluice::detail {
namespace {

using Places = decltype(Part::places);

template <typename List>
List picked(const List& all, const Places& places) {
  List some;
  for (const std::size_t place : places) some.push_back(all[place]);
  return some;
}

Part part_of(const OperationPtr& whole, const Places& places) {
  const Checks checks = picked(checks_of(*whole), places);
  const std::shared_ptr<const Checks> request(whole, &request_behind(*whole));
  const auto beside_checks = [&](Record ticket) {
    ticket.key.replace(0, kTagBytes, tag_of(checks.front().key));
    return ticket;
  };
  OperationPtr operation = for_verb(
      *whole,
      [&](const Acquire& acquire) {
        Acquire part{.checks = checks, .provisional = true, .request = request};
        if (acquire.ticket) part.ticket = beside_checks(*acquire.ticket);
        return make_operation(std::move(part));
      },
      [&](const Peek&) { return make_operation(Peek{.checks = checks, .request = request}); },
      [&](const Reset&) { return make_operation(Reset{.checks = checks}); },
      [&](const Settle& settle) {
        return make_operation(Settle{.checks = checks,
                                     .actual = picked(settle.actual, places),
                                     .ticket = beside_checks(settle.ticket),
                                     .clears = settle.clears});
      },
      [&](const Refund& refund) {
        return make_operation(Refund{.checks = checks, .marks = picked(refund.marks, places)});
      },
      [&](const Renew& renew) {
        return make_operation(Renew{.checks = checks, .ticket = beside_checks(renew.ticket)});
      },
      [](const Attend& attend) { return make_operation(attend); },
      [](const Aside& aside) { return make_operation(aside); });
  return {.operation = std::move(operation), .places = places};
}

/// Replaces each part that Redis could not take whole by one part for each of its keys.
bool split_scattered(Parts& parts) {
  const auto scattered = [](const Part& part) { return part.result.status == Status::scattered; };
  if (std::ranges::none_of(parts, scattered)) return false;
  for (Part& part : std::exchange(parts, {})) {
    if (!scattered(part)) {
      parts.push_back(std::move(part));
      continue;
    }
    for (std::size_t i = 0; i < part.places.size(); ++i) {
      parts.push_back(part_of(part.operation, {i}));
      parts.back().places = {part.places[i]};
    }
  }
  return true;
}

struct Gathering {
  Backend* store = nullptr;
  Parts parts;
  Micros deadline = 0;
  absl::AnyInvocable<void(Parts&&)> done;
  std::atomic<std::size_t> awaited = 1;

  void count_one() {
    if (--awaited > 0) return;
    if (split_scattered(parts)) {
      run_parts(*store, std::move(parts), deadline, std::move(done));
    } else {
      done(std::move(parts));
    }
  }
};

}  // namespace

bool is_in_one_partition(const Backend& store, const Checks& checks) {
  if (checks.size() < 2 || !store.is_partitioned()) return true;
  const int first = store.partition(checks.front().key);
  return std::ranges::all_of(
      checks, [&](const Check& check) { return store.partition(check.key) == first; });
}

Parts split(const Backend& store, const OperationPtr& whole) {
  const Checks& checks = checks_of(*whole);
  absl::InlinedVector<std::pair<int, Places>, 2> groups;
  for (std::size_t place = 0; place < checks.size(); ++place) {
    const int partition = store.partition(checks[place].key);
    auto* const group = std::ranges::find(groups, partition, &std::pair<int, Places>::first);
    (group != groups.end() ? *group : groups.emplace_back(partition, Places()))
        .second.push_back(place);
  }
  Parts parts;
  if (groups.size() == 1) {
    parts.push_back({.operation = whole, .places = std::move(groups.front().second)});
    return parts;
  }
  for (const auto& [partition, places] : groups) parts.push_back(part_of(whole, places));
  return parts;
}

void run_parts(Backend& store, Parts parts, Micros deadline,
               absl::AnyInvocable<void(Parts&&)> done) {
  const auto gathering = std::make_shared<Gathering>();
  gathering->store = &store;
  gathering->parts = std::move(parts);
  gathering->deadline = deadline;
  gathering->done = std::move(done);
  const auto unanswered = std::ranges::count(gathering->parts, false, &Part::answered);
  if (unanswered == 0) {
    gathering->count_one();
    return;
  }
  // The last answer may come, and take the parts away, while the last one is being sent.
  gathering->awaited = static_cast<std::size_t>(unanswered);
  Part* part = gathering->parts.data();
  for (auto left = unanswered; left > 0; ++part) {
    if (part->answered) continue;
    --left;
    store.submit(part->operation, deadline, [gathering, part](Result&& result) {
      part->result = std::move(result);
      part->answered = true;
      gathering->count_one();
    });
  }
}

}  // namespace sluice::detail
