#pragma once

#include <endian.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace sluice::detail {

/// Writes big-endian integers, as Lua's struct library does with ">I7".
class ByteWriter {
 public:
  ByteWriter() { bytes_.reserve(48); }

  ByteWriter& integer(std::int64_t value, int width) {
    const std::uint64_t big = htobe64(static_cast<std::uint64_t>(value));
    const auto size = static_cast<std::size_t>(width);
    return raw({reinterpret_cast<const char*>(&big) + sizeof big - size, size});
  }

  ByteWriter& raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }
  /// A non-negative number, seven bits to a byte.
  ByteWriter& varint(std::int64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
    return *this;
  }
  /// Preceded by its length.
  ByteWriter& text(std::string_view value) { return varint(std::ssize(value)).raw(value); }
  [[nodiscard]] std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

/// Reads what ByteWriter wrote, from bytes that may be anything. After a fault, `ok` is false and
/// every read gives zero or nothing.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  /// `width` is at most 7.
  std::int64_t integer(int width, std::int64_t max = INT64_MAX) {
    std::int64_t value = 0;
    for (const char byte : take(width)) value = (value << 8) | static_cast<unsigned char>(byte);
    return require(value <= max) ? value : 0;
  }
  std::int64_t varint(std::int64_t max = INT64_MAX) {
    std::int64_t value = 0;
    for (int shift = 0; require(shift < 63); shift += 7) {
      const std::int64_t byte = integer(1);
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) break;
    }
    return require(value <= max) ? value : 0;
  }
  std::string_view rest() { return take(std::ssize(rest_)); }
  std::string_view text() { return take(varint()); }
  std::string_view take(std::int64_t count) {
    if (!require(count <= std::ssize(rest_))) return {};
    const std::string_view taken = rest_.substr(0, static_cast<std::size_t>(count));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool require(bool condition) { return ok_ = ok_ && condition; }
  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] bool more() const { return ok_ && !rest_.empty(); }
  /// Whether everything was read, without a fault.
  [[nodiscard]] bool finished() const { return ok_ && rest_.empty(); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace sluice::detail
