#include "limiter/parts.h"

#include <atomic>

#include "rules/keys.h"

namespace sluice::detail {
namespace {

using Places = decltype(Part::places);

Part part_of(const Operation& whole, const Places& places) {
  auto operation = std::make_shared<Operation>();
  operation->verb = whole.verb;
  operation->deadline = whole.deadline;
  operation->provisional = whole.verb == Verb::acquire;
  for (const std::size_t place : places) operation->checks.push_back(whole.checks[place]);
  if (!whole.ticket.key.empty()) {
    operation->ticket = whole.ticket;
    const std::string_view tag = tag_of(operation->checks.front().key);
    operation->ticket.key.replace(0, tag.size(), tag);
  }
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
      parts.push_back(part_of(*part.operation, {i}));
      parts.back().places = {part.places[i]};
    }
  }
  return true;
}

struct Gathering {
  Backend* store = nullptr;
  Parts parts;
  absl::AnyInvocable<void(Parts&&)> done;
  std::atomic<std::size_t> awaited = 1;

  void count_one() {
    if (--awaited > 0) return;
    if (split_scattered(parts)) {
      run_parts(*store, std::move(parts), std::move(done));
    } else {
      done(std::move(parts));
    }
  }
};

}  // namespace

Parts split(const Backend& store, const OperationPtr& whole) {
  absl::InlinedVector<std::pair<int, Places>, 2> groups;
  for (std::size_t place = 0; place < whole->checks.size(); ++place) {
    const int partition = store.partition(whole->checks[place].key);
    auto* const group = std::ranges::find(groups, partition, &std::pair<int, Places>::first);
    (group != groups.end() ? *group : groups.emplace_back(partition, Places()))
        .second.push_back(place);
  }
  Parts parts;
  if (groups.size() == 1) {
    parts.push_back({.operation = whole, .places = std::move(groups.front().second)});
    return parts;
  }
  for (const auto& [partition, places] : groups) parts.push_back(part_of(*whole, places));
  return parts;
}

void run_parts(Backend& store, Parts parts, absl::AnyInvocable<void(Parts&&)> done) {
  const auto gathering = std::make_shared<Gathering>();
  gathering->store = &store;
  gathering->parts = std::move(parts);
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
    store.submit(part->operation, [gathering, part](Result&& result) {
      part->result = std::move(result);
      part->answered = true;
      gathering->count_one();
    });
  }
}

}  // namespace sluice::detail
