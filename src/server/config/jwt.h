#pragma once

#include <boost/json/object.hpp>
#include <boost/json/value.hpp>
#include <chrono>
#include <filesystem>

#include "rules/yaml_field.h"
#include "server/config/signature.h"

namespace sluice::server {

/// Which JSON Web Tokens are accepted.
struct JwtPolicy {
  std::string algorithm;
  /// Any of them may have signed a token, so that keys can be rotated.
  std::vector<SignatureKey> keys;
  std::vector<std::filesystem::path> key_files;
  /// Empty accepts any issuer.
  std::vector<std::string> issuers;
  /// Empty accepts only tokens that name no audience.
  std::vector<std::string> audiences;
  std::chrono::milliseconds leeway{0};
  std::string header = "Authorization";
  bool required = true;

  /// The claims of a good token. For any other, throws a Refusal with status 401.
  [[nodiscard]] boost::json::object verify(std::string_view token,
                                           std::chrono::system_clock::time_point now) const;
};

/// Key files are found from `folder`.
JwtPolicy read_jwt(const detail::YamlField& section, const std::filesystem::path& folder);

/// The text of a string, integer or boolean claim. Dots in the name lead into objects.
std::optional<std::string> find_claim(const boost::json::object& claims, std::string_view name);

}  // namespace sluice::server
