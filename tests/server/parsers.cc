#include "tests/server/parsers.h"

#include <fmt/format.h>
#include <openssl/hmac.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <boost/json/parse.hpp>

#include "replay/trace.h"
#include "server/config/config.h"
#include "server/forms/addresses.h"
#include "server/forms/targets.h"
#include "server/http/message.h"
#include "server/http/parser.h"
#include "server/jwt/tokens.h"
#include "server/models/meter.h"
#include "server/models/model_request.h"
#include "server/models/named_model.h"
#include "sluice/sluice.h"
#include "support/crypto.h"
#include "wire/item_list.h"

namespace sluice::test {
namespace {

using server::MessageParser;

void insist(bool kept, const char* promise) {
  if (!kept) throw std::logic_error(promise);
}

bool read_rules_file(std::string_view bytes) {
  try {
    // Without credentials, so that no input can name a file to be read.
    server::parse_config(bytes, "rules.yaml", server::Credentials::skip);
    return true;
  } catch (const ConfigError& error) {
    insist(std::string_view(error.what()).starts_with("rules.yaml:"), "an error names its file");
    return false;
  }
}

/// All that was read of a whole message that came `step` bytes at a time.
std::optional<std::string> message_in(std::string_view bytes, MessageParser::Kind kind,
                                      std::size_t step) {
  MessageParser parser(kind, 16'384);
  parser.restart(16'384);
  const auto is_sound = [&] { return parser.fault == MessageParser::Fault::none; };
  std::string input;
  for (std::size_t at = 0; at < bytes.size() && is_sound() && !parser.done(); at += step)
    parser.feed(input.append(bytes.substr(at, step)));
  if (is_sound() && !parser.done()) parser.feed_end();
  if (!is_sound() || !parser.done()) return std::nullopt;

  const server::Head& head = parser.head;
  std::string seen = fmt::format("{} {} {}\n", head.method(), head.target(), head.status);
  head.for_each([&](std::string_view name, std::string_view value) {
    seen += fmt::format("{}: {}\n", name, value);
    std::ignore = server::parse_hop(value);
    std::ignore = server::normal_host(value);
  });
  std::ignore = server::normal_path(head.target());
  std::ignore = server::literal_path(head.target());
  std::ignore = server::query_values(head.target(), "key");
  return seen + parser.body;
}

template <MessageParser::Kind Kind>
bool read_message(std::string_view bytes) {
  const auto whole = message_in(bytes, Kind, bytes.size());
  const auto in_pieces = message_in(bytes, Kind, 7);
  insist(!whole || !in_pieces || whole == in_pieces, "a message reads the same wherever it is cut");
  return whole.has_value();
}

bool read_api_body(std::string_view bytes) {
  try {
    std::ignore = wire::read_acquire(bytes);
    return true;
  } catch (const wire::BadRequest&) {
    return false;
  }
}

bool read_item_list(std::string_view bytes) {
  boost::system::error_code error;
  const boost::json::value whole = boost::json::parse(bytes, error);
  boost::json::array items;
  try {
    wire::read_items(bytes, [&](const boost::json::object& item) { items.emplace_back(item); });
  } catch (const wire::BadRequest&) {
    return false;
  }
  insist(!error || bytes.starts_with("\xEF\xBB\xBF"), "a list that is read is JSON");
  insist(!whole.is_array() || whole.get_array() == items, "a list reads the same item by item");
  return true;
}

/// One for each API, and one that none of them has.
std::vector<server::ModelRoute> model_routes() {
  std::vector<server::ModelRoute> routes;
  for (const char* path :
       {"/v1/chat/completions", "/v1/responses", "/v1/messages", "/v1beta/models/m:generateContent",
        "/v1beta/interactions", "/api/chat", "/other"})
    routes.push_back(server::find_model_route(path).value());
  return routes;
}

bool read_model_call(std::string_view bytes) {
  try {
    insist(server::model_in_body("multipart/form-data; boundary=b", bytes).size() <= 4096,
           "a model's name is bounded");
  } catch (const server::Refusal&) {
    return false;
  }
  for (const server::ModelRoute& route : model_routes()) {
    server::ModelRequest request;
    std::string body(bytes);
    try {
      request = read_model_request(route, bytes, {});
      if (route.endpoint.usage_on_request && request.streams && !request.asks_for_usage)
        ask_for_usage(body, request);
    } catch (const server::Refusal&) {
      return false;
    }
    insist(read_model_request(route, body, {}).input == request.input,
           "asking for usage leaves the prompt alone");
  }
  return true;
}

struct Metered {
  std::string passed;
  server::Tokens tokens;
};

Metered metered(std::string_view bytes, const server::ModelRoute& route, std::size_t step) {
  const server::ProxyPolicy policy;
  server::Meter meter(route, policy, {}, route.endpoint.usage_on_request);
  std::string passed;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    std::string piece(bytes.substr(at, step));
    passed += meter.pass(piece, at + step >= bytes.size()).value();
  }
  return {.passed = passed, .tokens = meter.usage().charge({}).tokens};
}

bool read_event_stream(std::string_view bytes) {
  bool has_usage = false;
  for (const server::ModelRoute& route : model_routes()) {
    const auto [passed, tokens] = metered(bytes, route, bytes.size());
    insist(route.endpoint.usage_on_request || passed == bytes, "a stream is passed on unchanged");
    insist(passed == metered(bytes, route, 3).passed,
           "a stream is passed on the same wherever it is cut");
    insist(std::min({tokens.input, tokens.output, tokens.cache_read, tokens.cache_write}) >= 0,
           "no charge is negative");
    insist(tokens.cache_read + tokens.cache_write <= tokens.input,
           "the cache is part of the input");
    has_usage = has_usage || tokens.input > 0;
  }
  return has_usage;
}

/// A line of header and the claims after it are signed here, or no input would get past that check.
bool read_token(std::string_view bytes) {
  const std::string secret(32, 's');
  server::JwtPolicy policy{
      .algorithm = server::find_algorithm("HS256"), .issuers = {"home"}, .audiences = {"api"}};
  policy.keys.push_back({.algorithms = {policy.algorithm}, .key = server::SignatureKey(secret)});
  const auto accepts = [&](std::string_view token) {
    try {
      const auto now = std::chrono::system_clock::time_point(std::chrono::seconds(1000));
      std::ignore = server::find_claim(policy.verify(token, now), "org.id");
      return true;
    } catch (const server::Refusal&) {
      return false;
    }
  };
  insist(!accepts(bytes), "a token without a signature is refused");
  std::string token = detail::to_base64url(server::take_until(bytes, '\n'));
  token += '.' + detail::to_base64url(bytes);
  std::array<unsigned char, 32> signature{};
  HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
       reinterpret_cast<const unsigned char*>(token.data()), token.size(), signature.data(),
       nullptr);
  return accepts(token + '.' +
                 detail::to_base64url(std::string(signature.begin(), signature.end())));
}

bool read_log(std::string_view bytes) {
  static const int file = memfd_create("log", MFD_CLOEXEC);
  insist(
      ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
      "the log is written");
  static const replay::Fields fields(
      parse_rules("rules: [{name: r, key: [ip, path, user], algorithm: sliding_log, unit: tokens, "
                  "limit: 1, window: 1s}]"),
      {.set = [](Attributes& attributes, std::string_view name, std::string_view value) {
        attributes.set(std::string(name), std::string(value));
      }});
  std::size_t requests = 0;
  std::size_t refusals = 0;
  try {
    replay::Trace trace(fmt::format("/proc/self/fd/{}", file), fields, {});
    for (bool more = true; more;) {
      try {
        replay::Event event;
        more = trace.next(event);
        requests += more ? 1 : 0;
      } catch (const wire::BadRequest&) {
        const std::int64_t entries = trace.entries().item().value_or(trace.lines().number());
        insist(std::cmp_less_equal(++refusals, entries), "an entry is refused once");
      }
    }
  } catch (const std::runtime_error&) {
    return false;
  }
  return requests > 0 && refusals == 0;
}

constexpr const char* kRulesFile = R"(rules:
  - name: tokens
    key: [user, model]
    when: {path: {prefix: /v1/}, ip: {cidr: 10.0.0.0/8}, model: {regex: "gpt-.*"}}
    algorithm: token_bucket
    unit: tokens
    limit: 1000
    window: 1m
    burst: 2000
    overrides:
      - {when: {plan: [pro, team]}, limit: 5000}
  - {name: month, key: user, algorithm: fixed_window, limit: 99, window: 1mo, timezone: Asia/Tokyo}
  - {name: site, algorithm: sliding_log, limit: 64, window: 1s, shards: 4, local: {prefetch: 16, denials: 1s}}
  - &calls {name: calls, algorithm: concurrency, limit: 4, lease: 30s, on_failure: deny}
attributes:
  user: {header: X-User}
denial: {status: 503, body: slow down}
proxy: {max_wait: 2s, ascii_per_token: 3.5}
)";

constexpr const char* kChatStream =
    R"(data: {"choices":[{"delta":{"content":"H\u00e9"},"finish_reason":"stop"}]}

data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2,"total_tokens":11}}

