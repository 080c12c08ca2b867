#include "server/explain/question.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "rules/request_checks.h"
#include "server/forms/addresses.h"
#include "server/forms/targets.h"
#include "server/http/message.h"
#include "server/identity/identify.h"
#include "server/identity/stated.h"
#include "server/models/named_model.h"
#include "server/proxy/request_line.h"
#include "support/access.h"
#include "wire/json_fields.h"

namespace sluice::server {
namespace {

struct PastedRequest {
  Head head;
  std::string_view body;
};

/// More lenient than the server's parser: lines may end in LF, and the version, the last empty line
/// and Content-Length may be missing.
PastedRequest read_pasted(std::string_view text) {
  static const RE2 request_line(R"((\pL+) +((?:(?i:https?)://[^/?\s]+|/)\S*)(?: +HTTP/[\d.]+)?)");
  PastedRequest request;
  text = wire::without_byte_order_mark(text);
  const std::string_view blank = text.substr(0, text.find_first_not_of(" \t\r\n"));
  auto number = std::ranges::count(blank, '\n') + 1;
  text.remove_prefix(blank.size());
  std::string_view line = trimmed(take_until(text, '\n'));
  std::string method;
  std::string target;
  if (!RE2::FullMatch(line, request_line, &method, &target))
    wire::refuse("request",
                 fmt::format("line {} must be like GET /path HTTP/1.1, in UTF-8", number));
  request.head.start_request(method, target);
  // A pasted URL need not have the proxy's port.
  request.head.had_absolute_target = false;
  while (!(line = trimmed(take_until(text, '\n'))).empty()) {
    ++number;
    const bool has_colon = line.find(':') != std::string_view::npos;
    const std::string_view name = take_until(line, ':');
    if (!has_colon || !is_header_name(name))
      wire::refuse("request",
                   fmt::format("line {} must be a header, like Host: example.com", number));
    request.head.add(name, trimmed(line));
  }
  request.body = text;
  return request;
}

void add_what_the_proxy_reads(Attributes& attributes, const PastedRequest& request,
                              const Config& config) {
  if (const auto key = config.api_keys ? std::nullopt : presented_key(request.head, config))
    attributes.set("api_key", *key);
  if (!config.proxy.models || attributes.find("model")) return;
  const std::string model = model_in_path(normal_path(request.head.target()));
  attributes.set("model", model.empty()
                              ? model_in_body(request.head.find("Content-Type").value_or(""),
                                              trimmed(request.body))
                              : model);
}

/// The request is taken to come from a gateway on this machine.
detail::IpAddress address_of(const Head& head, TrustedProxies proxies) {
  const detail::Network gateway = *detail::Network::parse("127.0.0.1");
  proxies.networks.push_back(gateway);
  return client_address(gateway.address(), head, proxies).address;
}

Question question_of(const PastedRequest& request, Attributes stated, const Config& config,
                     const TrustedProxies& proxies) {
  const std::string via(stated.find("via").value_or("auth"));
  if (via != "auth" && via != "proxy")
    wire::refuse("attributes.via", "must be auth or proxy, with a request");
  const std::optional<detail::IpAddress> address = parse_hop(stated.find("ip").value_or(""));
  if (stated.find("ip") && !address) wire::refuse("attributes.ip", "must be an address");
  if (stated.find("path")) wire::refuse("attributes.path", "belongs in the request's first line");
  const Head& head = request.head;
  Question question{.target = std::string(head.target())};
  try {
    if (via == "proxy") check_request_line(head, 0);
    question.attributes = identify({.via = via,
                                    .method = head.method(),
                                    .host = head.find("Host").value_or(""),
                                    .target = head.target(),
                                    .address = address.value_or(address_of(head, proxies)),
                                    .head = head},
                                   config);
    if (via == "proxy") add_what_the_proxy_reads(question.attributes, request, config);
  } catch (const Refusal& refusal) {
    question.refusal = fmt::format("{}: {}", refusal.status, refusal.what());
    return question;
  }
  spell_as_via_says(stated.set("via", via), config);
  for (const auto& [name, value] : detail::Access::data(stated))
    question.attributes.set(name, value);
  std::ranges::copy(detail::Access::extras(stated).items,
                    std::back_inserter(detail::Access::extras(question.attributes).items));
  return question;
}

}  // namespace

Question read_question(const Attributes& stated, std::string_view raw, const Config& config,
                       const TrustedProxies& proxies) {
  Question question{.attributes = stated};
  if (raw.empty()) {
    spell_as_via_says(question.attributes, config);
    if (detail::Access::extras(question.attributes).has_usual_forms)
      question.target = stated.find("path").value_or("");
  } else {
    question = question_of(read_pasted(raw), stated, config, proxies);
  }
  if (const auto fault = detail::find_fault(question.attributes);
      fault && question.attributes.find("via") != "envoy")
    question.refusal = "400: " + fault->message;
  return question;
}

}  // namespace sluice::server
