#pragma once

#include <absl/functional/any_invocable.h>

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

namespace sluice::server {

struct Response {
  int status = 200;
  std::string_view content_type = "application/json";
  /// Whole lines, each ending in CRLF.
  std::string headers;
  std::string body;

  Response& add_header(std::string_view name, std::string_view value) {
    headers.append(name).append(": ").append(value).append("\r\n");
    return *this;
  }
};

/// An RFC 9457 problem. `field` is the part of the request at fault, if one is.
Response problem(int status, std::string_view detail, std::string_view field = {});

std::string_view status_text(int status);

/// One request, and the way to answer it. The request can be read only until the handler returns.
class Exchange {
 public:
  virtual ~Exchange() = default;

  [[nodiscard]] virtual std::string_view method() const = 0;
  [[nodiscard]] virtual std::string_view target() const = 0;
  [[nodiscard]] virtual std::optional<std::string_view> header(std::string_view name) const = 0;
  [[nodiscard]] virtual std::string_view body() const = 0;
  /// Stopped when the client hangs up.
  [[nodiscard]] virtual std::stop_token hung_up() const = 0;

  /// Call it once, from any thread. `make` runs on the connection's own, to spare the caller's.
  virtual void respond_with(absl::AnyInvocable<Response()> make) = 0;
  void respond(Response response) {
    respond_with([response = std::move(response)]() mutable { return std::move(response); });
  }
};

using ExchangePtr = std::shared_ptr<Exchange>;
using Handler = std::function<void(const ExchangePtr&)>;

}  // namespace sluice::server
