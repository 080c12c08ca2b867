// OpenAI's chat, completions and embeddings, and the reranking that compatible servers add.
#include <utility>

#include "server/models/apis/all.h"
#include "server/models/apis/openai.h"

namespace sluice::server {
namespace {

std::optional<Endpoint> find_chat_endpoint(std::string_view path) {
  if (path.ends_with("/completions")) return Endpoint{.usage_on_request = true};
  if (path.ends_with("/embeddings")) return Endpoint{.writes = false};
  if (path.ends_with("/rerank") || path.ends_with("/reranking"))
    return Endpoint{.writes = false, .has_common_path = true};
  return std::nullopt;
}

class ChatReader final : public ReplyReader {
 public:
  using ReplyReader::ReplyReader;

  void on_value(Path path, Kind kind, double number) override {
    if (is_path(path, {"choices", ""})) has_choices_ = true;
    if (is_path(path, {"choices", "", "finish_reason"}) && kind == Kind::string)
      report.ends_answer = true;
    if (is_path(path, {"error"}) && (kind == Kind::object || kind == Kind::string))
      report.failed = true;
    const auto count = as_count(kind, number);
    if (!count) return;
    for (const Path rest : {below(path, {"usage"}), below(path, {"choices", "", "usage"}),
                            below(path, {"x_groq", "usage"})})
      read_openai_usage(rest, *count, report.counts);
  }

  void on_text(Path path, std::string_view piece, bool /*last*/) override {
    if (is_path(path, {"object"})) object_ += piece.substr(0, 8 - object_.size());
    if (path.front() == "choices" &&
        is_one_of(path.back(), {"content", "text", "arguments", "input", "thinking", "reasoning",
                                "reasoning_content", "refusal"}))
      count_output(piece);
  }

  void end_text() override {
    if (std::exchange(object_, {}) == "error") report.failed = true;
    const Counts& counts = report.counts;
    // Beside choices, usage may be only a running count.
    if (std::exchange(has_choices_, false) || !(counts.input || counts.output || counts.total))
      return;
    report.stage = Report::Stage::closing;
    report.is_usage_event = true;
  }

 private:
  bool has_choices_ = false;
  /// The start of the member of that name, which is "error" in vLLM's errors.
  std::string object_;
};

}  // namespace

constexpr ModelApi kOpenAiChat{.provider = Provider::openai,
                               .find_endpoint = find_chat_endpoint,
                               .output_caps = kOpenAiCaps,
                               .choice_counts = kOpenAiChoices,
                               .make_reader = make_reader<ChatReader>};

}  // namespace sluice::server
