#include "server/grpc/grpc_server.h"

#include <absl/strings/ascii.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>

#include "rls.grpc.pb.h"
#include "rules/yaml_file.h"
#include "server/forms/addresses.h"
#include "server/forms/targets.h"
#include "server/grpc/grpc_listener.h"
#include "server/log/incidents.h"
#include "sluice/error.h"

namespace sluice::server {
namespace {

namespace rls = envoy::service::ratelimit::v3;

EnvoyRequest from_wire(const rls::RateLimitRequest& message) {
  EnvoyRequest request{.domain = message.domain(), .hits = message.hits_addend()};
  for (const rls::RateLimitDescriptor& given : message.descriptors()) {
    Descriptor& descriptor =
        request.descriptors.emplace_back(Descriptor{.refund = given.is_negative_hits()});
    for (const rls::Entry& entry : given.entries())
      descriptor.entries.emplace_back(entry.key(), entry.value());
    if (given.has_hits_addend()) descriptor.hits = given.hits_addend().value();
    if (given.has_limit()) {
      const rls::Unit unit =
          rls::Unit_IsValid(given.limit().unit()) ? given.limit().unit() : rls::UNKNOWN;
      descriptor.limit = {.requests_per_unit = given.limit().requests_per_unit(),
                          .unit = static_cast<EnvoyUnit>(unit)};
    }
  }
  return request;
}

grpc::Status to_wire(const EnvoyReply& reply, rls::RateLimitResponse& message) {
  if (reply.status == 400) return {grpc::INVALID_ARGUMENT, reply.error};
  if (reply.status == 500) return {grpc::FAILED_PRECONDITION, reply.error};
  if (reply.status == 503) return {grpc::UNAVAILABLE, reply.error};
  const auto code = [](bool over) {
    return over ? rls::RateLimitResponse::OVER_LIMIT : rls::RateLimitResponse::OK;
  };
  message.set_overall_code(code(reply.status == 429));
  for (const DescriptorStatus& status : reply.statuses) {
    auto& out = *message.add_statuses();
    out.set_code(code(status.over_limit));
    out.set_limit_remaining(status.remaining);
    if (!status.limit) continue;
    out.mutable_current_limit()->set_requests_per_unit(status.limit->requests_per_unit);
    out.mutable_current_limit()->set_unit(static_cast<rls::Unit>(status.limit->unit));
    out.mutable_current_limit()->set_name(status.limit->name);
    out.mutable_duration_until_reset()->set_seconds(status.seconds_to_reset);
  }
  for (std::string_view lines = reply.headers; !lines.empty();) {
    std::string_view line = take_until(lines, '\n');
    rls::Pair& header = *message.add_response_headers_to_add();
    header.set_key(absl::AsciiStrToLower(std::string(take_until(line, ':'))));
    header.set_value(std::string(trimmed(line)));
  }
  if (reply.denial_body.empty()) return grpc::Status::OK;
  message.set_raw_body(reply.denial_body);
  rls::Pair& type = *message.add_response_headers_to_add();
  type.set_key("content-type");
  type.set_value(reply.denial_type);
  return grpc::Status::OK;
}

/// gRPC says when a call is over, and it then frees itself.
class GrpcCall final : public grpc::ServerUnaryReactor {
 public:
  void OnCancel() override { cancelled.request_stop(); }
  void OnDone() override { delete this; }

  std::stop_source cancelled;
};

class RateLimitService final : public rls::RateLimitService::CallbackService {
 public:
  RateLimitService(Guard guard, const EnvoyService& envoy)
      : guard_(std::move(guard)), envoy_(envoy) {}

  grpc::ServerUnaryReactor* ShouldRateLimit(grpc::CallbackServerContext* context,
                                            const rls::RateLimitRequest* request,
                                            rls::RateLimitResponse* response) override {
    auto* const call = new GrpcCall();
    if (admits(*context)) {
      envoy_.decide(
          from_wire(*request), call->cancelled.get_token(),
          [call, response](const EnvoyReply& reply) { call->Finish(to_wire(reply, *response)); });
    } else {
      constexpr const char* kAdvice = "send the token as authorization: Bearer TOKEN";
      report(Incident::bad_token, kAdvice);
      call->Finish({grpc::UNAUTHENTICATED, kAdvice});
    }
    return call;
  }

 private:
  [[nodiscard]] bool admits(const grpc::CallbackServerContext& context) const {
    if (guard_.is_open()) return true;
    const auto token = context.client_metadata().find("authorization");
    const bool given = token != context.client_metadata().end();
    // Like "ipv4:192.0.2.1:1234", with escapes for IPv6.
    const std::string peer = percent_decoded(context.peer());
    return guard_.admits_gateway(
        parse_hop(peer.substr(peer.find(':') + 1)).value_or(detail::IpAddress()),
        given ? without_bearer({token->second.data(), token->second.size()}) : "");
  }

  Guard guard_;
  const EnvoyService& envoy_;
};

std::shared_ptr<grpc::ServerCredentials> credentials_from(const TlsFiles& tls) {
  if (tls.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      tls.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                            : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_key_cert_pairs.push_back(
      {detail::read_small_file(tls.key), detail::read_small_file(tls.certificate)});
  if (!tls.client_ca.empty()) options.pem_root_certs = detail::read_small_file(tls.client_ca);
  return grpc::SslServerCredentials(options);
}

class RunningGrpcServer final : public GrpcServer {
 public:
  RunningGrpcServer(const ListenAddress& address, ConnectionBudget::Share& share,
                    const TlsFiles& tls, Guard guard, const EnvoyService& envoy)
      : service_(std::move(guard), envoy) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    intake_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        credentials_from(tls));
    server_ = builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 10'000)
                  .SetMaxReceiveMessageSize(kMaxEnvoyMessageBytes)
                  .RegisterService(&service_)
                  .BuildAndStart();
    if (!server_)
      throw ConfigError("--grpc-listen", "the server for --grpc-listen could not start");
    set_serving(true);
    listener_ = listen_for_grpc(address, share, [this](int descriptor) {
      Intake::NewConnectionParameters connection{.fd = descriptor};
      intake_->HandleNewConnection(&connection);
    });
  }
  ~RunningGrpcServer() override {
    listener_.reset();
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
  }

  [[nodiscard]] int port() const override { return listener_->port(); }

  void set_serving(bool serving) override {
    if (std::exchange(serving_, serving) == serving) return;
    for (const char* name : {"", "ratelimit", rls::RateLimitService::service_full_name()})
      server_->GetHealthCheckService()->SetServingStatus(name, serving);
  }

 private:
  using Intake = grpc::experimental::ExternalConnectionAcceptor;

  RateLimitService service_;
  std::unique_ptr<Intake> intake_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<GrpcListener> listener_;
  bool serving_ = false;
};

}  // namespace

std::unique_ptr<GrpcServer> start_grpc(const ListenAddress& address, ConnectionBudget::Share& share,
                                       const TlsFiles& tls, Guard guard,
                                       const EnvoyService& envoy) {
  return std::make_unique<RunningGrpcServer>(address, share, tls, std::move(guard), envoy);
}

}  // namespace sluice::server
