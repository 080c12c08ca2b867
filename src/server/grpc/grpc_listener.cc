#include "server/grpc/grpc_listener.h"

#include <absl/strings/strip.h>
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include <boost/asio/ip/v6_only.hpp>
#include <vector>

#include "server/http/acceptor.h"
#include "server/log/log.h"
#include "sluice/error.h"
#include "support/scheduler.h"

namespace sluice::server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

constexpr std::chrono::milliseconds kRecountPeriod{250};
constexpr int kUnacknowledgedMillis = 20'000;

/// As gRPC's own listener does, this serves both IPv4 and IPv6 on a wildcard address.
tcp::acceptor bind_like_grpc(asio::io_context& context, const ListenAddress& address) {
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.host, "["), "]"));
  tcp::endpoint wanted(asio::ip::make_address(host), static_cast<std::uint16_t>(address.port));
  tcp::acceptor listening(context);
  if (boost::system::error_code no_ipv6;
      wanted.address().is_unspecified() && !listening.open(tcp::v6(), no_ipv6)) {
    listening.set_option(asio::ip::v6_only(false));
    wanted.address(asio::ip::address_v6::any());
  } else {
    listening.open(wanted.protocol());
  }
  listening.set_option(tcp::acceptor::reuse_address(true));
  listening.bind(wanted);
  listening.listen();
  return listening;
}

/// Tells a socket from a later one with the same descriptor. 0 if the descriptor is closed.
ino_t inode_of(int descriptor) {
  struct stat facts{};
  return fstat(descriptor, &facts) == 0 ? facts.st_ino : 0;
}

class CountingListener final : public GrpcListener, Acceptor::Owner {
 public:
  CountingListener(const ListenAddress& address, ConnectionBudget::Share& share, HandOver hand_over)
      : share_(share),
        hand_over_(std::move(hand_over)),
        acceptor_(bind_like_grpc(context_, address), *this),
        port_(acceptor_.endpoint().port()) {
    recount();
    acceptor_.start();
    thread_.emplace("sluice-accept", detail::ThreadRole::events, [this] { context_.run(); });
  }
  ~CountingListener() override { context_.stop(); }

  [[nodiscard]] int port() const override { return port_; }

 private:
  [[nodiscard]] bool has_room() const override { return share_.has_room(); }
  asio::io_context& next_context() override { return context_; }

  void adopt(Socket socket) override {
    boost::system::error_code ignored;
    std::ignore = socket.non_blocking(true, ignored);
    std::ignore = socket.set_option(tcp::no_delay(true), ignored);
    const int descriptor = socket.release(ignored);
    // gRPC's default, which closes the connection of a peer that has vanished.
    setsockopt(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &kUnacknowledgedMillis, sizeof(int));
    handed_over_.emplace_back(descriptor, inode_of(descriptor));
    share_.open = handed_over_.size();
    hand_over_(descriptor);
  }

  void turn_away(Socket& /*socket*/) override {
    if (static LogSampler sampler; sampler.count() > 0)
      log(LogLevel::warning, "the limit on open files leaves no room for a gRPC connection");
  }

  // gRPC does not say when it closes a connection.
  void recount() {
    std::erase_if(handed_over_, [](const auto& one) { return inode_of(one.first) != one.second; });
    share_.open = handed_over_.size();
    timer_.expires_after(kRecountPeriod);
    timer_.async_wait([this](const boost::system::error_code& /*never cancelled*/) { recount(); });
  }

  ConnectionBudget::Share& share_;
  HandOver hand_over_;
  asio::io_context context_{1};
  asio::steady_timer timer_{context_};
  Acceptor acceptor_;
  int port_;
  std::vector<std::pair<int, ino_t>> handed_over_;
  std::optional<detail::Thread> thread_;
};

}  // namespace

std::unique_ptr<GrpcListener> listen_for_grpc(const ListenAddress& address,
                                              ConnectionBudget::Share& share,
                                              GrpcListener::HandOver hand_over) {
  try {
    return std::make_unique<CountingListener>(address, share, std::move(hand_over));
  } catch (const boost::system::system_error& error) {
    throw ConfigError("--grpc-listen",
                      fmt::format("cannot listen on {}:{}: {}; choose another --grpc-listen",
                                  address.host, address.port, error.code().message()));
  }
}

}  // namespace sluice::server
