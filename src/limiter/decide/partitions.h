#pragma once

#include "limiter/decide/fallback.h"
#include "limiter/decide/stage.h"
#include "limiter/decide/take_backs.h"

namespace sluice::detail {

/// The last stage: asks the store, all or nothing.
///
/// Where the counters are in several partitions, each is charged apart, and the charges are taken
/// back if any denies. Parts whose server is away follow their rules' failure policies.
class Partitions final : public Stage {
 public:
  Partitions(const Context& context, Fallback& fallback)
      : Stage(nullptr), context_(context), fallback_(fallback) {}

  void on_reset(const Check& check) override;

 private:
  class Transaction;

  [[nodiscard]] bool is_needed_for(const Request& /*request*/) const override { return true; }
  void handle(Request&& request, VerdictDone&& done) override;

  void take_back(const Part& part, CheckFilter wanted);

  const Context& context_;
  Fallback& fallback_;
  TakeBacks take_backs_{context_, *context_.store};
};

}  // namespace sluice::detail
