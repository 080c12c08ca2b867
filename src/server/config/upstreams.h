#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/config/fields.h"

namespace sluice::server {

/// The attribute that has the chosen upstream's name.
inline constexpr const char* kUpstreamAttribute = "upstream";

struct UpstreamUrl {
  bool secure = false;
  std::string host;
  std::string port;
  /// For the Host header.
  std::string authority;
  /// Goes before each request's path, and has no slash at its end.
  std::string base_path;
};

/// A server that the proxy sends calls to.
struct Upstream {
  /// Empty for the one of --upstream, which has no conditions either.
  std::string name;
  std::optional<When> when;
  UpstreamUrl url;
  /// Replaces the client's credential, unless empty.
  std::string key;
  /// Empty to follow the client.
  std::string key_header;
};
using UpstreamPtr = std::shared_ptr<const Upstream>;

// These two throw std::invalid_argument, which does not quote the text since it may hold a secret.
UpstreamUrl parse_upstream_url(std::string_view text);
std::string checked_upstream_key(std::string key);

/// The `upstreams` section of a rules file.
struct UpstreamList {
  std::vector<UpstreamPtr> entries;
  std::vector<std::filesystem::path> key_files;
  /// "file:line"
  std::string place;
};

/// Key files are found from `folder`. Without one, they are not read.
UpstreamList read_upstreams(const detail::YamlField& section, WhenReader& whens,
                            const std::optional<std::filesystem::path>& folder);

}  // namespace sluice::server
