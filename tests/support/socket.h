#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace sluice::test {

/// A loopback port that nothing listens on, below the range that outgoing connections use.
int free_port();

/// A blocking TCP socket on loopback. Reads give up after 30 s.
class Socket {
 public:
  Socket() = default;
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Socket();

  /// These two give a closed socket if they fail.
  static Socket connect(int port);
  static Socket listen(int port);

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  // NOLINTNEXTLINE(modernize-use-nodiscard): a failure shows in the next read too
  bool send(std::string_view bytes) const;
  /// Empty at the end.
  [[nodiscard]] std::string receive() const;

 private:
  int descriptor_ = -1;
};

}  // namespace sluice::test
