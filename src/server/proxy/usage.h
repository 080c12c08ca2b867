#pragma once

#include <optional>
#include <string_view>

#include "server/proxy/json_scanner.h"
#include "server/proxy/model_request.h"

namespace sluice::server {

/// Finds what a call used in its reply: one JSON text, or one for each event of a stream.
class UsageReader final : JsonScanner::Visitor {
 public:
  UsageReader(ModelApi api, const ProxyPolicy& policy, bool events)
      : api_(api), policy_(policy), events_(events) {}

  void feed(std::string_view json);
  /// Ends one text. Returns whether it was a chat chunk with usage and no choices.
  bool end_text();
  /// The reply came to its proper end.
  void end_reply() { final_ = final_ || reported_; }

  /// Whether the answer is whole, and only its usage is still to come.
  [[nodiscard]] bool usage_is_next() const { return finished_ && !final_; }
  [[nodiscard]] bool knows_input() const { return final_ || input_; }
  /// Whether the reply, though its status was 200, holds an error.
  [[nodiscard]] bool failed() const { return failed_; }
  /// The reported usage if that is final. Otherwise the estimate, or what was seen if that is more.
  [[nodiscard]] Tokens charge(const Tokens& estimate) const;

 private:
  void on_value(JsonScanner::Path path, JsonScanner::Kind kind, double number) override;
  void on_text(JsonScanner::Path path, std::string_view piece, bool last) override;
  void on_count(std::string_view name, detail::Amount count);

  ModelApi api_;
  const ProxyPolicy& policy_;
  bool events_;
  JsonScanner scanner_{*this, 256};

  struct {
    bool is_object = false;
    bool is_array = false;
    bool has_usage = false;
    bool has_choices = false;
    double output = 0;
  } text_;

  std::optional<detail::Amount> input_;
  std::optional<detail::Amount> output_;
  std::optional<detail::Amount> total_;
  detail::Amount cache_written_ = 0;
  detail::Amount cache_read_ = 0;
  double seen_output_ = 0;
  bool reported_ = false;
  bool final_ = false;
  bool finished_ = false;
  bool failed_ = false;
};

}  // namespace sluice::server
