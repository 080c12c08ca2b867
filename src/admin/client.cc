#include "admin/client.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/json/parse.hpp>
#include <iostream>

#include "admin/cells.h"
#include "admin/fields.h"
#include "server/proxy/blocking_call.h"
#include "sluice/error.h"
#include "support/text.h"

namespace sluice::admin {
namespace {

constexpr std::size_t kLargestReply = std::size_t{256} << 20;

server::UpstreamUrl parsed_url(const std::string& url) {
  try {
    return server::parse_upstream_url(url);
  } catch (const std::invalid_argument&) {
    throw ConfigError("--url",
                      "--url must be like http://127.0.0.1:8080, without a user or a query");
  }
}

std::string head_for(const server::Upstream& server, std::string_view target, std::size_t bytes) {
  std::string head = fmt::format("{} {}{} HTTP/1.1\r\nHost: {}\r\n", bytes == 0 ? "GET" : "POST",
                                 server.url.base_path, target, server.url.authority);
  if (!server.key.empty()) head += fmt::format("Authorization: Bearer {}\r\n", server.key);
  if (bytes > 0)
    head += fmt::format("Content-Type: application/json\r\nContent-Length: {}\r\n", bytes);
  return head + "\r\n";
}

}  // namespace

Client::Client(const ServerSettings& settings)
    : url_(settings.url.find("://") == std::string::npos ? "http://" + settings.url
                                                         : settings.url) {
  server_ = std::make_shared<const server::Upstream>(
      server::Upstream{.url = parsed_url(url_), .key = settings.token});
  if (std::ranges::any_of(settings.token, [](unsigned char byte) { return byte < ' '; }))
    throw ConfigError("--admin-token", "--admin-token must be one line of text");
  if (!server_->url.secure && !(settings.tls.ca.empty() && settings.tls.certificate.empty()))
    throw ConfigError("--url", "--ca and --client-cert need an https --url");
  links_ = std::make_shared<const server::LinkSettings>(server::LinkSettings{
      .tls = server_->url.secure ? server::tls_for_operator(settings.tls) : nullptr,
      .timeout = settings.timeout,
      .idle_connections = 1});
}

Client::Reply Client::exchange(std::string_view target, std::string body) const {
  // Static, so that it outlives the thread's idle connection.
  static boost::asio::io_context context;
  const bool reads = body.empty();
  const std::shared_ptr<server::UpstreamCall> call = server::make_upstream_call(
      server_, *links_, context,
      {.head = head_for(*server_, target, body.size()),
       .body = std::make_shared<server::HeldBody>(server::HeldBody{.bytes = std::move(body)}),
       .repeatable = reads});
  if (!finish_call(*call, context, [&] { return call->reply().body.size() <= kLargestReply; }))
    refuse_answer();
  if (const auto& failure = call->failure()) {
    if (!call->was_sent()) {
      throw std::runtime_error(fmt::format(
          "cannot reach {}: {}; check that the server runs, and --url", url_, failure->cause));
    }
    throw std::runtime_error(fmt::format("no answer from {}: {}{}", url_, failure->cause,
                                         reads ? "" : "; the change may have been made"));
  }
  return {.status = call->reply().head.status, .body = std::move(call->reply().body)};
}

json::object Client::read(const Reply& reply) const {
  boost::system::error_code error;
  json::value root = json::parse(reply.body, error);
  json::object answer = root.is_object() ? std::move(root.get_object()) : json::object();
  const bool is_denial = reply.status == 429 && answer.contains("limits");
  if (reply.status != 200 && !is_denial)
    throw Refused(explain(reply.status, answer), reply.status, text_in(answer, "field"));
  if (answer.empty()) refuse_answer();
  return answer;
}

std::string Client::explain(int status, const json::object& problem) const {
  std::string detail = text_in(problem, "detail");
  if (status == 401 && server_->key.empty())
    return url_ + " needs its admin token: set SLUICE_ADMIN_TOKEN or --admin-token-file";
  if (status == 401) return url_ + " refused the admin token";
  if (status == 403 && text_in(problem, "field") == "Authorization")
    return url_ + " needs its admin token, but was given the clients' token";
  if (status == 404)
    return url_ + " lacks this command's route: it is an older release, or --url is wrong";
  if ((status == 400 || status == 409) && !detail.empty()) return detail;
  const std::string cause = detail.empty() ? text_in(problem, "status") : detail;
  return fmt::format("{} answered {}{}{}", url_, status, cause.empty() ? "" : ": ", cause);
}

void Client::refuse_answer() const {
  throw std::runtime_error(url_ + " does not answer as Sluice does; check --url");
}

json::object Client::get(std::string_view target) const { return read(exchange(target, {})); }

json::object Client::post(std::string_view target, std::string body) const {
  return read(exchange(target, std::move(body)));
}

std::int64_t Client::change(std::string_view target, std::string body) const {
  const json::object answer = post(target, std::move(body));
  const std::optional<std::int64_t> changed = number_in(answer, "changed");
  if (!changed) refuse_answer();
  if (const std::string warning = text_in(answer, "warning"); !warning.empty())
    std::cerr << "sluice: warning: " << printable(warning) << '\n';
  return *changed;
}

Items Client::list(const std::string& target) const {
  Items items;
  for (std::string next = target; !next.empty();) {
    json::object page = get(next);
    if (!page["items"].is_array()) refuse_answer();
    for (json::value& item : page["items"].get_array()) {
      if (!item.is_object()) refuse_answer();
      items.push_back(std::move(item.get_object()));
    }
    const std::string asked = std::exchange(next, {});
    if (const std::string cursor = text_in(page, "cursor"); !cursor.empty()) {
      next = target + (target.find('?') == std::string::npos ? "?cursor=" : "&cursor=");
      detail::append_escaped(next, cursor);
    }
    if (next == asked) refuse_answer();
  }
  return items;
}

}  // namespace sluice::admin
