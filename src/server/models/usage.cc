#include "server/models/usage.h"

#include <algorithm>
#include <utility>

namespace sluice::server {
namespace {

using detail::Amount;

// Counts in a stream are cumulative, but some servers send 0 for those that they sent before.
void keep_largest(Counts& kept, const Counts& later) {
  const auto raise = [](auto& field, const auto& value) { field = std::max(field, value); };
  raise(kept.input, later.input);
  raise(kept.output, later.output);
  raise(kept.total, later.total);
  raise(kept.cache_read, later.cache_read);
  raise(kept.cache_write, later.cache_write);
  raise(kept.cache_is_apart, later.cache_is_apart);
  raise(kept.further.input, later.further.input);
  raise(kept.further.output, later.further.output);
  raise(kept.further.cache_read, later.further.cache_read);
  raise(kept.further.cache_write, later.further.cache_write);
}

}  // namespace

void Usage::feed(std::string_view json) {
  // A model must not be able to hide its output by making the JSON unreadable.
  if (!scanner_.feed(json) && root_ == JsonScanner::Kind::object)
    reader_->report.output_text += likely_tokens(json, policy_);
}

void Usage::on_value(JsonScanner::Path path, JsonScanner::Kind kind, double number) {
  if (path.empty()) {
    root_ = kind;
    // A chat stream's last event, [DONE], starts as an array does.
    if (kind == JsonScanner::Kind::array) is_final_ = covers_output_;
  } else if (root_ != JsonScanner::Kind::array) {
    reader_->on_value(path, kind, number);
  } else if (path.size() == 1) {
    take_report();
  } else {
    reader_->on_value(path.subspan(1), kind, number);
  }
}

void Usage::on_text(JsonScanner::Path path, std::string_view piece, bool last) {
  if (root_ == JsonScanner::Kind::array) path = path.subspan(1);
  if (!path.empty()) reader_->on_text(path, piece, last);
}

bool Usage::end_text() {
  scanner_.restart();
  root_ = JsonScanner::Kind::null;
  return take_report();
}

bool Usage::take_report() {
  reader_->end_text();
  const Report report = std::exchange(reader_->report, {});
  answered_ = answered_ || report.ends_answer;
  failed_ = failed_ || report.failed;
  if (report.output_text > 0) {
    earlier_output_ += std::max(1.0, report.output_text);
    covers_output_ = is_final_ = false;
  }
  // Servers that do not count send zeros, so those are no report.
  if (report.counts.least() == 0) return report.is_usage_event;
  keep_largest(counts_, report.counts);
  covers_output_ = covers_output_ || report.stage != Report::Stage::opening;
  is_final_ = is_final_ || report.stage == Report::Stage::closing;
  return report.is_usage_event;
}

Amount Usage::seen_output() const {
  // The whole reply of an unknown route may only be repeating the text that it was sent.
  if (has_ended_ && !route_.is_known) return 0;
  return as_amount(earlier_output_ + reader_->report.output_text);
}

Amount Usage::stated_input() const {
  const Amount input = counts_.input.value_or(0);
  const Amount cache = counts_.cache_read + counts_.cache_write;
  // Some gateways put Anthropic's counts under OpenAI's names, which their total gives away.
  const bool is_apart = counts_.cache_is_apart ||
                        (cache > 0 && counts_.total == input + cache + counts_.output.value_or(0));
  return input + counts_.further.input + (is_apart ? cache : 0);
}

Tokens Usage::reported(const Tokens& assumed) const {
  Tokens tokens{.input = stated_input(),
                .output = counts_.output.value_or(0) + counts_.further.output};
  // The parts must add up to the total. What they leave over is most likely hidden reasoning.
  const Amount rest = std::max<Amount>(0, counts_.total.value_or(0) - tokens.input - tokens.output);
  Amount more_input = 0;
  if (tokens.output == 0 && !route_.endpoint.writes) {
    more_input = rest;
  } else if (tokens.input == 0) {
    more_input = counts_.output ? rest : std::min(rest, assumed.input);
  }
  tokens.input += more_input;
  tokens.output += rest - more_input;
  if (!knows_input()) tokens.input = assumed.input;
  tokens.cache_read = std::min(counts_.cache_read + counts_.further.cache_read, tokens.input);
  tokens.cache_write =
      std::min(counts_.cache_write + counts_.further.cache_write, tokens.input - tokens.cache_read);
  return tokens;
}

Charge Usage::charge(const Tokens& assumed) const {
  if (failed_before_output()) return {};
  Tokens tokens = reported(assumed);
  if (!is_final_) {
    tokens.input = std::max(tokens.input, assumed.input);
    tokens.output = std::max({tokens.output, assumed.output, seen_output()});
    return {.tokens = tokens, .estimated = true};
  }
  const bool is_silent_on_output = !counts_.output && counts_.total.value_or(0) == 0;
  const bool lacks_output =
      route_.endpoint.writes && tokens.output == 0 && (is_silent_on_output || seen_output() > 0);
  if (lacks_output)
    tokens.output = std::max(is_silent_on_output ? assumed.output : 0, seen_output());
  return {.tokens = tokens, .estimated = lacks_output || !knows_input()};
}

}  // namespace sluice::server
