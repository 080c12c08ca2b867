#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "server/models/base/reply_reader.h"

namespace sluice::server {

/// Whose SDKs a request comes from, which decides the shape of errors and headers.
enum class Provider : std::uint8_t { openai, anthropic, google, ollama };

/// What one route of an API does.
struct Endpoint {
  /// False for embeddings and the like, which have no output tokens.
  bool writes = true;
  /// Whether the reply is a stream, unless the body says otherwise.
  bool streams = false;
  /// A stream reports its usage only if stream_options.include_usage asks for it.
  bool usage_on_request = false;
  /// With `background: true`, the job goes on without the connection.
  bool runs_in_background = false;
  /// An ordinary service could have such a path too, with any kind of body.
  bool has_common_path = false;
};

/// All that is particular to one API. Each is a file in models/apis, and listed in all.h there.
struct ModelApi {
  Provider provider = Provider::openai;
  /// For the path of a POST, in lower case and without a final slash.
  std::optional<Endpoint> (*find_endpoint)(std::string_view path) = nullptr;
  /// The members of a request that cap the output, and that ask for several answers. A dot leads
  /// into an object.
  std::span<const std::string_view> output_caps;
  std::span<const std::string_view> choice_counts;
  /// Its SDK ignores x-should-retry, so only another status stops it from retrying in vain.
  bool retries_every_429 = false;
  std::unique_ptr<ReplyReader> (*make_reader)(const ProxyPolicy& policy) = nullptr;
};

template <typename Reader>
std::unique_ptr<ReplyReader> make_reader(const ProxyPolicy& policy) {
  return std::make_unique<Reader>(policy);
}

}  // namespace sluice::server
