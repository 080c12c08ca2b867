#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace sluice::server {

inline constexpr std::size_t kDeepestRequest = 128;

/// Walks a JSON text as it arrives, and keeps none of it.
class JsonScanner {
 public:
  enum class Kind : std::uint8_t { object, array, string, number, yes, no, null };
  /// The keys that lead to a value, each cut to 64 bytes. An item of an array has an empty one.
  using Path = std::span<const std::string>;

  class Visitor {
   public:
    virtual ~Visitor() = default;
    /// At the start of every value.
    virtual void on_value(Path path, Kind kind, double number) = 0;
    /// After that, for each piece of a string.
    virtual void on_text(Path path, std::string_view piece, bool last) = 0;
  };

  JsonScanner(Visitor& visitor, std::size_t max_depth);
  ~JsonScanner();

  /// These two return false once the text is known not to be JSON, or is nested too deep.
  bool feed(std::string_view bytes);
  bool finish();
  /// Whether the text is an object or an array that has been closed.
  [[nodiscard]] bool is_whole() const;
  [[nodiscard]] std::string fault() const;
  void restart();

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace sluice::server
