#include "server/proxy/model_request.h"

#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include <algorithm>
#include <boost/json.hpp>
#include <set>

#include "rules/bounds.h"
#include "rules/yaml_field.h"
#include "server/http/message.h"
#include "server/proxy/json_scanner.h"

namespace sluice::server {
namespace {

template <typename Names>
bool is_one_of(std::string_view name, const Names& names) {
  return std::ranges::count(names, name) > 0;
}

constexpr detail::Words<3> kCaps = {"max_tokens", "max_completion_tokens", "max_output_tokens"};
constexpr detail::Words<5> kSettings = {"model", "stream", "stream_options", "n", "best_of"};
/// Whether a string without spaces in this place is an image, a file or a recording.
bool holds_media(JsonScanner::Path path, std::size_t bytes) {
  if (path.size() < 3 || path.front() == "tools") return false;
  const std::string& key = path.back();
  if (is_one_of(key, detail::Words<4>{"image_url", "file_data", "file_url", "file_id"}))
    return true;
  const bool in_part =
      is_one_of(path[path.size() - 2],
                detail::Words<5>{"image_url", "audio_url", "video_url", "input_audio", "source"});
  return is_one_of(key, detail::Words<4>{"url", "data", "result", "encrypted_content"}) &&
         (in_part || bytes > 4096);
}

bool refers_to_unseen(JsonScanner::Path path) {
  return path.back().starts_with("file_") || path.front() == "previous_response_id" ||
         path.front() == "conversation";
}

class RequestReader final : public JsonScanner::Visitor {
 public:
  using Kind = JsonScanner::Kind;
  using Path = JsonScanner::Path;

  explicit RequestReader(const ProxyPolicy& policy) : policy_(policy) {}

  void on_value(Path path, Kind kind, double number) override {
    if (path.empty() && kind != Kind::object) throw Refusal(400, "the body must be a JSON object");
    if (path.size() == 1) on_member(path.front(), kind, number);
    if (path.size() == 2 && member_ == "stream_options" && path.back() == "include_usage") {
      request_.asks_for_usage = kind == Kind::yes;
    }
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
    return std::move(request_);
  }

 private:
  void on_member(const std::string& name, Kind kind, double number) {
    // Some servers match names in any letter case, and others do not.
    member_ = absl::AsciiStrToLower(name);
    const std::size_t place = members_++;
    const bool cap = is_one_of(member_, kCaps);
    if (!cap && !is_one_of(member_, kSettings)) return;
    const auto demand = [&](bool condition, const char* complaint) {
      if (!condition) throw Refusal(400, member_ + complaint, member_);
    };
    demand(name == member_, " must be in lower case");
    demand(seen_.insert(member_).second, " is given twice");
    if (member_ == "stream_options") request_.options_place = place;
    if (kind == Kind::null) return;
    if (member_ == "model") {
      demand(kind == Kind::string, " must be a string");
    } else if (member_ == "stream") {
      demand(kind == Kind::yes || kind == Kind::no, " must be true or false");
      request_.streams = kind == Kind::yes;
    } else if (member_ == "stream_options") {
      demand(kind == Kind::object, " must be an object");
    } else {
      demand(kind == Kind::number, " must be a number");
      if (!cap) request_.choices = std::max(request_.choices, as_amount(number));
      // Some servers take -1 for no cap.
      if (cap && number >= 0)
        request_.output_cap = std::max(request_.output_cap.value_or(0), as_amount(number));
    }
  }

  const ProxyPolicy& policy_;
  ModelRequest request_;
  std::string member_;
  std::size_t members_ = 0;
  std::set<std::string> seen_;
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

ModelApi model_api_of(std::string_view method, std::string_view path) {
  static const RE2 endpoint(
      R"((?i)(?:/(completions|embeddings)|(?:^|/v\d+\w*|/openai)/(responses)(?:/compact)?|/v\d+\w*/messages)(?:;[^/]*)?/?$)");
  std::string usual;
  std::string responses;
  if (!equal_ignoring_case(method, "POST") ||
      !RE2::PartialMatch(path, endpoint, &usual, &responses))
    return ModelApi::none;
  if (usual.empty()) return responses.empty() ? ModelApi::messages : ModelApi::responses;
  return equal_ignoring_case(usual, "embeddings") ? ModelApi::embeddings : ModelApi::chat;
}

ModelRequest read_model_request(std::string_view body, const ProxyPolicy& policy) {
  if (body.starts_with("\xEF\xBB\xBF")) body.remove_prefix(3);
  RequestReader reader(policy);
  JsonScanner scanner(reader, 128);
  if (!scanner.feed(body) || !scanner.finish())
    throw Refusal(400, "the body is not valid JSON: " + scanner.fault());
  return reader.finish();
}

Tokens estimate(ModelApi api, const ModelRequest& request, const detail::Checks& checks,
                const ProxyPolicy& policy) {
  if (api == ModelApi::embeddings) return {.input = request.input};
  const auto each = static_cast<double>(request.output_cap.value_or(policy.default_output_tokens));
  Tokens tokens{.input = request.input,
                .output = as_amount(each * static_cast<double>(request.choices))};
  for (const detail::Check& check : checks) {
    const bool with_input = check.label.unit == "tokens";
    if (request.output_cap || check.claim.shadow ||
        (!with_input && check.label.unit != "output_tokens"))
      continue;
    const detail::Amount capacity = check.claim.quota.capacity() / check.label.shortcuts.shards;
    // At least 1, so that a budget that is exactly spent denies.
    const detail::Amount room = std::min(std::max<detail::Amount>(1, capacity / 4),
                                         capacity - (with_input ? tokens.input : 0));
    tokens.output = std::clamp<detail::Amount>(room, 0, tokens.output);
  }
  return tokens;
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
