#include "server/models/routes.h"

#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include "server/models/apis/all.h"

namespace sluice::server {
namespace {

/// Some of these answer with the usage of an earlier call, which must not be charged twice.
bool uses_no_tokens(std::string_view path) {
  static const RE2 routes(
      "(/count_tokens|/input_tokens|:counttokens|:computetokens|/tokenize|/detokenize|/moderations|"
      "[/:]cancel|/files|/uploads|/uploads/[^/]+/(parts|complete)|/completions/chatcmpl-[^/]+|"
      "/api/show|/count-tokens:rawpredict)$",
      RE2::Latin1);
  return RE2::PartialMatch(path, routes);
}

}  // namespace

ModelRoute unknown_route() { return {.api = &kUnknownApi, .endpoint = {.writes = false}}; }

std::string_view without_ending(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  return path.substr(0, path.find(';', path.rfind('/')));
}

std::optional<ModelRoute> find_model_route(std::string_view path) {
  const std::string lower = absl::AsciiStrToLower(std::string(without_ending(path)));
  for (const ModelApi* api : kModelApis) {
    if (const std::optional<Endpoint> endpoint = api->find_endpoint(lower))
      return ModelRoute{.api = api, .endpoint = *endpoint, .is_known = true};
  }
  if (uses_no_tokens(lower)) return std::nullopt;
  return unknown_route();
}

}  // namespace sluice::server
