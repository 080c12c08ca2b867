#include "server/models/model_request.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <boost/json.hpp>
#include <set>

#include "rules/bounds.h"
#include "server/http/message.h"
#include "server/models/base/json_scanner.h"
#include "wire/json_fields.h"

namespace sluice::server {
namespace {

/// Whether a string without spaces in this place is an image, a file or a recording.
bool holds_media(JsonScanner::Path path, std::size_t bytes) {
  if (path.size() >= 2 && path[path.size() - 2] == "images") return path.front() != "tools";
  if (path.size() < 3 || path.front() == "tools") return false;
  const std::string& key = path.back();
  if (is_one_of(key, {"image_url", "file_data", "file_url", "file_id", "fileUri", "file_uri"}))
    return true;
  const bool in_part =
      is_one_of(path[path.size() - 2], {"image_url", "audio_url", "video_url", "input_audio",
                                        "source", "inlineData", "inline_data"});
  return is_one_of(key, {"url", "data", "result", "encrypted_content", "thoughtSignature"}) &&
         (in_part || bytes > 4096);
}

bool refers_to_unseen(JsonScanner::Path path) {
  return path.back().starts_with("file_") || path.back() == "fileUri" ||
         is_one_of(path.front(), {"previous_response_id", "conversation", "previous_interaction_id",
                                  "cachedContent", "cached_content"});
}

class RequestReader final : public JsonScanner::Visitor {
 public:
  using Kind = JsonScanner::Kind;
  using Path = JsonScanner::Path;

  RequestReader(const ModelRoute& route, const ProxyPolicy& policy)
      : route_(route), policy_(policy), request_{.streams = route.endpoint.streams} {}

  void on_value(Path path, Kind kind, double number) override {
    if (path.empty() && kind != Kind::object) throw Refusal(400, "the body must be a JSON object");
    if (path.size() == 1) on_member(path.front(), kind, number);
    if (path.size() == 2 && member_ == "stream_options" && path.back() == "include_usage") {
      request_.asks_for_usage = kind == Kind::yes;
    }
    // A completion's prompt may be a list of prompts, each a text or a list of token ids.
    if (path.size() == 2 && member_ == "prompt" && path.back().empty() && kind != Kind::number)
      ++prompts_;
    // In these places, servers take 0 for no cap.
    if (path.size() == 2 && kind == Kind::number && number > 0 && !path.back().empty())
      on_number(path.front() + '.' + path.back(), number);
    if (path.size() < 2 || member_ == "stream_options") return;
    // The keys stand for a message's framing and a tool's schema; a number may be a token's id.
    input_ += likely_tokens(path.back(), policy_) + (kind == Kind::number ? 1 : 0);
  }

  void on_text(Path path, std::string_view piece, bool last) override {
    if (member_ == "model") {
      request_.model.append(piece.substr(0, detail::kMaxValueBytes + 1 - request_.model.size()));
      return;
    }
    text_ += likely_tokens(piece, policy_);
    bytes_ += piece.size();
    // A plain-text document also has its content in "data".
    prose_ = prose_ || std::ranges::any_of(
                           piece, [](unsigned char byte) { return byte == ' ' || byte >= 0x80; });
    if (!last) return;
    input_ +=
        !prose_ && holds_media(path, bytes_) ? static_cast<double>(policy_.media_tokens) : text_;
    if (refers_to_unseen(path))
      unseen_ +=
          std::max(static_cast<double>(policy_.file_tokens), static_cast<double>(bytes_) / 12);
    text_ = 0;
    bytes_ = 0;
    prose_ = false;
  }

  ModelRequest finish() {
    request_.input = std::max<detail::Amount>(1, as_amount(input_));
    request_.unseen_input = as_amount(unseen_);
    request_.choices = as_amount(static_cast<double>(request_.choices) * std::max(1.0, prompts_));
    return std::move(request_);
  }

