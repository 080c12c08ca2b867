// Gemini's Interactions API.
#include <re2/re2.h>

#include "rules/yaml_field.h"
#include "server/models/apis/all.h"

namespace sluice::server {
namespace {

constexpr detail::Words<1> kInteractionsCaps = {"generation_config.max_output_tokens"};

std::optional<Endpoint> find_interactions_endpoint(std::string_view path) {
  static const RE2 route(R"(/v\d+\w*(?:/projects/[^/]+/locations/[^/]+)?/interactions$)");
  if (!RE2::PartialMatch(path, route)) return std::nullopt;
  return Endpoint{.runs_in_background = true, .has_common_path = true};
}

class InteractionsReader final : public ReplyReader {
 public:
  using ReplyReader::ReplyReader;

  void on_value(Path path, Kind kind, double number) override {
    if (is_path(path, {"error"}) && kind == Kind::object) report.failed = true;
    if (is_path(path, {"interaction", "usage"})) report.stage = Report::Stage::closing;
    const auto count = as_count(kind, number);
    if (!count) return;
    for (const Path name : {below(path, {"usage"}), below(path, {"interaction", "usage"}),
                            below(path, {"metadata", "total_usage"})}) {
      if (name.size() == 1) read_count(name[0], *count);
    }
  }

  void on_text(Path path, std::string_view piece, bool /*last*/) override {
    if (is_one_of(path.front(), {"delta", "steps", "outputs"}) &&
        is_one_of(path.back(), {"text", "arguments"}))
      count_output(piece);
  }

 private:
  void read_count(std::string_view name, detail::Amount count) {
    Counts& counts = report.counts;
    if (name == "total_input_tokens") counts.input = count;
    if (name == "total_cached_tokens") counts.cache_read = count;
    if (name == "total_tool_use_tokens") counts.further.input = count;
    if (name == "total_output_tokens") counts.output = count;
    if (name == "total_thought_tokens") counts.further.output = count;
    if (name == "total_tokens") counts.total = count;
  }
};

}  // namespace

constexpr ModelApi kGeminiInteractions{.provider = Provider::google,
                                       .find_endpoint = find_interactions_endpoint,
                                       .output_caps = kInteractionsCaps,
                                       .retries_every_429 = true,
                                       .make_reader = make_reader<InteractionsReader>};

}  // namespace sluice::server
