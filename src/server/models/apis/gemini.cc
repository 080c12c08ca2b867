// Gemini's generateContent and embedContent, also on Vertex AI.
#include "rules/yaml_field.h"
#include "server/models/apis/all.h"

namespace sluice::server {
namespace {

// Google's servers take each name in both spellings.
constexpr detail::Words<4> kGeminiCaps = {
    "generationConfig.maxOutputTokens", "generationConfig.max_output_tokens",
    "generation_config.maxOutputTokens", "generation_config.max_output_tokens"};
constexpr detail::Words<4> kGeminiChoices = {
    "generationConfig.candidateCount", "generationConfig.candidate_count",
    "generation_config.candidateCount", "generation_config.candidate_count"};

std::optional<Endpoint> find_gemini_endpoint(std::string_view path) {
  if (path.ends_with(":generatecontent")) return Endpoint();
  if (path.ends_with(":streamgeneratecontent")) return Endpoint{.streams = true};
  if (path.ends_with(":embedcontent") || path.ends_with(":batchembedcontents"))
    return Endpoint{.writes = false};
  return std::nullopt;
}

class GeminiReader final : public ReplyReader {
 public:
  using ReplyReader::ReplyReader;

  void on_value(Path path, Kind kind, double number) override {
    path = unwrapped(path);
    if (is_path(path, {"error"}) && kind == Kind::object) report.failed = true;
    if (is_path(path, {"candidates", "", "finishReason"}) && kind == Kind::string)
      report.ends_answer = true;
    const Path name = below(path, {"usageMetadata"});
    const auto count = as_count(kind, number);
    if (name.size() != 1 || !count) return;
    Counts& counts = report.counts;
    if (name[0] == "promptTokenCount") counts.input = count;
    if (name[0] == "cachedContentTokenCount") counts.cache_read = *count;
    if (name[0] == "toolUsePromptTokenCount") counts.further.input = *count;
    if (name[0] == "candidatesTokenCount") counts.output = count;
    if (name[0] == "thoughtsTokenCount") counts.further.output = *count;
    if (name[0] == "totalTokenCount") counts.total = count;
  }

  void on_text(Path path, std::string_view piece, bool /*last*/) override {
    if (unwrapped(path).front() == "candidates" &&
        (is_one_of(path.back(), {"text", "code"}) || std::ranges::count(path, "args") > 0))
      count_output(piece);
  }

  void end_text() override {
    // Some servers count thoughts within the candidates too. The total has them exactly once.
    if (report.counts.total > 0) report.counts.further.output = 0;
  }

 private:
  /// Google's Code Assist wraps each reply in an object.
  static Path unwrapped(Path path) {
    return path.size() > 1 && path.front() == "response" ? path.subspan(1) : path;
  }
};

}  // namespace

constexpr ModelApi kGemini{.provider = Provider::google,
                           .find_endpoint = find_gemini_endpoint,
                           .output_caps = kGeminiCaps,
                           .choice_counts = kGeminiChoices,
                           .make_reader = make_reader<GeminiReader>};

}  // namespace sluice::server
