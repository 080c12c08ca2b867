#include "server/http/acceptor.h"

#include <mutex>

#include "server/log/log.h"

namespace sluice::server {
namespace {

constexpr std::chrono::seconds kLongestInBacklog{2};
constexpr std::chrono::milliseconds kAcceptPause{10};

}  // namespace

Acceptor::Acceptor(boost::asio::ip::tcp::acceptor listening, Owner& owner)
    : listening_(std::move(listening)), owner_(owner) {
  listening_.non_blocking(true);
}

Acceptor::File Acceptor::open_spare() { return {std::fopen("/dev/null", "re"), &std::fclose}; }

void Acceptor::close() {
  waiting_ends_ = Instant::min();
  accept_waiting();
  listening_.close();
}

void Acceptor::accept_waiting() {
  boost::system::error_code error;
  for (int turn = 0; !error && turn < SOMAXCONN; ++turn) {
    if (!owner_.has_room() && !has_waited_too_long()) break;
    error = accept_one();
  }
  const auto again = [this](const boost::system::error_code& /*closed*/) {
    if (listening_.is_open()) accept_waiting();
  };
  if (error == boost::asio::error::would_block) {
    waiting_ends_.reset();
    listening_.async_wait(boost::asio::socket_base::wait_read, again);
    return;
  }
  pause_.expires_after(kAcceptPause);
  pause_.async_wait(again);
}

boost::system::error_code Acceptor::accept_one() {
  // Listeners take turns, so that none takes the spare descriptor that another has just freed.
  static std::mutex accepting;
  std::unique_lock lock(accepting);
  boost::system::error_code error;
  Socket socket = listening_.accept(owner_.next_context(), error);
  if (is_out_of_descriptors(error)) {
    if (static LogSampler sampler; sampler.count() > 0)
      log(LogLevel::warning, "no file descriptor is left, so new connections are turned away");
    spare_.reset();
    if (Socket refused = listening_.accept(owner_.next_context(), error); !error)
      owner_.turn_away(refused);
  }
  if (!spare_) spare_ = open_spare();
  lock.unlock();
  if (socket.is_open())
    owner_.has_room() ? owner_.adopt(std::move(socket)) : owner_.turn_away(socket);
  return error;
}

bool Acceptor::has_waited_too_long() {
  const Instant now = std::chrono::steady_clock::now();
  if (!waiting_ends_) waiting_ends_ = now + kLongestInBacklog;
  return now >= *waiting_ends_;
}

}  // namespace sluice::server
