#pragma once

#include <vector>

#include "server/common/guard.h"
#include "wire/requests.h"

namespace sluice::server {

/// Sends each request to its route, if the guard lets it. Thread-safe once the routes are added.
class Router {
 public:
  explicit Router(const Guard& guard) : guard_(guard) {}

  /// An empty method stands for any.
  void add(std::string_view method, std::string_view path, Audience audience, Handler handler,
           std::size_t max_body_bytes = wire::kMaxBodyBytes) {
    routes_.push_back({.method = method,
                       .path = path,
                       .audience = audience,
                       .handler = std::move(handler),
                       .max_body_bytes = max_body_bytes});
  }

  [[nodiscard]] const Guard& guard() const { return guard_; }
  [[nodiscard]] std::size_t body_limit(const Head& head) const;
  /// Refuses a stranger's request to a route that takes large bodies, before its body is read.
  [[nodiscard]] std::optional<Response> screen(const Exchange& exchange) const;
  void handle(const ExchangePtr& exchange) const;

 private:
  struct Route {
    std::string_view method;
    std::string_view path;
    Audience audience = Audience::administrators;
    Handler handler;
    std::size_t max_body_bytes = 0;
  };

  [[nodiscard]] const Route* find(const Head& head) const;

  const Guard& guard_;
  std::vector<Route> routes_;
};

}  // namespace sluice::server
