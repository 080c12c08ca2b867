#include "server/proxy/proxy_settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "rules/yaml_file.h"
#include "server/log/log.h"
#include "sluice/error.h"

namespace sluice::server {
namespace {

template <typename Parser>
auto parsed_flag(const char* flag, const std::string& text, Parser parser) {
  try {
    return parser(text);
  } catch (const std::invalid_argument& error) {
    throw ConfigError(flag, fmt::format("{} {}", flag, error.what()));
  }
}

}  // namespace

UpstreamPtr upstream_of_flags(const ProxySettings& settings) {
  if (settings.upstream.empty()) return nullptr;
  const std::string key = settings.upstream_key_file.empty()
                              ? settings.upstream_key
                              : detail::read_secret_file(settings.upstream_key_file);
  Upstream upstream{.url = parsed_flag("--upstream", settings.upstream, parse_upstream_url),
                    .key = parsed_flag("--upstream-key", key, checked_upstream_key)};
  if (!upstream.url.secure && !settings.upstream_ca.empty())
    throw ConfigError("--upstream-ca", "--upstream-ca needs an https --upstream");
  return std::make_shared<const Upstream>(std::move(upstream));
}

void check_upstream_flags(const ProxySettings& settings, const UpstreamList& in_file) {
  if (in_file.entries.empty()) {
    if (!settings.upstream.empty()) return;
    throw ConfigError("--upstream", "--proxy-listen needs --upstream, or upstreams in the rules");
  }
  const auto refuse = [&](std::string_view complaint) {
    throw ConfigError("upstreams", fmt::format("{}: upstreams: {}", in_file.place, complaint));
  };
  if (!settings.upstream.empty()) refuse("cannot go with --upstream; remove one of them");
  if (!settings.upstream_key.empty() || !settings.upstream_key_file.empty())
    refuse("cannot go with --upstream-key or its file; give each upstream its own key_file");
  if (!settings.upstream_ca.empty() &&
      std::ranges::none_of(in_file.entries, [](const UpstreamPtr& one) { return one->url.secure; }))
    log(LogLevel::warning, "--upstream-ca has no effect, since no upstream uses https");
}

}  // namespace sluice::server
