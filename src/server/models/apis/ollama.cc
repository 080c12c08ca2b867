// Ollama's own API, whose streams have a JSON text on each line.
#include "rules/yaml_field.h"
#include "server/models/apis/all.h"

namespace sluice::server {
namespace {

constexpr detail::Words<1> kOllamaCaps = {"options.num_predict"};

std::optional<Endpoint> find_ollama_endpoint(std::string_view path) {
  if (path.ends_with("/api/chat") || path.ends_with("/api/generate"))
    return Endpoint{.streams = true, .has_common_path = true};
  if (path.ends_with("/api/embed")) return Endpoint{.writes = false, .has_common_path = true};
  return std::nullopt;
}

class OllamaReader final : public ReplyReader {
 public:
  using ReplyReader::ReplyReader;

  void on_value(Path path, Kind kind, double number) override {
    if (path.size() != 1) return;
    if (path[0] == "error" && kind != Kind::null) report.failed = true;
    if (path[0] == "done" && kind == Kind::yes) report.stage = Report::Stage::closing;
    if (path[0] == "prompt_eval_count") report.counts.input = as_count(kind, number);
    if (path[0] == "eval_count") report.counts.output = as_count(kind, number);
  }

  void on_text(Path path, std::string_view piece, bool /*last*/) override {
    if (is_path(path, {"response"}) || is_path(path, {"thinking"}) ||
        (path.front() == "message" && path.back() != "role"))
      count_output(piece);
  }
};

}  // namespace

constexpr ModelApi kOllama{.provider = Provider::ollama,
                           .find_endpoint = find_ollama_endpoint,
                           .output_caps = kOllamaCaps,
                           .make_reader = make_reader<OllamaReader>};

}  // namespace sluice::server