 private:
  void on_member(const std::string& name, Kind kind, double number) {
    // Some servers match names in any letter case, and others do not.
    member_ = absl::AsciiStrToLower(name);
    const std::size_t place = members_++;
    if (!is_setting(member_)) return;
    const auto demand = [&](bool condition, const char* complaint) {
      if (!condition) throw Refusal(400, member_ + complaint, member_);
    };
    demand(name == member_, " must be in lower case");
    demand(seen_.insert(member_).second, " is given twice");
    if (member_ == "stream_options") request_.options_place = place;
    if (kind == Kind::null) return;
    if (member_ == "model") {
      demand(kind == Kind::string, " must be a string");
    } else if (member_ == "stream" || member_ == "background") {
      demand(kind == Kind::yes || kind == Kind::no, " must be true or false");
      (member_ == "stream" ? request_.streams : request_.in_background) = kind == Kind::yes;
    } else if (member_ == "stream_options") {
      demand(kind == Kind::object, " must be an object");
    } else {
      demand(kind == Kind::number, " must be a number");
      on_number(member_, number);
    }
  }

  [[nodiscard]] bool is_setting(std::string_view name) const {
    return is_one_of(name, {"model", "stream", "stream_options"}) ||
           (name == "background" && route_.endpoint.runs_in_background) ||
           std::ranges::count(route_.api->output_caps, name) > 0 ||
           std::ranges::count(route_.api->choice_counts, name) > 0;
  }

  void on_number(std::string_view name, double number) {
    if (std::ranges::count(route_.api->choice_counts, name) > 0)
      request_.choices = std::max(request_.choices, as_amount(number));
    // Some servers take -1 for no cap.
    if (std::ranges::count(route_.api->output_caps, name) > 0 && number >= 0)
      request_.output_cap = std::max(request_.output_cap.value_or(0), as_amount(number));
  }

  const ModelRoute& route_;
  const ProxyPolicy& policy_;
  ModelRequest request_;
  std::string member_;
  std::size_t members_ = 0;
  std::set<std::string> seen_;
  double prompts_ = 0;
  double input_ = 0;
  double text_ = 0;
  double unseen_ = 0;
  std::size_t bytes_ = 0;
  bool prose_ = false;
};

/// The text of one member's value, in an object that is known to be valid.
std::string_view member_text(std::string_view object, std::size_t place) {
  std::size_t start = 0;
  std::size_t at = 0;
  int depth = 0;
  for (bool quoted = false; at < object.size(); ++at) {
    const char byte = object[at];
    if (byte == '\\') ++at;
    if (byte == '"') quoted = !quoted;
    if (quoted) continue;
    if (depth == 1 && byte == ':') start = at + 1;
    if (depth == 1 && (byte == ',' || byte == '}') && place-- == 0) break;
    if (byte == '{' || byte == '[') ++depth;
    if (byte == '}' || byte == ']') --depth;
  }
  return object.substr(start, at - start);
}

}  // namespace

ModelRequest read_model_request(const ModelRoute& route, std::string_view body,
                                const ProxyPolicy& policy) {
  RequestReader reader(route, policy);
  JsonScanner scanner(reader, kDeepestRequest);
  if (!scanner.feed(wire::without_byte_order_mark(body)) || !scanner.finish())
    throw Refusal(400, "the body is not valid JSON: " + scanner.fault());
  return reader.finish();
}

void ask_for_usage(std::string& body, const ModelRequest& request) {
  if (!request.options_place) {
    body.insert(body.rfind('}'), R"(,"stream_options":{"include_usage":true})");
    return;
  }
  const std::string_view text = member_text(body, *request.options_place);
  boost::system::error_code error;
  boost::json::value options = boost::json::parse(text, error);
  if (error)
    throw Refusal(400, "stream_options is not valid: " + error.message(), "stream_options");
  if (options.is_null()) options.emplace_object();
  options.as_object()["include_usage"] = true;
  body.replace(static_cast<std::size_t>(text.data() - body.data()), text.size(),
               serialize(options));
}

}  // namespace sluice::server
