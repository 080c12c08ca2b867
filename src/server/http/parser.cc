#include "server/http/parser.h"

#include <boost/beast/http/basic_parser.hpp>
#include <variant>

namespace sluice::server {
namespace {

namespace http = boost::beast::http;
using boost::system::error_code;
using Text = boost::beast::string_view;

/// Beast's parser, without its containers. Trailers are dropped, so none can pass for a header.
template <bool IsRequest>
class Collector final : public http::basic_parser<IsRequest> {
 public:
  Collector(MessageParser& message, std::size_t max_head_bytes)
      : message_(message), max_head_bytes_(max_head_bytes) {
    this->header_limit(static_cast<std::uint32_t>(max_head_bytes));
  }

  // Only later versions of Beast have this.
  void on_trailer_field_impl(http::field /*known*/, Text /*name*/, Text /*value*/,
                             error_code& /*error*/) {}

 private:
  void on_request_impl(http::verb /*known*/, Text method, Text target, int version,
                       error_code& /*error*/) override {
    message_.head.start_request(method, target);
    message_.head.http_1_0 = version < 11;
  }
  void on_response_impl(int status, Text reason, int /*version*/, error_code& /*error*/) override {
    message_.head.start({}, reason);
    message_.head.status = status;
  }
  void on_field_impl(http::field known, Text name, Text value, error_code& error) override {
    if (this->is_header_done()) return;
    if (IsRequest && known == http::field::host) {
      if (std::exchange(has_host_, true)) refuse("it has two Host headers", error);
      if (message_.head.had_absolute_target) return;
    }
    message_.head.add(name, value);
    if (message_.head.bytes() > max_head_bytes_) error = http::error::header_limit;
  }
  void on_header_impl(error_code& error) override {
    // Beast takes a request with another coding to have no body, and would read that as a request.
    const auto codings = message_.head.all("Transfer-Encoding");
    if (codings.size() > 1 ||
        (!codings.empty() && !equal_ignoring_case(codings.front(), "chunked"))) {
      error = http::error::bad_transfer_encoding;
    } else if (IsRequest && !codings.empty() && message_.head.http_1_0) {
      refuse("HTTP/1.0 has no Transfer-Encoding", error);
    } else if (IsRequest) {
      limit_body(error);
    }
  }
  void refuse(const char* cause, error_code& error) {
    message_.fault_text = cause;
    error = http::error::bad_value;
  }
  void limit_body(error_code& error) {
    const std::uint64_t length = this->content_length().value_or(0);
    if (message_.larger_body_limit && (this->chunked() || length > message_.body_limit))
      message_.body_limit = message_.larger_body_limit(message_.head);
    this->body_limit(message_.body_limit);
    if (length > message_.body_limit) error = http::error::body_limit;
  }
  std::size_t on_body_impl(Text bytes, error_code& /*error*/) override {
    message_.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  MessageParser& message_;
  std::size_t max_head_bytes_;
  bool has_host_ = false;
};

}  // namespace

struct MessageParser::Grammar {
  std::optional<Collector<true>> request;
  std::optional<Collector<false>> response;

  template <typename Use>
  auto with(Use use) {
    return request ? use(*request) : use(*response);
  }
};

MessageParser::MessageParser(Kind kind, std::size_t max_head_bytes)
    : kind_(kind), max_head_bytes_(max_head_bytes), grammar_(std::make_unique<Grammar>()) {}

MessageParser::~MessageParser() = default;

void MessageParser::restart(std::uint64_t max_body_bytes, bool bodiless) {
  head.start({}, {});
  body.clear();
  body_limit = max_body_bytes;
  if (kind_ == Kind::request) {
    // Its limit is set once its head is known.
    grammar_->request.emplace(*this, max_head_bytes_).body_limit(boost::none);
  } else {
    grammar_->response.emplace(*this, max_head_bytes_).body_limit(max_body_bytes);
    grammar_->response->skip(bodiless);
  }
}

void MessageParser::feed(std::string& input) {
  error_code error;
  std::size_t used = 0;
  grammar_->with([&](auto& parser) {
    while (!error && !parser.is_done() && used < input.size()) {
      used +=
          parser.put(boost::asio::const_buffer(input.data() + used, input.size() - used), error);
    }
  });
  input.erase(0, used);
  if (error == http::error::need_more) {
    // Chunk extensions and trailers have no limit of their own.
    if (input.size() <= max_head_bytes_) return;
    error = http::error::header_limit;
  }
  if (!error) return;
  fault = error == http::error::body_limit ? Fault::body_too_large : Fault::malformed;
  if (error == http::error::header_limit) fault = Fault::head_too_large;
  if (fault_text.empty()) fault_text = error.message();
}

void MessageParser::feed_end() {
  error_code ignored;
  if (has_head()) grammar_->with([&](auto& parser) { parser.put_eof(ignored); });
}

bool MessageParser::has_head() const {
  return grammar_->with([](auto& parser) { return parser.is_header_done(); });
}

bool MessageParser::done() const {
  return grammar_->with([](auto& parser) { return parser.is_done(); });
}

bool MessageParser::keep_alive() const {
  return grammar_->with([](auto& parser) { return parser.keep_alive(); });
}

std::optional<std::uint64_t> MessageParser::content_length() const {
  const auto length = grammar_->with([](auto& parser) { return parser.content_length(); });
  return length ? std::optional(*length) : std::nullopt;
}

}  // namespace sluice::server
