#pragma once

#include <memory>
#include <optional>
#include <string>

#include "server/http/content_coding.h"
#include "server/http/head.h"
#include "server/models/event_stream.h"

namespace sluice::server {

/// Reads a model's reply on its way to the client.
class Meter {
 public:
  /// `added_usage` says that the proxy asked for a usage event that the client did not.
  Meter(const ModelRoute& route, const ProxyPolicy& policy, const Head& reply, bool added_usage);

  /// If so, the client gets the body without that event, and decompressed.
  [[nodiscard]] bool rewrites() const { return rewrites_; }
  /// Removes bytes from the front of `unread`, and returns what the client should get for them, or
  /// nothing if they could not be rewritten. Of a compressed body it takes only as much as expands
  /// to 16 KiB. `complete` says that the body ends with `unread`.
  std::optional<std::string> pass(std::string& unread, bool complete);
  /// Whether `pass` has more to do before further bytes arrive.
  [[nodiscard]] bool has_more(std::string_view unread) const;
  [[nodiscard]] const Usage& usage() const { return usage_; }
  [[nodiscard]] Usage& usage() { return usage_; }

 private:
  enum class Framing : std::uint8_t { unknown, json_texts, events };

  void read(std::string_view plain, std::string& rewritten);
  void read_json_texts(std::string_view plain);

  std::unique_ptr<Decompressor> decompressor_;
  bool readable_;
  bool rewrites_;
  /// Known from the first bytes, since servers get the Content-Type wrong.
  Framing framing_ = Framing::unknown;
  Usage usage_;
  EventStream events_{usage_, rewrites_};
};

}  // namespace sluice::server
