#pragma once

#include "limiter/decide/stage.h"

namespace sluice::detail {

/// Takes a request through the shards of its sharded rules until each has a shard with room, or
/// none is left. The stages below see one shard at a time, and those above only whole limits.
class ShardSearch final : public Stage {
 public:
  ShardSearch(const Context& context, Stage& next) : context_(context), next_(next) {}

  void decide(Request&& request, VerdictDone&& done) override;

 private:
  class Search;

  const Context& context_;
  Stage& next_;
};

}  // namespace sluice::detail
