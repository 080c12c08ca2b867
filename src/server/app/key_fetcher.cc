#include "server/app/key_fetcher.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <boost/asio/io_context.hpp>

#include "server/config/jwt.h"
#include "server/log/incidents.h"
#include "server/proxy/blocking_call.h"

namespace sluice::server {
namespace {

constexpr std::chrono::seconds kFetchTimeout{3};
constexpr std::size_t kLargestKeySet = std::size_t{1} << 20;

std::chrono::seconds lifetime_of(const Head& reply) {
  static const RE2 max_age(R"((?i)\bmax-age=(\d{1,9})\b)");
  int seconds = 0;
  return RE2::PartialMatch(reply.find("Cache-Control").value_or(""), max_age, &seconds)
             ? std::chrono::seconds(seconds)
             : FetchedKeys::kLongestLifetime;
}

/// Throws std::invalid_argument, whose message is to follow the URL's name.
void fetch(const JwtPolicy& policy, const std::stop_token& stop) {
  const auto server =
      std::make_shared<const Upstream>(Upstream{.url = parse_jwks_url(policy.jwks_url)});
  const LinkSettings links{.tls = server->url.secure ? tls_for_client("") : nullptr,
                           .timeout = kFetchTimeout};
  boost::asio::io_context context;
  const std::shared_ptr<UpstreamCall> call = make_upstream_call(
      server, links, context,
      {.head = fmt::format("GET {} HTTP/1.1\r\nHost: {}\r\nAccept: application/json\r\n"
                           "User-Agent: sluice/" SLUICE_VERSION "\r\nConnection: close\r\n\r\n",
                           server->url.base_path, server->url.authority),
       .body = std::make_shared<HeldBody>()});
  call->hurry(kFetchTimeout);
  const MessageParser& reply = call->reply();
  const auto fits = [&] { return reply.body.size() <= kLargestKeySet; };
  const bool is_over =
      finish_call(*call, context, [&] { return fits() && !stop.stop_requested(); });
  if (!fits()) throw std::invalid_argument("is larger than 1 MiB");
  if (!is_over) return;
  if (call->failure()) throw std::invalid_argument("cannot be fetched: " + call->failure()->cause);
  if (const int status = reply.head.status; status != 200) {
    throw std::invalid_argument(fmt::format(
        "answered {}{}", status, status / 100 == 3 ? "; redirects are not followed" : ""));
  }
  policy.fetched->end_fetch(
      FetchedKeys::Clock::now(),
      std::make_shared<const JwtKeys>(read_jwks(reply.body, policy.algorithm)),
      lifetime_of(reply.head));
}

void fetch_or_report(const JwtPolicy& policy, const std::stop_token& stop) {
  try {
    fetch(policy, stop);
  } catch (const std::exception& error) {
    report(Incident::failed_key_fetch,
           fmt::format("jwks_url {}; {}", error.what(),
                       policy.fetched->get() ? "the last good keys stay in use"
                                             : "tokens get 503 until it works"));
    policy.fetched->end_fetch(FetchedKeys::Clock::now(), nullptr, {});
  }
}

}  // namespace

void fetch_keys_once(const JwtPolicy& policy) {
  try {
    fetch(policy, {});
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(fmt::format("jwks_url {}", error.what()));
  }
}

KeyFetcher::KeyFetcher(std::shared_ptr<const JwtPolicy> policy) : policy_(std::move(policy)) {
  if (!policy_->fetched->get()) fetch_or_report(*policy_, {});
  thread_ = std::jthread([own = policy_](const std::stop_token& stop) {
    while (own->fetched->await_next_fetch(stop)) fetch_or_report(*own, stop);
    own->fetched->close();
  });
}

}  // namespace sluice::server
