#pragma once

#include <memory>
#include <string_view>

#include "server/models/routes.h"

namespace sluice::server {

struct Charge {
  Tokens tokens;
  /// Whether some of it was not reported by the upstream.
  bool estimated = false;
};

/// Adds up what a reply says of its usage, over all its JSON texts.
class Usage final : JsonScanner::Visitor {
 public:
  Usage(const ModelRoute& route, const ProxyPolicy& policy)
      : route_(route), policy_(policy), reader_(route.api->make_reader(policy)) {}

  void feed(std::string_view json);
  [[nodiscard]] bool text_is_whole() const { return scanner_.is_whole(); }
  /// Returns Report::is_usage_event.
  bool end_text();
  /// The reply came to its proper end.
  void end_reply() {
    is_final_ = covers_output_;
    has_ended_ = true;
  }
  /// It was cut short, though it has only one answer. If that was whole, so may its usage be.
  void end_sole_answer() { is_final_ = is_final_ || (answered_ && covers_output_); }
  /// The stream's framing says that an event is an error.
  void note_error() { failed_ = failed_ || route_.is_known; }

  /// Whether the answer is whole, and only its usage is still to come.
  [[nodiscard]] bool usage_is_next() const { return answered_ && !is_final_; }
  /// No call has an input of 0, so that is no report of it.
  [[nodiscard]] bool knows_input() const { return stated_input() > 0 || counts_.total > 0; }
  /// Whether the reply, though its status was 200, holds an error.
  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] bool failed_before_output() const {
    return failed_ && !is_final_ && seen_output() == 0;
  }

  /// The reported usage if that is final; `assumed` then fills in only a part that is missing.
  /// Otherwise, for each part, the most of `assumed`, the reports so far and the text seen.
  [[nodiscard]] Charge charge(const Tokens& assumed) const;

 private:
  void on_value(JsonScanner::Path path, JsonScanner::Kind kind, double number) override;
  void on_text(JsonScanner::Path path, std::string_view piece, bool last) override;
  bool take_report();
  [[nodiscard]] detail::Amount seen_output() const;
  [[nodiscard]] detail::Amount stated_input() const;
  [[nodiscard]] Tokens reported(const Tokens& assumed) const;

  ModelRoute route_;
  const ProxyPolicy& policy_;
  std::unique_ptr<ReplyReader> reader_;
  JsonScanner scanner_{*this, 256};
  /// What the present text is. Each item of an array counts as a text of its own.
  JsonScanner::Kind root_ = JsonScanner::Kind::null;

  /// The largest report of each.
  Counts counts_;
  double earlier_output_ = 0;
  /// No output has come since the latest report.
  bool covers_output_ = false;
  bool is_final_ = false;
  bool answered_ = false;
  bool has_ended_ = false;
  bool failed_ = false;
};

}  // namespace sluice::server
