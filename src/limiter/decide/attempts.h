#pragma once

#include "limiter/decide/stage.h"

namespace sluice::detail {

/// Makes each request count exactly once for the rules with `count: attempts`.
///
/// The store usually counts the attempt as it decides. This stage counts it when the store did not:
/// the request was denied in this process, or a stage that may send it several times told the store
/// not to count its denials.
class Attempts final : public Stage {
 public:
  Attempts(const Context& context, Stage& next) : Stage(&next), context_(context) {}

  /// For a request that goes around this stage: counts what its verdict has not, then calls `done`.
  VerdictDone counting(const Request& request, VerdictDone done);

 private:
  [[nodiscard]] bool is_needed_for(const Request& request) const override;
  void handle(Request&& request, VerdictDone&& done) override;

  /// Charges the attempts that the store has not counted. If that is done by `deadline`, the
  /// verdict shows what remains after them.
  void count_missed(Verdict verdict, Micros deadline, VerdictDone done);
  /// Answers with the outcomes that a further request would meet.
  void charge(Checks checks, VerdictDone done);

  const Context& context_;
};

}  // namespace sluice::detail
