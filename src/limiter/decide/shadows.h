#pragma once

#include "limiter/decide/stage.h"

namespace sluice::detail {

/// Keeps a shadow rule from ever denying. If the store cannot use one of a request's keys, the
/// request is sent again without its shadow rules.
class Shadows final : public Stage {
 public:
  explicit Shadows(Stage& next) : Stage(&next) {}

 private:
  [[nodiscard]] bool is_needed_for(const Request& request) const override;
  void handle(Request&& request, VerdictDone&& done) override;

  void decide_without_shadows(Request request, VerdictDone done);
};

}  // namespace sluice::detail
