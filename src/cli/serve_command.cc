#include <algorithm>
#include <optional>
#include <thread>

#include "cli/commands.h"
#include "cli/flags.h"
#include "limiter/server_api.h"
#include "server/app/serve.h"
#include "server/config/sources.h"

namespace sluice::cli {
namespace {

using std::chrono::milliseconds;

class ServeCommand {
 public:
  explicit ServeCommand(CLI::App* command) : command_(command) {
    settings_.http.threads = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
    add_server_flags();
    add_access_flags();
    add_redis_flags();
    add_limiter_flags();
    add_envoy_flags();
    add_proxy_flags();
  }

  void run() {
    if (command_->count("--redis-cross-slot") > 0 && settings_.limiter.redis_url.empty())
      throw CLI::ValidationError("--redis-cross-slot",
                                 "has no effect without a redis+cluster:// URL");
    settings_.limiter.redis.password(redis_password_)
        .sentinel_credentials(sentinel_username_, sentinel_password_)
        .tls_client_certificate(certificate_, certificate_key_);
    settings_.limiter.options.allow_on_failure(allow_for_, allow_count_);
    if (local_share_) settings_.limiter.options.local_share(*local_share_);
    settings_.guard.trusted_proxies.networks = parse_trusted_proxies(trusted_proxies_);
    server::serve(settings_);
  }

 private:
  void add_server_flags() {
    Flags flags(*command_, "Server");
    server::HttpSettings& http = settings_.http;
    flags.option("--rules", settings_.rules_file, "FILE", "The rules, in YAML");
    flags.option("--listen", http.listen, "HOST:PORT", "Default: 127.0.0.1:8080");
    flags.option("--threads", http.threads, "N", "Default: one per core, up to 8")
        ->check(CLI::Range(1, 256));
    flags.option("--max-connections", settings_.max_connections, "N", "Default: 20000")
        ->check(CLI::Range(1, 10'000'000));
    flags.timeout("--idle-timeout", http.idle_timeout, "Closes silent connections. Default: 75s");
    flags.duration("--drain-delay",
                   "Goes on serving after SIGTERM, with /readyz failing. Default: 0s",
                   [this](milliseconds span) { settings_.drain_delay = span; });
    flags.timeout("--drain-timeout", settings_.drain_timeout,
                  "Then gives requests under way this long. Default: 15s");
    flags.text("--log-format", "text|json", "Default: text", [this](const std::string& name) {
      if (name != "text" && name != "json") throw std::invalid_argument("must be text or json");
      settings_.log_format = name == "json" ? server::LogFormat::json : server::LogFormat::text;
    });
    flags.flag("--x-ratelimit-headers", settings_.legacy_headers,
               "Also sends X-RateLimit-Limit, -Remaining and -Reset");
    flags.count("--max-keys",
                "The most counters in memory; with --redis, during an outage. Default: 1000000",
                [this](std::size_t keys) { settings_.limiter.max_keys = keys; });
  }

  void add_access_flags() {
    Flags flags(*command_, "Access");
    server::GuardSettings& guard = settings_.guard;
    flags.secret("--token", guard.token, "The bearer token that clients must send");
    flags.secret("--admin-token", guard.admin_token,
                 "The bearer token for resets, overrides and bans");
    flags.flag("--no-auth", guard.no_auth, "Serves beyond loopback without a token");
    CLI::Option* trusted = flags
                               .option("--trusted-proxy", trusted_proxies_, "CIDR",
                                       "A gateway whose X-Forwarded-For is believed")
                               ->delimiter(',');
    flags
        .option("--client-ip-header", guard.trusted_proxies.header, "NAME",
                "Where those state the client's address, like CF-Connecting-IP")
        ->check([](const std::string& name) {
          return server::is_header_name(name) ? "" : "is not the name of a header";
        })
        ->needs(trusted);
    server::TlsFiles& tls = settings_.tls;
    CLI::Option* certificate =
        flags.option("--tls-cert", tls.certificate, "FILE", "Turns on TLS on every port");
    certificate->needs(
        flags.option("--tls-key", tls.key, "FILE", "Its private key")->needs(certificate));
    flags
        .option("--tls-client-ca", tls.client_ca, "FILE",
                "Clients need a certificate from this authority")
        ->needs(certificate);
    flags
        .option("--allow-host", guard.allowed_hosts, "NAME",
                "Another Host that callers without a token use")
        ->delimiter(',');
  }

