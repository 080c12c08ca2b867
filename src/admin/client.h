#pragma once

#include <boost/json/object.hpp>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "admin/settings.h"

namespace sluice::server {
struct LinkSettings;
struct Upstream;
}  // namespace sluice::server

namespace sluice::admin {

namespace json = boost::json;
using Items = std::vector<json::object>;

/// The server answered with an error.
struct Refused : std::runtime_error {
  Refused(const std::string& message, int code, std::string field_at_fault)
      : runtime_error(message), status(code), field(std::move(field_at_fault)) {}

  int status;
  std::string field;
};

/// Blocking calls to a server's HTTP API, from the main thread. Each throws std::runtime_error,
/// with words for the operator, unless it gets the answer that it asked for.
class Client {
 public:
  /// Throws ConfigError.
  explicit Client(const ServerSettings& settings);

  [[nodiscard]] json::object get(std::string_view target) const;
  /// A denial is an answer, not an error.
  [[nodiscard]] json::object post(std::string_view target, std::string body) const;
  /// Returns how many items took effect, and prints the server's warning if it has one.
  [[nodiscard]] std::int64_t change(std::string_view target, std::string body) const;
  /// The items of every page.
  [[nodiscard]] Items list(const std::string& target) const;

  /// For an answer that lacks what Sluice always sends.
  [[noreturn]] void refuse_answer() const;

 private:
  struct Reply {
    int status = 0;
    std::string body;
  };

  [[nodiscard]] Reply exchange(std::string_view target, std::string body) const;
  [[nodiscard]] json::object read(const Reply& reply) const;
  [[nodiscard]] std::string explain(int status, const json::object& problem) const;

  std::shared_ptr<const server::Upstream> server_;
  std::shared_ptr<const server::LinkSettings> links_;
  std::string url_;
};

}  // namespace sluice::admin
