#pragma once

#include <vector>

#include "server/common/guard.h"

namespace sluice::server {

/// Sends each request to its route, if the guard lets it. Thread-safe once the routes are added.
class Router {
 public:
  explicit Router(const Guard& guard) : guard_(guard) {}

  /// An empty method stands for any.
  void add(std::string_view method, std::string_view path, Audience audience, Handler handler) {
    routes_.push_back(
        {.method = method, .path = path, .audience = audience, .handler = std::move(handler)});
  }

  void handle(const ExchangePtr& exchange) const;

 private:
  struct Route {
    std::string_view method;
    std::string_view path;
    Audience audience = Audience::administrators;
    Handler handler;
  };

  const Guard& guard_;
  std::vector<Route> routes_;
};

}  // namespace sluice::server
