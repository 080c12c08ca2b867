#pragma once

#include "server/common/service.h"
#include "server/common/worker_pool.h"
#include "server/routes/router.h"

namespace sluice::server {

/// The routes that change and list overrides, credits, bans and usage. The limiter's calls for
/// these block, so each runs on a worker, along with the reading and writing of its JSON.
class AdminRoutes {
 public:
  explicit AdminRoutes(const Service& service) : service_(service) {}

  void add_to(Router& router);

 private:
  /// Takes the body of a change, or the target of a listing. Throws wire::BadRequest.
  using Work = Response (*)(const Service&, std::string_view);

  struct Lane {
    WorkerPool workers;
    /// The part of the log's queue that its lines may take.
    double log_share = 0;
  };

  Handler changing(Work work);
  Handler listing(Work work);
  void submit(Lane& lane, const ExchangePtr& exchange, Work work, HeldBody input);

  const Service& service_;
  // Apart, so that neither an import nor a listing holds up a ban.
  Lane changes_{.workers{4, 1024}, .log_share = 0.75};
  Lane imports_{.workers{1, 16}, .log_share = 0.5};
  Lane listings_{.workers{2, 64}};
};

}  // namespace sluice::server
