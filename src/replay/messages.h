#pragma once

#include <boost/json/object.hpp>
#include <optional>
#include <string>
#include <string_view>

// Gateways write their own messages to the same stream as their requests.
namespace sluice::replay {

bool is_caddys(const boost::json::object& entry);

/// `has_used_fields` says that the rules make something of the entry besides its time.
bool is_message(const boost::json::object& entry, bool has_used_fields);

/// A request in Caddy's console format, which looks like its messages, as Caddy's JSON.
std::optional<std::string> console_request_as_json(std::string_view line);

/// Knows the messages in plain text, some of which go on for several lines.
class TextMessages {
 public:
  /// For a line that is no request.
  bool includes(std::string_view line);
  void on_request() { open_ = Open::none; }

 private:
  /// Which lines would belong to the latest message.
  enum class Open : std::uint8_t { none, indented, any };
  Open open_ = Open::none;
};

}  // namespace sluice::replay
