#include "server/routes/explain_route.h"

#include <boost/json/serialize.hpp>

#include "server/common/bans.h"
#include "server/explain/explanation.h"

namespace sluice::server {

void add_explain_route(Router& router, const Service& service) {
  // It shows the rules' conditions and tells good credentials from bad, so it is not for clients.
  router.add("POST", "/v1/explain", Audience::administrators, [&](const ExchangePtr& exchange) {
    const wire::ExplainRequest request = wire::read_explain(exchange->body());
    const ConfigPtr config = service.config.get();
    const Question question =
        read_question(request.attributes, request.raw, *config, service.trusted_proxies);
    boost::json::object answer = explain(question, *config, service.api.amendments());
    constexpr detail::Intent kPeek = detail::Intent::peek;
    answer["banned"] =
        find_ban(service.api, question.attributes, question.target, *config, kPeek) ||
        find_ban_on_other_spelling(service, question.attributes, kPeek);
    exchange->respond({.body = serialize(answer)});
  });
}

}  // namespace sluice::server
