#include "tests/support/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

namespace sluice::test {
namespace {

template <typename Use>
Socket on_loopback(int port, Use use) {
  Socket opened(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  const timeval patience{.tv_sec = 30};
  setsockopt(opened.descriptor(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(opened.descriptor(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(port)),
                            .sin_addr = {.s_addr = htonl(INADDR_LOOPBACK)}};
  const bool worked =
      opened.is_open() && use(opened.descriptor(), reinterpret_cast<const sockaddr*>(&address),
                              socklen_t{sizeof address}) == 0;
  return worked ? std::move(opened) : Socket();
}

}  // namespace

int free_port() {
  // Each test process holds one port of a block, so that no other uses the rest of that block.
  constexpr int kBlock = 100;
  static const std::pair<Socket, int> claim = [] {
    for (int block = getpid();; ++block) {
      const int first = 10'000 + (block % 200 * kBlock);
      if (Socket held = Socket::listen(first); held.is_open()) {
        return std::pair(std::move(held), first);
      }
    }
  }();
  static std::atomic<int> taken = 0;
  while (true) {
    const int port = claim.second + 1 + (taken++ % (kBlock - 1));
    if (Socket::listen(port).is_open()) return port;
  }
}

Socket::~Socket() {
  if (is_open()) close(descriptor_);
}

Socket Socket::connect(int port) { return on_loopback(port, ::connect); }

Socket Socket::listen(int port) {
  return on_loopback(port, [](int descriptor, const sockaddr* address, socklen_t size) {
    const int on = 1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    return bind(descriptor, address, size) == 0 ? ::listen(descriptor, SOMAXCONN) : -1;
  });
}

bool Socket::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent <= 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

std::string Socket::receive() const {
  std::array<char, 16'384> buffer;  // NOLINT(*-member-init): filled by recv
  ssize_t got = recv(descriptor_, buffer.data(), buffer.size(), 0);
  while (got < 0 && errno == EINTR) got = recv(descriptor_, buffer.data(), buffer.size(), 0);
  return {buffer.data(), got > 0 ? static_cast<std::size_t>(got) : 0};
}

}  // namespace sluice::test
