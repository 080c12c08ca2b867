#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "server/http/body_claim.h"
#include "server/http/head.h"

namespace sluice::server {

/// `zlib` stands for gzip and deflate, and `other` also for several codings at once.
enum class Coding : std::uint8_t { identity, zlib, zstd, other };

Coding coding_of(const Head& head);

/// Expands a compressed body piece by piece.
class Decompressor {
 public:
  virtual ~Decompressor() = default;

  /// Fills `plain` as far as `bytes` go, and returns the part filled. `bytes` keeps what was not
  /// used. Nothing if they are corrupt.
  virtual std::optional<std::string_view> expand(std::string_view& bytes,
                                                 std::span<char> plain) = 0;
  /// Whether `expand` may have more to give without further bytes.
  [[nodiscard]] bool may_hold_output() const { return filled_all_ && !at_end_; }
  /// Whether the body may end here.
  [[nodiscard]] bool at_end() const { return at_end_; }

 protected:
  void note_step(bool filled_all, bool at_end) {
    filled_all_ = filled_all;
    at_end_ = at_end;
  }

 private:
  bool filled_all_ = false;
  bool at_end_ = false;
};

/// Null for `identity` and `other`.
std::unique_ptr<Decompressor> make_decompressor(Coding coding);

/// Throws a Refusal for a body that is corrupt, in another coding, or expands past `most_bytes`.
HeldBody decompressed(std::string_view body, Coding coding, std::size_t most_bytes);

}  // namespace sluice::server
