#pragma once

#include <functional>
#include <memory>

#include "server/http/connection_budget.h"
#include "server/http/http_server.h"

namespace sluice::server {

/// Accepts gRPC's connections for it, on a thread of its own. gRPC's listener would take any
/// number, and stops for good once the process has run out of descriptors.
class GrpcListener {
 public:
  /// Takes over a connection's descriptor.
  using HandOver = std::function<void(int descriptor)>;

  virtual ~GrpcListener() = default;
  [[nodiscard]] virtual int port() const = 0;
};

/// Throws ConfigError.
std::unique_ptr<GrpcListener> listen_for_grpc(const ListenAddress& address,
                                              ConnectionBudget::Share& share,
                                              GrpcListener::HandOver hand_over);

}  // namespace sluice::server
