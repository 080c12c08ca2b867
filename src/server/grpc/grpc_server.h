#pragma once

#include <memory>

#include "server/common/guard.h"
#include "server/envoy/envoy_service.h"
#include "server/http/connection_budget.h"
#include "server/http/tls.h"

namespace sluice::server {

/// Envoy's rate limit service over gRPC, with health and reflection.
class GrpcServer {
 public:
  /// Gives calls under way a second to finish.
  virtual ~GrpcServer() = default;

  [[nodiscard]] virtual int port() const = 0;
  virtual void set_serving(bool serving) = 0;
};

/// Throws ConfigError, also in a build without gRPC.
std::unique_ptr<GrpcServer> start_grpc(const ListenAddress& address, ConnectionBudget::Share& share,
                                       const TlsFiles& tls, Guard guard, const EnvoyService& envoy);

}  // namespace sluice::server
