#pragma once

#include "limiter/decide/stage.h"
#include "store/memory/memory_backend.h"

namespace sluice::detail {

/// Charges a request with an id once, and gives every later copy the first answer.
///
/// If the id is in the same partition as the counters, the store does both in one atomic step.
/// Otherwise the id is locked and looked up, the rules are charged, and the id is recorded. The
/// lock keeps copies that race from charging at all. It can run out, so the record has the last
/// word: a copy that finds another's record there takes its own charges back.
class Ids final : public Stage {
 public:
  Ids(const Context& context, Stage& next) : Stage(&next), context_(context) {}

  [[nodiscard]] MemoryBackend& unrecorded() { return unrecorded_; }

 private:
  class Call;

  [[nodiscard]] bool is_needed_for(const Request& request) const override;
  void handle(Request&& request, VerdictDone&& done) override;

  const Context& context_;
  /// The ids that were admitted or cancelled while the store could not record them.
  MemoryBackend unrecorded_{1'000'000, context_.store->scheduler()};
};

}  // namespace sluice::detail
