#include "server/app/connection_report.h"

#include <fmt/format.h>

namespace sluice::server {

void report_connection_bounds(const ConnectionBudget& budget, const ServeSettings& settings) {
  const bool has_proxy = !settings.proxy.listen.empty();
  const bool has_grpc = !settings.grpc_listen.empty();
  const std::size_t wanted = settings.max_connections.value_or(kUsualMaxConnections);
  const std::size_t possible = (has_proxy ? budget.proxy : budget.api).most();
  // No flag limits gRPC's connections, so their bound is stated whenever it is low.
  if (possible < wanted || (has_grpc && budget.grpc.most() < kUsualMaxConnections)) {
    std::string bounds = fmt::format("{} connections on --listen", budget.api.most());
    if (has_proxy) bounds += fmt::format(", or {} on --proxy-listen", budget.proxy.most());
    if (has_grpc) bounds += fmt::format(", or {} on --grpc-listen", budget.grpc.most());
    log(LogLevel::info,
        fmt::format("the limit of {} open files allows {}", budget.file_limit(), bounds));
  }
  if (possible < wanted && settings.max_connections) {
    log(LogLevel::warning,
        fmt::format("--max-connections {} cannot take effect above {}; raise the hard limit on "
                    "open files (ulimit -Hn, or LimitNOFILE in systemd)",
                    wanted, possible));
  }
  // Over HTTP each waiter holds a connection. Over gRPC many share one.
  const std::size_t connections = budget.api.most() + budget.proxy.most();
  if (!has_grpc && settings.max_waiters > connections) {
    log(LogLevel::warning,
        fmt::format("--max-waiters {} cannot take effect, since each waiter holds a connection "
                    "and there are at most {}",
                    *settings.max_waiters, connections));
  }
}

}  // namespace sluice::server
