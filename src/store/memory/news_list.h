#pragma once

#include <deque>

#include "store/operation.h"

namespace sluice::detail {

/// The list that TradeNews uses. Twin of lua/news.lua.
class NewsList {
 public:
  HeardNews trade(const TradeNews& trade, Micros now) {
    HeardNews heard{.had_listeners = now < expires_};
    std::erase_if(items_, [&](const Item& item) {
      return !heard.had_listeners || item.time <= now - trade.list.lifetime;
    });
    if (trade.listening) expires_ = now + trade.list.lifetime;
    if (!trade.freed.empty() && now < expires_) items_.push_back({now, ++last_, trade.freed});
    heard.last = last_;
    for (const Item& item : items_) {
      if (trade.after && item.number > *trade.after)
        heard.freed.insert(heard.freed.end(), item.keys.begin(), item.keys.end());
    }
    return heard;
  }

 private:
  struct Item {
    Micros time = 0;
    std::int64_t number = 0;
    std::vector<std::string> keys;
  };

  std::deque<Item> items_;
  std::int64_t last_ = 0;
  Micros expires_ = 0;
};

}  // namespace sluice::detail
