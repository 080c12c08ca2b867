#include "server/models/named_model.h"

#include <re2/re2.h>

#include <optional>
#include <utility>

#include "rules/bounds.h"
#include "server/http/message.h"
#include "server/models/base/json_scanner.h"
#include "server/models/routes.h"
#include "wire/json_fields.h"

namespace sluice::server {
namespace {

/// Servers differ in which of several they take, so all must agree.
void note_model(std::optional<std::string>& model, std::string_view found) {
  found = found.substr(0, detail::kMaxValueBytes);
  if (model && *model != found) throw Refusal(400, "model is given twice, differently", "model");
  model = found;
}

class ModelFinder final : public JsonScanner::Visitor {
 public:
  void on_value(JsonScanner::Path path, JsonScanner::Kind kind, double /*number*/) override {
    if (path.empty()) is_object = kind == JsonScanner::Kind::object;
  }

  void on_text(JsonScanner::Path path, std::string_view piece, bool last) override {
    if (path.size() != 1 || !equal_ignoring_case(path.front(), "model")) return;
    text_ += piece.substr(0, detail::kMaxValueBytes - text_.size());
    if (last) note_model(model, std::exchange(text_, {}));
  }

  bool is_object = false;
  std::optional<std::string> model;

 private:
  std::string text_;
};

std::string model_in_json(std::string_view body) {
  ModelFinder finder;
  JsonScanner scanner(finder, kDeepestRequest);
  scanner.feed(wire::without_byte_order_mark(body));
  if (finder.is_object && !scanner.is_whole() && !scanner.finish())
    throw Refusal(400, "the body is not valid JSON: " + scanner.fault());
  return finder.model.value_or("");
}

std::string model_in_form(std::string_view body, const std::string& delimiter) {
  static const RE2 field(
      R"((?i)[ \t]*\r?\n(?:[^\r\n]+\r?\n)*?Content-Disposition:[^\r\n]*; *name="?model"? *(?:;[^\r\n]*)?\r?\n(?:[^\r\n]+\r?\n)*\r?\n([^\r\n]*))",
      RE2::Latin1);
  std::optional<std::string> model;
  for (std::size_t at = body.find(delimiter); at != std::string_view::npos;) {
    const std::size_t start = at + delimiter.size();
    at = body.find(delimiter, start);
    const std::string_view text = body.substr(start, at - start);
    re2::StringPiece part(text.data(), text.size());
    if (std::string value; RE2::Consume(&part, field, &value)) note_model(model, value);
  }
  return model.value_or("");
}

}  // namespace

std::string model_in_path(std::string_view path) {
  static const RE2 google(R"((?is).*/(?:models|tunedModels|endpoints)/(.+):\w+)", RE2::Latin1);
  static const RE2 azure(R"((?i)/openai/deployments/([^/]+)/)", RE2::Latin1);
  std::string model;
  if (!RE2::FullMatch(without_ending(path), google, &model)) RE2::PartialMatch(path, azure, &model);
  return model;
}

std::string model_in_body(std::string_view content_type, std::string_view body) {
  static const RE2 form(R"re((?i)^multipart/.*?; *boundary="?([^";]{1,200}))re", RE2::Latin1);
  std::string boundary;
  if (!RE2::PartialMatch(content_type, form, &boundary)) return model_in_json(body);
  std::string model = model_in_form(body, "--" + std::string(trimmed(boundary)));
  // Some servers read JSON whatever its label.
  if (model.empty()) model = model_in_json(body);
  return model;
}

}  // namespace sluice::server
