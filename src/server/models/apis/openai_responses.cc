// OpenAI's Responses API.
#include <re2/re2.h>

#include "server/models/apis/all.h"
#include "server/models/apis/openai.h"

namespace sluice::server {
namespace {

std::optional<Endpoint> find_responses_endpoint(std::string_view path) {
  // An ordinary service may have responses too, as in /surveys/1/responses.
  static const RE2 route(R"((?:^|/v\d+\w*|/openai|/codex)/responses(?:/compact)?$)");
  if (!RE2::PartialMatch(path, route)) return std::nullopt;
  return Endpoint{.runs_in_background = true};
}

class ResponsesReader final : public ReplyReader {
 public:
  using ReplyReader::ReplyReader;

  void on_value(Path path, Kind kind, double number) override {
    // An event has the response as a member, and a whole reply is the response itself.
    if (path.size() > 1 && path.front() == "response") path = path.subspan(1);
    if (is_path(path, {"error"}) && kind == Kind::object) report.failed = true;
    if (const auto count = as_count(kind, number))
      read_openai_usage(below(path, {"usage"}), *count, report.counts);
  }

  void on_text(Path path, std::string_view piece, bool /*last*/) override {
    constexpr std::size_t kLongestWord = 32;
    if (is_path(path, {"type"})) type_ += piece.substr(0, kLongestWord - type_.size());
    if (is_path(path, {"status"})) status_ += piece.substr(0, kLongestWord - status_.size());
    // The other events repeat what the deltas said.
    if (is_path(path, {"delta"}) ||
        (path.front() == "output" &&
         is_one_of(path.back(), {"text", "arguments", "input", "refusal"})))
      count_output(piece);
  }

  void end_text() override {
    if (is_one_of(type_, {"error", "response.failed"}) || status_ == "failed") report.failed = true;
    report.stage = is_one_of(type_, {"response.created", "response.queued", "response.in_progress"})
                       ? Report::Stage::opening
                       : Report::Stage::closing;
    type_.clear();
    status_.clear();
  }

 private:
  std::string type_;
  std::string status_;
};

}  // namespace

constexpr ModelApi kOpenAiResponses{.provider = Provider::openai,
                                    .find_endpoint = find_responses_endpoint,
                                    .output_caps = kOpenAiCaps,
                                    .choice_counts = kOpenAiChoices,
                                    .make_reader = make_reader<ResponsesReader>};

}  // namespace sluice::server
