#include "server/grpc/grpc_server.h"
#include "sluice/error.h"

namespace sluice::server {

// NOLINTBEGIN(performance-unnecessary-value-param): the real one keeps the guard
std::unique_ptr<GrpcServer> start_grpc(const ListenAddress& /*address*/,
                                       ConnectionBudget::Share& /*share*/, const TlsFiles& /*tls*/,
                                       Guard /*guard*/, const EnvoyService& /*envoy*/) {
  throw ConfigError("--grpc-listen", "--grpc-listen needs a build with SLUICE_GRPC=ON");
}
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace sluice::server
