#include "server/proxy/usage.h"

#include <algorithm>

#include "rules/yaml_field.h"

namespace sluice::server {

void UsageReader::feed(std::string_view json) {
  // A model must not be able to hide its output by making the JSON unreadable.
  if (!scanner_.feed(json) && text_.is_object) text_.output += likely_tokens(json, policy_);
}

void UsageReader::on_value(JsonScanner::Path path, JsonScanner::Kind kind, double number) {
  using Kind = JsonScanner::Kind;
  if (path.empty()) {
    text_.is_object = kind == Kind::object;
    text_.is_array = kind == Kind::array;
    return;
  }
  if (path.size() == 2 && path.front() == "choices") text_.has_choices = true;
  if (path.size() == 3 && path.back() == "finish_reason" && kind == Kind::string) finished_ = true;
  if (path.size() == 1 && path.front() == "error" && kind == Kind::object) failed_ = true;
  if (kind != Kind::number || path.size() < 2 || path[path.size() - 2] != "usage" || number < 0)
    return;
  const bool closing = path.size() == 2 || (path.size() == 3 && path.front() == "response");
  const bool opening = path.size() == 3 && path.front() == "message";
  if (!closing && !opening) return;
  on_count(path.back(), as_amount(number));
  text_.has_usage =
      text_.has_usage || (closing && (output_ || total_ || api_ == ModelApi::embeddings));
}

// Counts in a stream are cumulative, so each replaces the one before.
void UsageReader::on_count(std::string_view name, detail::Amount count) {
  if (name == "prompt_tokens" || name == "input_tokens") input_ = count;
  if (name == "completion_tokens" || name == "output_tokens") output_ = count;
  if (name == "total_tokens") total_ = count;
  // Only Anthropic counts these apart from the input.
  if (api_ != ModelApi::messages) return;
  if (name == "cache_creation_input_tokens") cache_written_ = count;
  if (name == "cache_read_input_tokens") cache_read_ = count;
}

void UsageReader::on_text(JsonScanner::Path path, std::string_view piece, bool /*last*/) {
  constexpr detail::Words<9> kOutput = {
      "content",           "text",   "delta", "arguments", "partial_json", "thinking", "reasoning",
      "reasoning_content", "refusal"};
  if (path.empty() || std::ranges::count(kOutput, path.back()) == 0) return;
  // Other events repeat what the deltas said.
  if (!events_ || path.front() == "choices" || path.front() == "delta")
    text_.output += likely_tokens(piece, policy_);
}

bool UsageReader::end_text() {
  const auto text = std::exchange(text_, {});
  scanner_.restart();
  if (text.output > 0) seen_output_ += std::max(1.0, text.output);
  reported_ = reported_ || text.has_usage;
  // Beside choices, usage may be only a running count until [DONE].
  if ((text.has_usage && (!text.has_choices || !events_)) || (reported_ && text.is_array))
    final_ = true;
  return api_ == ModelApi::chat && text.has_usage && !text.has_choices;
}

Tokens UsageReader::charge(const Tokens& estimate) const {
  const detail::Amount cached = cache_written_ + cache_read_;
  if (!final_) {
    const double seen = seen_output_ + text_.output;
    if (failed_ && seen == 0) return {};
    return {.input = std::max(estimate.input, input_.value_or(0) + cached),
            .output = std::max({estimate.output, output_.value_or(0), as_amount(seen)})};
  }
  const detail::Amount unreported =
      total_ ? std::max<detail::Amount>(0, *total_ - output_.value_or(0)) : estimate.input;
  const detail::Amount input = input_.value_or(unreported) + cached;
  return {.input = input,
          .output = output_.value_or(std::max<detail::Amount>(0, total_.value_or(0) - input)),
          .least_total = total_.value_or(0)};
}

}  // namespace sluice::server
