#include "algorithms/sliding_window.h"

namespace sluice::detail {
namespace {

Micros leaves_at(const Quota& quota, std::int64_t index) {
  const Wide scaled = Wide{index + SlidingWindow::span(quota)} * quota.window;
  return static_cast<Micros>(ceil_div(scaled, quota.buckets));
}

}  // namespace

std::int64_t SlidingWindow::current_index(const Quota& quota, Micros now) const {
  const auto index = static_cast<std::int64_t>(floor_div(Wide{now} * quota.buckets, quota.window));
  return parts.empty() ? index : std::max(index, parts.back().index);
}

Amount SlidingWindow::room(const Quota& quota, Micros now) const {
  const std::int64_t last_gone = current_index(quota, now) - span(quota);
  Amount live = total;
  for (const SubWindow& part : parts) {
    if (part.index > last_gone) break;
    live -= part.used;
  }
  return quota.limit - live;
}

Micros SlidingWindow::room_at(const Quota& quota, Micros now, Amount need) const {
  Amount live = total;
  for (const SubWindow& part : parts) {
    live -= part.used;
    if (live + need <= quota.limit) return leaves_at(quota, part.index);
  }
  return now;
}

Micros SlidingWindow::idle_at(const Quota& quota, Micros /*now*/) const {
  const auto newest =
      std::find_if(parts.rbegin(), parts.rend(), [](SubWindow part) { return part.used > 0; });
  return newest == parts.rend() ? 0 : leaves_at(quota, newest->index);
}

Micros SlidingWindow::expires_at(const Quota& quota) const {
  return parts.empty() ? 0 : leaves_at(quota, parts.back().index);
}

Mark SlidingWindow::charge(const Quota& quota, Micros now, Amount cost) {
  const std::int64_t index = current_index(quota, now);
  auto first_live = parts.begin();
  for (; first_live != parts.end() && first_live->index <= index - span(quota); ++first_live) {
    total -= first_live->used;
  }
  parts.erase(parts.begin(), first_live);
  if (parts.empty() || parts.back().index != index) parts.push_back({.index = index});
  const Amount added = bounded_delta(cost, 0, total);
  parts.back().used += added;
  total += added;
  return {.at = index};
}

void SlidingWindow::correct(const Quota& quota, Micros now, Mark mark, Amount delta) {
  for (auto newest = parts.rbegin(); mark.at == Mark::kLatest && newest != parts.rend(); ++newest) {
    if (newest->used > 0) mark.at = newest->index;
  }
  const auto part = std::ranges::find(parts, mark.at, &SubWindow::index);
  if (part == parts.end() || mark.at <= current_index(quota, now) - span(quota)) {
    if (delta > 0) charge(quota, now, delta);
    return;
  }
  const Amount added = bounded_delta(delta, part->used, total);
  part->used += added;
  total += added;
}

}  // namespace sluice::detail
