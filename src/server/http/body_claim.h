#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <utility>

namespace sluice::server {

/// One body's part of the memory that all large request bodies may take together.
class BodyClaim {
 public:
  /// A body up to this size needs no claim.
  static constexpr std::size_t kFreeBytes = 65'536;
  static constexpr const char* kRefusal = "too many large requests are under way";

  BodyClaim() = default;
  BodyClaim(const BodyClaim&) = delete;
  BodyClaim& operator=(const BodyClaim&) = delete;
  ~BodyClaim() { claimed -= bytes_; }

  /// Returns false if that is more than is left.
  bool grow_to(std::size_t bytes) {
    const std::size_t more = bytes - std::exchange(bytes_, bytes);
    return (claimed += more) <= kAllBytes;
  }

 private:
  static constexpr std::size_t kAllBytes = std::size_t{1} << 30;
  static inline std::atomic<std::size_t> claimed = 0;
  std::size_t bytes_ = 0;
};

/// A request's body. It counts against the server's memory for bodies while `claim` lives.
struct HeldBody {
  std::string bytes;
  std::shared_ptr<BodyClaim> claim;
};

}  // namespace sluice::server
