#pragma once

#include <functional>
#include <memory>

#include "server/http/head.h"

namespace sluice::server {

/// The most bytes that the body of the request with this head may have.
using BodyLimit = std::function<std::uint64_t(const Head&)>;

/// Reads HTTP/1.1 messages, one after another, from bytes as they arrive.
class MessageParser {
 public:
  enum class Kind : std::uint8_t { request, response };
  enum class Fault : std::uint8_t { none, head_too_large, body_too_large, malformed };

  MessageParser(Kind kind, std::size_t max_head_bytes);
  ~MessageParser();

  /// Begins a message. `bodiless` is for the response to a HEAD request.
  void restart(std::uint64_t max_body_bytes, bool bodiless = false);
  /// Removes from `input` what it can use, up to the end of the message.
  void feed(std::string& input);
  /// The peer has closed, which ends some responses.
  void feed_end();

  [[nodiscard]] bool has_head() const;
  [[nodiscard]] bool done() const;
  /// These two need the head.
  [[nodiscard]] bool keep_alive() const;
  [[nodiscard]] std::optional<std::uint64_t> content_length() const;

  /// If set, it is asked about each request that may exceed `max_body_bytes`, and replaces that.
  BodyLimit larger_body_limit;
  /// The one in force for this message.
  std::uint64_t body_limit = 0;

  Head head;
  /// Grows as the body arrives, without its chunk framing. The caller may empty it.
  std::string body;
  Fault fault = Fault::none;
  std::string fault_text;

 private:
  struct Grammar;

  Kind kind_;
  std::size_t max_head_bytes_;
  std::unique_ptr<Grammar> grammar_;
};

}  // namespace sluice::server
