#pragma once

#include <boost/json/object.hpp>
#include <boost/json/value.hpp>
#include <chrono>
#include <filesystem>

#include "server/http/message.h"
#include "server/jwt/fetched_keys.h"

namespace sluice::server {

/// Refuses a token whose key a new fetch might bring.
struct UnknownKey : Refusal {
  UnknownKey(int code, const std::string& detail, std::shared_ptr<FetchedKeys> source)
      : Refusal(code, detail), keys(std::move(source)) {}

  /// Calls `again` on the request's own thread once the keys have been fetched anew. Returns false
  /// if it is too soon for that.
  bool retry(const ExchangePtr& exchange, std::function<void()> again) const;

  std::shared_ptr<FetchedKeys> keys;
};

/// Which JSON Web Tokens are accepted.
struct JwtPolicy {
  /// Null leaves it to each key of a JWK set.
  const SignatureAlgorithm* algorithm = nullptr;
  /// Those from files and variables. Any may have signed a token, so that keys can be rotated.
  JwtKeys keys;
  std::vector<std::filesystem::path> key_files;
  std::string jwks_url;
  /// Null without that URL.
  std::shared_ptr<FetchedKeys> fetched;
  /// Empty accepts any issuer.
  std::vector<std::string> issuers;
  /// Empty accepts only tokens that name no audience.
  std::vector<std::string> audiences;
  std::chrono::milliseconds leeway{0};
  std::string header = "Authorization";
  bool required = true;

  /// The claims of a good token. For any other, throws a Refusal with status 401, or with 503 while
  /// the URL has given no keys.
  [[nodiscard]] boost::json::object verify(std::string_view token,
                                           std::chrono::system_clock::time_point now) const;
};

/// The text of a string, number or boolean claim, or of each such item of a list. Dots in the name
/// lead into objects.
std::vector<std::string> find_claim(const boost::json::object& claims, std::string_view name);

}  // namespace sluice::server