data: [DONE]

)";

constexpr const char* kMessagesStream =
    "event: message_start\r\n"
    R"(data: {"type":"message_start","message":{"usage":{"input_tokens":25,"output_tokens":1}}})"
    "\r\n\r\n: ping\r\n\r\n"
    R"(data: {"type":"message_delta","usage":{"output_tokens":15}})"
    "\r\n\r\n";

}  // namespace

const std::vector<Parser>& parsers() {
  static const std::vector<Parser> all = {
      {"RulesFile", {kRulesFile}, read_rules_file},
      {"HttpRequest",
       {"GET /a/../b%2F?key=1&key=%zz HTTP/1.1\r\nHost: A.b.:80\r\nX-Forwarded-For: "
        "[::1]:4\r\n\r\n",
        "POST / HTTP/1.0\r\nContent-Length: 2\r\n\r\n{}",
        "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\n{}\r\n0\r\nA: b\r\n\r\n"},
       read_message<MessageParser::Kind::request>},
      {"HttpResponse",
       {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n",
        "HTTP/1.0 429 Slow Down\r\nRetry-After: 1\r\n\r\nuntil the end"},
       read_message<MessageParser::Kind::response>},
      {"ApiBody",
       {R"({"attributes": {"user": "42", "n": 7}, "cost": {"tokens": 12}, "id": "a"})"},
       read_api_body},
      {"ItemList",
       {R"([{"rule": "r", "attributes": {"a": "]"}, "limit": 1}, {"limit": null}])",
        R"({"items": [{"attributes": {"a": 1}}, {}], "cursor": null})",
        R"({"for_ms": 10, "note": "}"})"},
       read_item_list},
      {"ModelCall",
       {R"({"model": "m", "stream": true, "stream_options": {"a": [1]}, "max_tokens": 5, "n": 2,)"
        R"( "messages": [{"role": "user", "content": [{"type": "text", "text": "h\u00e9"}]}]})"},
       read_model_call},
      {"EventStream", {kChatStream, kMessagesStream}, read_event_stream},
      {"Token",
       {R"({"alg": "HS256"})"
        "\n"
        R"({"exp": 2e3, "nbf": 5, "iss": "home", "aud": ["web", "api"], "org": {"id": 7}})"},
       read_token},
      {"Log",
       {R"(10.0.0.1 - ann [05/Jan/2026:10:00:00 +0100] "GET /a?b HTTP/1.1" 200 5 "-" "curl")",
        R"({"time": "2026-01-05T10:00:00.5Z", "attributes": {"user": "a"}, "cost": {"tokens": 3}})",
        "time;user;tokens\r\n2026-01-05 10:00:00;\"a\"\"\nb\";4\r\n1767607200;c;5\r\n",
        R"([{"ts": 1.5, "request": {"remote_ip": "::1", "uri": "/"}}, {"time": "5 Jan 2026 9:00 GMT", "tokens": "1,200"}])",
        R"({"log": "[2026-01-05T10:00:00.4Z] \"GET / HTTP/2\" 200 - 0 0 1 1 \"::1, ::2\" \"a\" \"b\" \"c\" \"d\"\n", "stream": "stdout"})",
        R"(2026-01-05T10:00:00Z stdout F h2 2026-01-05T10:00:00.3Z lb ::1:56 - 0 0 0 200 200 1 8 "GET http://a:80/ HTTP/2" "curl")"},
       read_log}};
  return all;
}

}  // namespace sluice::test
