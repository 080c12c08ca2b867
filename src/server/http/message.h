#pragma once

#include <absl/functional/any_invocable.h>

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>

#include "rules/network.h"
#include "server/http/body_claim.h"
#include "server/http/head.h"

namespace boost::asio {
class io_context;
}

namespace sluice::server {

struct Response {
  int status = 200;
  /// Not owned: a literal, or part of a configuration that the request holds.
  std::string_view content_type = "application/json";
  /// Whole lines, each ending in CRLF.
  std::string headers;
  std::string body;
  /// Keeps `content_type` alive, if nothing else does.
  std::shared_ptr<const void> owner;

  Response& add_header(std::string_view name, std::string_view value) {
    headers.append(name).append(": ").append(value).append("\r\n");
    return *this;
  }
};

/// An RFC 9457 problem. `field` is the part of the request at fault, if one is.
Response problem(int status, std::string_view detail, std::string_view field = {});

std::string_view status_text(int status);

/// Thrown while a request is read, to answer it with this status.
class Refusal : public std::runtime_error {
 public:
  Refusal(int code, const std::string& detail, std::string part = {})
      : std::runtime_error(detail), status(code), field(std::move(part)) {}

  int status;
  std::string field;
};

/// The start of a response whose body follows in pieces.
struct StreamStart {
  int status = 200;
  std::string_view reason;
  /// Whole lines, without those about framing or the connection.
  std::string headers;
  std::optional<std::uint64_t> length;
};

/// One request, and the way to answer it. The request can be read until it is answered. For the
/// connection's own thread, except where stated.
class Exchange {
 public:
  virtual ~Exchange() = default;

  [[nodiscard]] virtual const Head& head() const = 0;
  [[nodiscard]] virtual std::string_view body() const = 0;
  virtual HeldBody take_body() = 0;
  [[nodiscard]] virtual const detail::IpAddress& peer() const = 0;
  /// Stopped when the client hangs up.
  [[nodiscard]] virtual std::stop_token hung_up() const = 0;
  [[nodiscard]] virtual boost::asio::io_context& context() const = 0;

  /// From any thread.
  [[nodiscard]] virtual bool is_own_thread() const = 0;
  /// From any thread: runs `work` on the connection's own.
  virtual void run(absl::AnyInvocable<void()> work) = 0;

  virtual void respond(const Response& response) = 0;

  /// Instead of `respond`. Nothing is sent before the first piece, which may be empty.
  virtual void start_stream(const StreamStart& start) = 0;
  /// `sent` is called when the client has taken a piece other than the last. If it never does, it
  /// counts as having hung up.
  virtual void stream(std::string_view piece, bool last, absl::AnyInvocable<void()> sent) = 0;
  /// Closes the connection, so that the client cannot take a response to be complete.
  virtual void cut() = 0;

  /// From any thread. `make` runs on the connection's own, to spare the caller's.
  template <typename Make>
  void respond_with(Make make) {
    if (is_own_thread()) {
      respond(make());
    } else {
      run([this, make = std::move(make)]() mutable { respond(make()); });
    }
  }
};

using ExchangePtr = std::shared_ptr<Exchange>;
using Handler = std::function<void(const ExchangePtr&)>;
/// Sees a request whose body is still to come. It may give the answer, or throw a Refusal.
using Screen = std::function<std::optional<Response>(const Exchange&)>;

/// Words the refusal of a request that could not be read. Its head may be empty.
using RefusalStyle = std::function<Response(const Refusal& refusal, const Head& request)>;

Response as_problem(const Refusal& refusal, const Head& request);

/// The refusal in this style. A 503 also says when to retry.
Response worded(const RefusalStyle& style, const Refusal& refusal, const Head& request);

Refusal all_connections_in_use();

}  // namespace sluice::server