  void add_redis_flags() {
    Flags flags(*command_, "Redis");
    RedisOptions& redis = settings_.limiter.redis;
    flags.option(
        "--redis", settings_.limiter.redis_url, "URL",
        "H:P, redis://, rediss://, valkey://, valkeys://, unix://, redis+cluster://H:P,H:P or "
        "redis+sentinel://H:P,H:P/NAME. Without it, counters live in this process");
    flags.duration("--redis-timeout", "The deadline of each call. Default: 100ms",
                   [&redis](milliseconds span) { redis.timeout(span); });
    flags.text("--redis-prefix", "TEXT", "Starts every key. Default: sluice:",
               [&redis](const std::string& prefix) { redis.key_prefix(prefix); });
    flags.count("--redis-max-pending", "The most unanswered calls. Default: 65536",
                [&redis](std::size_t calls) { redis.max_pending(calls); });
    flags.text("--redis-cross-slot", "on|off",
               "On a cluster, one call serves several slots of a node. Default: on",
               [&redis](const std::string& word) {
                 if (word != "on" && word != "off")
                   throw std::invalid_argument("must be on or off");
                 redis.cross_slot_batches(word == "on");
               });
    const std::string from_file = "The same, from a file that is read for each new connection";
    flags.text("--redis-username", "NAME", "An ACL user",
               [&redis](const std::string& name) { redis.username(name); });
    flags.secret("--redis-password", redis_password_, "Replaces the one in the URL", from_file,
                 [&redis](const std::string& file) { redis.password_file(file); });
    flags.option("--sentinel-username", sentinel_username_, "NAME", "An ACL user of the sentinels");
    flags.secret("--sentinel-password", sentinel_password_, "For the sentinels themselves",
                 from_file,
                 [&redis](const std::string& file) { redis.sentinel_password_file(file); });
    flags.text("--redis-ca", "FILE", "Trusts this PEM file instead of the system's authorities",
               [&redis](const std::string& file) { redis.tls_ca(file); });
    flags.option("--redis-cert", certificate_, "FILE", "A client certificate");
    flags.option("--redis-key", certificate_key_, "FILE", "Its private key");
    flags.text("--redis-server-name", "NAME", "The name on the certificates, if not the host's",
               [&redis](const std::string& name) { redis.tls_server_name(name); });
  }

  void add_limiter_flags() {
    Flags flags(*command_, "Accounting and outages");
    LimiterOptions& limiter = settings_.limiter.options;
    flags.count("--max-waiters", "The most callers held at once. Default: 100000",
                [this](std::size_t waiters) { settings_.max_waiters = waiters; });
    flags.duration("--id-lifetime", "How long an admitted id is remembered. Default: 5m",
                   [&limiter](milliseconds span) { limiter.id_lifetime(span); });
    flags.duration("--ticket-lifetime", "How long a ticket can be settled. Default: 15m",
                   [&limiter](milliseconds span) { limiter.ticket_lifetime(span); });
    flags.option("--local-share", local_share_, "FRACTION",
                 "This instance's part of each limit in an outage. Default: 1 / instances");
    flags.duration("--allow-for", "How long on_failure: allow lasts. Default: 1m",
                   [this](milliseconds span) { allow_for_ = span; });
    flags.count(
        "--allow-count", "How many requests each such rule lets through. Default: 100000",
        [this](std::size_t requests) { allow_count_ = static_cast<std::int64_t>(requests); });
  }

  void add_envoy_flags() {
    Flags flags(*command_, "Envoy");
    flags.option("--grpc-listen", settings_.grpc_listen, "HOST:PORT",
                 "Serves Envoy's rate limit service");
    CLI::Option* files = flags.option("--envoy-config", settings_.envoy_config, "PATH",
                                      "A file or folder of envoyproxy/ratelimit");
    flags
        .flag("--envoy-merge-domains", settings_.envoy_merges_domains,
              "Several of its files may have one domain")
        ->needs(files);
    flags.flag("--envoy-count-denied", settings_.envoy_counts_denied,
               "Denied requests spend its quota, as in that service");
  }

  void add_proxy_flags() {
    Flags flags(*command_, "Proxy");
    server::ProxySettings& proxy = settings_.proxy;
    CLI::Option* listen =
        flags.option("--proxy-listen", proxy.listen, "HOST:PORT", "Relays what the rules admit");
    flags
        .option("--upstream", proxy.upstream, "URL",
                "Where it goes, unless the rules list upstreams")
        ->needs(listen);
    flags.secret("--upstream-key", proxy.upstream_key, "Replaces the client's credential",
                 "The same, from a file that is read again when it changes",
                 [&proxy](const std::string& file) { proxy.upstream_key_file = file; });
    flags.option("--upstream-ca", proxy.upstream_ca, "FILE",
                 "Trusts this PEM file instead of the system's authorities");
    flags.timeout("--upstream-timeout", proxy.upstream_timeout,
                  "The longest silence. Default: 10m");
    flags
        .option("--usage-log", proxy.usage_log, "FILE",
                "Appends a line of JSON for each call; SIGHUP reopens it")
        ->needs(listen);
    flags
        .option("--proxy-max-body", proxy.max_body_bytes, "SIZE",
                "The largest request body, also once decompressed. Default: 64MiB")
        ->transform(CLI::AsSizeValue(true).description(""))
        ->check(CLI::Range(1, 1 << 30).description(""));
  }

  CLI::App* command_;
  server::ServeSettings settings_;
  std::vector<std::string> trusted_proxies_;
  std::string redis_password_;
  std::string sentinel_username_;
  std::string sentinel_password_;
  std::string certificate_;
  std::string certificate_key_;
  std::optional<double> local_share_;
  milliseconds allow_for_ = detail::LimiterSettings().allow_for;
  std::int64_t allow_count_ = detail::LimiterSettings().allow_count;
};

}  // namespace

void add_serve_command(CLI::App& app) {
  CLI::App* const command =
      app.add_subcommand("serve", "Serve the HTTP API, gateways and the proxy");
  command->callback([serve = std::make_shared<ServeCommand>(command)] { serve->run(); });
}

}  // namespace sluice::cli
