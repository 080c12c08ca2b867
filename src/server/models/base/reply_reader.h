#pragma once

#include <algorithm>
#include <optional>

#include "server/models/base/json_scanner.h"
#include "server/models/base/tokens.h"

namespace sluice::server {

/// A call's usage as an upstream states it. Any part may be missing.
struct Counts {
  std::optional<detail::Amount> input;
  std::optional<detail::Amount> output;
  std::optional<detail::Amount> total;
  detail::Amount cache_read = 0;
  detail::Amount cache_write = 0;
  /// Whether `input` leaves out the two counts of the cache.
  bool cache_is_apart = false;
  /// Work that only `total` may include, such as a compaction of the context.
  Tokens further;

  /// The fewest tokens that these counts stand for.
  [[nodiscard]] detail::Amount least() const {
    return std::max(total.value_or(0), input.value_or(0) + output.value_or(0) + further.input +
                                           further.output +
                                           (cache_is_apart ? cache_read + cache_write : 0));
  }
};

/// What one JSON text says: a whole reply, or one event of a stream.
struct Report {
  enum class Stage : std::uint8_t {
    /// The counts are from before the answer, and a later report must complete them.
    opening,
    /// They are the call's last if the reply ends properly with no more output.
    running,
    closing,
  };

  Counts counts;
  Stage stage = Stage::running;
  /// The likely tokens of the output in it.
  double output_text = 0;
  /// The answer is whole, so only its usage can follow.
  bool ends_answer = false;
  bool failed = false;
  /// It is the event that a chat stream adds when it is asked for its usage.
  bool is_usage_event = false;
};

/// Reads the JSON texts of one API's reply into reports.
class ReplyReader : public JsonScanner::Visitor {
 public:
  using Kind = JsonScanner::Kind;
  using Path = JsonScanner::Path;

  explicit ReplyReader(const ProxyPolicy& policy) : policy_(policy) {}

  // Neither visit gets an empty path. Those of a text are followed by `end_text`.

  /// Completes `report`, which the caller then takes.
  virtual void end_text() {}

  Report report;

 protected:
  void count_output(std::string_view text) { report.output_text += likely_tokens(text, policy_); }

 private:
  const ProxyPolicy& policy_;
};

/// Whether these are the keys of the path. An item of an array has the key "".
inline bool is_path(JsonScanner::Path path, std::initializer_list<std::string_view> keys) {
  return std::ranges::equal(path, keys);
}

/// What follows these keys in the path. Empty if it does not start with them.
inline JsonScanner::Path below(JsonScanner::Path path,
                               std::initializer_list<std::string_view> keys) {
  const bool starts = path.size() > keys.size() && is_path(path.first(keys.size()), keys);
  return starts ? path.subspan(keys.size()) : JsonScanner::Path();
}

inline bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

/// Nothing for a value that cannot be a number of tokens.
inline std::optional<detail::Amount> as_count(JsonScanner::Kind kind, double number) {
  if (kind != JsonScanner::Kind::number || number < 0) return std::nullopt;
  return as_amount(number);
}

}  // namespace sluice::server
