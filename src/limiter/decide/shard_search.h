#pragma once

#include "limiter/decide/stage.h"

namespace sluice::detail {

/// Takes a request through the shards of its sharded rules until each has a shard with room, or
/// none is left. The stages below see one shard at a time, and those above only whole limits.
class ShardSearch final : public Stage {
 public:
  ShardSearch(const Context& context, Stage& next) : Stage(&next), context_(context) {}

 private:
  class Search;

  [[nodiscard]] bool is_needed_for(const Request& request) const override;
  void handle(Request&& request, VerdictDone&& done) override;

  const Context& context_;
};

}  // namespace sluice::detail
