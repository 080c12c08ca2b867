#pragma once

#include <absl/functional/any_invocable.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "server/config/upstreams.h"
#include "server/http/message.h"
#include "server/http/parser.h"
#include "server/http/tls.h"

namespace sluice::server {

/// What the connections to all upstreams have in common.
struct LinkSettings {
  TlsContextPtr tls;
  /// The longest silence, before the reply or within it.
  std::chrono::milliseconds timeout{0};
  /// The most that each thread keeps for reuse.
  std::size_t idle_connections = 0;
};

struct UpstreamRequest {
  /// The request line and the headers, with the empty line.
  std::string head;
  std::shared_ptr<const HeldBody> body;
  /// Whether it may be sent again when a pooled connection turns out to be dead.
  bool repeatable = false;
  bool bodiless_reply = false;
};

/// One request to the upstream, on a pooled connection. For one event loop's thread.
class UpstreamCall {
 public:
  struct Failure {
    enum class Kind : std::uint8_t { broken, timed_out, no_descriptor };

    Kind kind = Kind::broken;
    std::string cause;
  };
  using Ready = absl::AnyInvocable<void()>;

  virtual ~UpstreamCall() = default;

  /// Calls `ready` later, once: when the reply's head is there, more of its body, its end, or a
  /// failure. Nothing is read between calls, so a slow client slows the upstream.
  virtual void advance(Ready ready) = 0;
  /// Fails as timed out unless the reply ends within this time.
  virtual void hurry(std::chrono::milliseconds span) = 0;
  /// Closes the connection, unless it is already back in the pool. `ready` is not called.
  virtual void cancel() = 0;

  [[nodiscard]] virtual MessageParser& reply() = 0;
  [[nodiscard]] virtual const std::optional<Failure>& failure() const = 0;
  /// Whether any of the request may have reached the upstream.
  [[nodiscard]] virtual bool was_sent() const = 0;
};

std::shared_ptr<UpstreamCall> make_upstream_call(UpstreamPtr upstream, const LinkSettings& settings,
                                                 boost::asio::io_context& context,
                                                 UpstreamRequest request);

}  // namespace sluice::server
