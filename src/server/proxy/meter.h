#pragma once

#include <memory>
#include <optional>
#include <string>

#include "server/http/head.h"
#include "server/proxy/event_stream.h"

namespace sluice::server {

/// Reads a model's reply on its way to the client.
class Meter {
 public:
  /// `added_usage` says that the proxy asked for a usage event that the client did not.
  Meter(ModelApi api, const ProxyPolicy& policy, const Head& reply, bool added_usage);
  ~Meter();

  /// If so, the client gets the body without that event, and decompressed.
  [[nodiscard]] bool rewrites() const { return rewrites_; }
  /// Takes the next piece of the body, and leaves in its place what the client should get.
  /// Returns false if the piece could not be rewritten.
  bool pass(std::string& piece, bool last);
  [[nodiscard]] const UsageReader& usage() const { return usage_; }

 private:
  class Inflater;

  bool readable_ = true;
  bool rewrites_ = false;
  std::unique_ptr<Inflater> inflater_;
  UsageReader usage_;
  std::optional<EventStream> events_;
};

}  // namespace sluice::server
