#include "limiter/decide/local/stock.h"

#include <algorithm>

namespace sluice::detail {
namespace {

constexpr std::size_t kMostBlocks = 4;

Micros block_life(const Quota& quota) {
  return std::min(kSecond, quota.window / std::max(10, quota.buckets));
}

/// The time left in the window or sub-window that a charge went to, if the algorithm has those.
Micros life_of_charge(const Quota& quota, const Outcome& granted, Micros store_time) {
  switch (quota.algorithm) {
    case Algorithm::fixed_window:
      return granted.reset_after;
    case Algorithm::weighted_window:
      return granted.mark.at + quota.window - store_time;
    case Algorithm::sliding_window:
      return static_cast<Micros>(
                 ceil_div(Wide{granted.mark.at + 1} * quota.window, quota.buckets)) -
             store_time;
    default:
      return kLongestWait;
  }
}

}  // namespace

Micros gathering_time(const Quota& quota) {
  // Well before a bucket would overflow.
  const Wide to_fill = floor_div(Wide{quota.capacity()} * quota.window, quota.limit);
  return static_cast<Micros>(
      std::min<Wide>({Wide{25} * kMillisecond, block_life(quota) / 2, to_fill / 4}));
}

Amount gathered_amount(const Quota& quota) {
  return static_cast<Amount>(floor_div(Wide{gathering_time(quota)} * quota.limit, quota.window));
}

Amount Stock::available(Micros now) const {
  Amount sum = 0;
  for (const Block& block : blocks_) sum += block.expires > now ? block.left : 0;
  return sum;
}

Stock::Blocks Stock::take(Amount cost, Micros now) {
  Blocks pieces;
  for (Block& block : blocks_) {
    const Amount taken = block.expires > now ? std::min(cost, block.left) : 0;
    if (taken == 0) continue;
    block.left -= taken;
    cost -= taken;
    pieces.emplace_back(block).left = taken;
  }
  return pieces;
}

Stock::Blocks Stock::put_back(const Blocks& taken, Amount most, Micros now) {
  Blocks spare;
  for (const Block& piece : taken) {
    const auto block = std::ranges::find(blocks_, piece.serial, &Block::serial);
    if (block != blocks_.end() && available(now) + piece.left <= most) {
      block->left += piece.left;
    } else {
      spare.push_back(piece);
    }
  }
  return spare;
}

Micros Stock::add(const Quota& quota, Amount size, const Outcome& granted, Micros asked,
                  Micros store_time) {
  // A few spent blocks are kept, for what denied requests put back.
  if (blocks_.size() >= kMostBlocks)
    std::erase_if(blocks_, [](const Block& block) { return block.left == 0; });
  const Micros expires =
      asked + std::min(block_life(quota), life_of_charge(quota, granted, store_time));
  blocks_.push_back(
      {.left = size, .expires = expires, .mark = granted.mark, .serial = ++last_serial_});
  return expires;
}

Stock::Blocks Stock::remove_expired(Micros time) {
  Blocks unused;
  for (const Block& block : std::exchange(blocks_, {})) {
    if (block.expires > time) {
      blocks_.push_back(block);
    } else if (block.left > 0) {
      unused.push_back(block);
    }
  }
  return unused;
}

void Stock::note_demand(const Quota& quota, Amount cost, Micros now) {
  const Micros life = block_life(quota);
  if (now - period_start_ >= life) {
    earlier_demand_ = now - period_start_ < 2 * life ? demand_ : 0;
    demand_ = 0;
    period_start_ = now;
  }
  demand_ = std::min(kMaxAmount, demand_ + cost);
}

Amount Stock::next_block(const Quota& quota, Amount most, Amount remaining, std::int64_t instances,
                         Micros now) const {
  const Amount held = available(now);
  // Near the limit, blocks shrink so that little is stranded in an instance that does not need it.
  const Amount share =
      std::max(remaining / (2 * instances), std::min(remaining, gathered_amount(quota)));
  const Amount wanted = std::min({most, usual_block(), share});
  return held * 4 <= wanted && wanted - held >= 2 ? wanted - held : 0;
}

}  // namespace sluice::detail
