#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace sluice::detail {

/// A hash map from text that grows a piece at a time, so that its readers never wait for a million
/// entries to be moved.
template <typename Value>
class SplitMap {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] const Value* find(std::string_view key) const {
    const auto& piece = pieces_[piece_of(key)];
    const absl::string_view text(key.data(), key.size());
    // A look-up reads two places in a large table. This waits for both at once.
    piece.prefetch(text);
    const auto found = piece.find(text);
    return found == piece.end() ? nullptr : &found->second;
  }

  Value& operator[](std::string_view key) {
    const auto [place, is_new] = pieces_[piece_of(key)].try_emplace(std::string(key));
    size_ += is_new ? 1 : 0;
    return place->second;
  }

  void erase(std::string_view key) {
    size_ -= pieces_[piece_of(key)].erase(absl::string_view(key.data(), key.size()));
  }

 private:
  static constexpr std::size_t kPieces = 31;

  /// By the last two bytes, which is far cheaper than a second hash.
  static std::size_t piece_of(std::string_view key) {
    std::size_t number = 0;
    for (const char byte : key.substr(key.size() < 2 ? 0 : key.size() - 2))
      number = (number * 10) + static_cast<unsigned char>(byte);
    return number % kPieces;
  }

  std::array<absl::flat_hash_map<std::string, Value>, kPieces> pieces_;
  std::size_t size_ = 0;
};

}  // namespace sluice::detail
