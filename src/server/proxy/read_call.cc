#include "server/proxy/read_call.h"

#include "server/forms/targets.h"
#include "server/http/content_coding.h"
#include "server/models/named_model.h"

namespace sluice::server {
namespace {

/// Returns the model that the body names.
std::string read_body(ProxiedCall& call, std::size_t most_bytes) {
  const Head& head = call.exchange->head();
  const Coding coding = coding_of(head);
  const std::shared_ptr<HeldBody> plain =
      coding == Coding::identity
          ? call.body
          : std::make_shared<HeldBody>(decompressed(call.body->bytes, coding, most_bytes));
  if (!call.route->is_known)
    return model_in_body(head.find("Content-Type").value_or(""), plain->bytes);
  call.request = read_model_request(*call.route, plain->bytes, call.config->proxy);
  // The upstream gets exactly the text that was read here.
  call.decompressed = plain != call.body;
  call.body = plain;
  return call.request.model;
}

}  // namespace

std::optional<ModelRoute> route_of(const Head& head, std::span<const UpstreamPtr> upstreams) {
  if (!equal_ignoring_case(head.method(), "POST")) return std::nullopt;
  const std::optional<ModelRoute> own = find_model_route(normal_path(head.target()));
  if (own && own->is_known) return own;
  for (const UpstreamPtr& upstream : upstreams) {
    if (upstream->url.base_path.empty()) continue;
    const std::optional<ModelRoute> longer =
        find_model_route(normal_path(upstream->url.base_path + std::string(head.target())));
    if (longer && longer->is_known) return longer;
  }
  return own;
}

void read_call(ProxiedCall& call, std::size_t most_body_bytes) {
  std::string model;
  try {
    model = read_body(call, most_body_bytes);
  } catch (const Refusal&) {
    if (call.route->is_surely_a_model() || call.config->depends_on_model) throw;
    call.route = unknown_route();
  }
  // In a body, Google's SDK writes the name as a resource.
  if (const std::size_t at = model.rfind("models/");
      at != std::string::npos && call.provider == Provider::google)
    model.erase(0, at + std::string_view("models/").size());
  // Azure and Google go by the path, whatever the body says.
  if (std::string named = model_in_path(normal_path(call.exchange->head().target()));
      !named.empty())
    model = std::move(named);
  if (call.route->is_known || !model.empty()) call.attributes.set("model", model);
}

}  // namespace sluice::server
