// Envoy's service with nothing behind it, as the baseline for gRPC. Its argument is HOST:PORT.

#include <grpcpp/grpcpp.h>

#include "rls.grpc.pb.h"

namespace {

namespace rls = envoy::service::ratelimit::v3;

class EmptyService final : public rls::RateLimitService::CallbackService {
 public:
  grpc::ServerUnaryReactor* ShouldRateLimit(grpc::CallbackServerContext* context,
                                            const rls::RateLimitRequest* /*request*/,
                                            rls::RateLimitResponse* /*response*/) override {
    grpc::ServerUnaryReactor* const call = context->DefaultReactor();
    call->Finish(grpc::Status::OK);
    return call;
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  EmptyService service;
  grpc::ServerBuilder()
      .AddListeningPort(argv[1], grpc::InsecureServerCredentials())
      .RegisterService(&service)
      .BuildAndStart()
      ->Wait();
}
