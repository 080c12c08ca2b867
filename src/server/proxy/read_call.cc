#include "server/proxy/read_call.h"

#include "server/http/content_coding.h"
#include "server/identity/targets.h"

namespace sluice::server {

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

void read_call(ProxiedCall& call, std::size_t most_body_bytes, bool must_know) {
  if (!must_know && (!call.route->is_known || call.route->endpoint.has_common_path)) {
    call.route.reset();
    return;
  }
  const Head& head = call.exchange->head();
  if (const Coding coding = coding_of(head); coding != Coding::identity) {
    *call.body = decompressed(call.body->bytes, coding, most_body_bytes);
    call.decompressed = true;
  }
  if (call.route->is_known)
    call.request = read_model_request(*call.route, call.body->bytes, call.config->proxy);
  // Azure and Google go by the path, whatever the body says.
  std::string model = model_in_path(normal_path(head.target()));
  if (model.empty())
    model = call.route->is_known ? call.request.model : model_in_body(call.body->bytes);
  if (call.route->is_known || !model.empty()) call.attributes.set("model", model);
}

}  // namespace sluice::server
