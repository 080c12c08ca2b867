// Anthropic's Messages API, also on Vertex AI.
#include <re2/re2.h>

#include <utility>

#include "rules/yaml_field.h"
#include "server/models/apis/all.h"

namespace sluice::server {
namespace {

constexpr detail::Words<1> kMessagesCaps = {"max_tokens"};

std::optional<Endpoint> find_messages_endpoint(std::string_view path) {
  static const RE2 route(R"(/v\d+\w*/messages$)");
  static const RE2 on_vertex(R"(/publishers/anthropic/models/claude[^/]*:(stream)?rawpredict$)");
  const bool matches = RE2::PartialMatch(path, route) || RE2::PartialMatch(path, on_vertex);
  return matches ? std::optional(Endpoint()) : std::nullopt;
}

void read_messages_count(std::string_view name, detail::Amount count, Counts& counts) {
  if (name == "input_tokens") counts.input = count;
  if (name == "output_tokens") counts.output = count;
  if (name == "cache_read_input_tokens") counts.cache_read = count;
  if (name == "cache_creation_input_tokens") counts.cache_write = count;
  // Only compatible servers send this.
  if (name == "total_tokens") counts.total = count;
}

class MessagesReader final : public ReplyReader {
 public:
  using ReplyReader::ReplyReader;

  void on_value(Path path, Kind kind, double number) override {
    if (is_path(path, {"error"}) && kind == Kind::object) report.failed = true;
    if (is_path(path, {"message", "usage"})) opening_ = true;
    path = path.front() == "message" ? below(path, {"message", "usage"}) : below(path, {"usage"});
    if (is_path(path, {"iterations", ""})) end_iteration();
    const auto count = as_count(kind, number);
    if (!count) return;
    report.counts.cache_is_apart = true;
    if (path.size() == 1) read_messages_count(path[0], *count, report.counts);
    if (const Path name = below(path, {"iterations", ""}); name.size() == 1)
      read_messages_count(name[0], *count, iteration_);
  }

  void on_text(Path path, std::string_view piece, bool /*last*/) override {
    if (is_path(path, {"usage", "iterations", "", "type"}) ||
        is_path(path, {"message", "usage", "iterations", "", "type"}))
      iteration_type_ += piece.substr(0, 32 - iteration_type_.size());
    if (is_one_of(path.front(), {"delta", "content"}) &&
        is_one_of(path.back(), {"text", "partial_json", "thinking", "content"}))
      count_output(piece);
  }

  void end_text() override {
    end_iteration();
    report.stage = std::exchange(opening_, false) ? Report::Stage::opening : Report::Stage::closing;
  }

 private:
  void end_iteration() {
    const Counts counts = std::exchange(iteration_, {});
    // The top-level counts already have the iterations of the other types.
    if (!is_one_of(std::exchange(iteration_type_, {}), {"compaction", "advisor_message"})) return;
    const auto add = [](detail::Amount& sum, detail::Amount more) {
      sum = std::min(sum + more, detail::kMaxAmount);
    };
    Tokens& further = report.counts.further;
    add(further.input, counts.input.value_or(0) + counts.cache_read + counts.cache_write);
    add(further.output, counts.output.value_or(0));
    add(further.cache_read, counts.cache_read);
    add(further.cache_write, counts.cache_write);
  }

  bool opening_ = false;
  Counts iteration_;
  std::string iteration_type_;
};

}  // namespace

constexpr ModelApi kAnthropic{.provider = Provider::anthropic,
                              .find_endpoint = find_messages_endpoint,
                              .output_caps = kMessagesCaps,
                              .make_reader = make_reader<MessagesReader>};

}  // namespace sluice::server
