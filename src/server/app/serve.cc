#include "server/app/serve.h"

#include <fmt/format.h>

#include <csignal>
#include <list>

#include "server/app/connection_report.h"
#include "server/app/key_fetcher.h"
#include "server/app/reloader.h"
#include "server/grpc/grpc_server.h"
#include "server/proxy/proxy.h"
#include "server/routes/admin_routes.h"
#include "server/routes/api.h"
#include "server/routes/auth_hook.h"
#include "server/routes/envoy_json.h"
#include "server/routes/explain_route.h"
#include "server/routes/operator_routes.h"
#include "wire/requests.h"

namespace sluice::server {
namespace {

using namespace std::chrono_literals;
using Instant = std::chrono::steady_clock::time_point;

/// SIGTERM, SIGINT and SIGHUP, kept pending until they are asked for.
class Signals {
 public:
  Signals() {
    sigemptyset(&signals_);
    for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals_, number);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
  }

  /// The signal's number, or -1.
  [[nodiscard]] int await(std::chrono::milliseconds span) const {
    const timespec timeout{.tv_sec = span / 1s, .tv_nsec = span % 1s / 1ns};
    return sigtimedwait(&signals_, nullptr, &timeout);
  }

  static bool means_stop(int number) { return number == SIGTERM || number == SIGINT; }

  /// Returns false if a signal to stop came first.
  bool wait(std::chrono::milliseconds longest, const std::function<bool()>& done) const {
    const Instant end = std::chrono::steady_clock::now() + longest;
    while (!done() && std::chrono::steady_clock::now() < end) {
      if (means_stop(await(5ms))) return false;
    }
    return true;
  }

 private:
  sigset_t signals_{};
};

EnvoyDomainsPtr read_domains(const ServeSettings& settings) {
  if (settings.envoy_config.empty()) return std::make_shared<EnvoyDomains>();
  EnvoyDomainsPtr domains =
      load_envoy_domains(settings.envoy_config, settings.envoy_merges_domains);
  for (const std::string& warning : domains->warnings) log(LogLevel::warning, warning);
  return domains;
}

ConfigPtr read_config(const std::string& path, const JwtPolicy* earlier) {
  if (path.empty()) return std::make_shared<Config>();
  ConfigPtr config = load_config(path, earlier);
  for (const std::string& warning : config->warnings) log(LogLevel::warning, warning);
  return config;
}

void warn_of_absent_proxy(const Config& config) {
  if (!config.upstreams.entries.empty() || !config.prices.empty())
    log(LogLevel::warning, "prices and upstreams have no effect without --proxy-listen");
}

HttpSettings api_settings(const ServeSettings& settings) {
  HttpSettings http = settings.http;
  http.max_body_bytes = wire::kMaxBodyBytes;
  http.tls = tls_for_server(settings.tls);
  return http;
}

Service open_service(const ServeSettings& settings, const ConfigPtr& config,
                     const std::shared_ptr<Monitor>& monitor) {
  detail::LimiterSetup setup = settings.limiter;
  setup.log = [](LogLevel level, std::string_view message) { log(level, message); };
  if (settings.max_waiters) setup.options.max_waiters(*settings.max_waiters);
  return {.api = detail::ServerApi(setup, config->compiled, monitor),
          .config = detail::Replaceable(config),
          .trusted_proxies = settings.guard.trusted_proxies,
          .legacy_headers = settings.legacy_headers};
}

/// The parts of a running server. The listeners outlive the limiter, which may still answer them.
class Server {
 public:
  explicit Server(const ServeSettings& settings) : settings_(settings) {
    report_connection_bounds(budget_, settings);
    add_api_routes(router_, service_);
    admin_.add_to(router_);
    add_auth_route(router_, service_);
    add_envoy_routes(router_, envoy_);
    add_explain_route(router_, service_);
    add_operator_routes(router_, service_, *monitor_, !settings.envoy_config.empty());
    follow_key_url();
    proxy_http_ ? make_proxy() : warn_of_absent_proxy(*config_);
    if (!settings.grpc_listen.empty()) start_envoy_listener();
    if (!settings.rules_file.empty())
      reloaders_.emplace_back("--rules", rules_watch_, [this] { reload_rules(); }, *monitor_);
    if (!settings.envoy_config.empty()) {
      reloaders_.emplace_back(
          "--envoy-config", envoy_watch_,
          [this] { envoy_.domains.replace(read_domains(settings_)); }, *monitor_);
    }
    if (settings.rules_file.empty() && settings.envoy_config.empty())
      log(LogLevel::warning, "no --rules were given, so every request is allowed");
    if (proxy_) {
      proxy_http_->start([this](const ExchangePtr& exchange) { proxy_->handle(exchange); });
      log(LogLevel::info, fmt::format("proxying {} to {}", proxy_http_->url(),
                                      settings.proxy.upstream.empty() ? "the upstreams in the rules"
                                                                      : settings.proxy.upstream));
    }
    http_.start([this](const ExchangePtr& exchange) { router_.handle(exchange); });
    log(LogLevel::info, fmt::format("listening on {} with {} rules; counters are in {}",
                                    http_.url(), config_->rules.size(),
                                    settings.limiter.redis_url.empty() ? "this process" : "Redis"));
  }

  ~Server() {
    key_fetcher_.reset();
    service_.limiter.stop_waiting();
    grpc_.reset();
    if (proxy_http_) proxy_http_->stop();
    http_.stop();
  }

  void tend(bool reload) {
    if (reload && usage_log_) usage_log_->reopen();
    for (Reloader& reloader : reloaders_) reloader.poll(reload);
    if (grpc_) grpc_->set_serving(service_.api.is_ready());
    report_lost_log_lines();
  }

  void drain(const Signals& signals) {
    service_.leaving = true;
    if (grpc_) grpc_->set_serving(false);
    if (!signals.wait(settings_.drain_delay, [] { return false; })) return;
    http_.drain();
    if (proxy_http_) proxy_http_->drain();
    service_.limiter.stop_waiting();
    key_fetcher_.reset();
    signals.wait(settings_.drain_timeout,
                 [this] { return http_.idle() && (!proxy_http_ || proxy_http_->idle()); });
  }

 private:
  [[nodiscard]] HttpSettings routed_settings() const {
    HttpSettings http = api_settings(settings_);
    http.larger_body_limit = [this](const Head& head) { return router_.body_limit(head); };
    http.screen = [this](const Exchange& exchange) { return router_.screen(exchange); };
    return http;
  }

  std::unique_ptr<HttpServer> proxy_listener() {
    if (settings_.proxy.listen.empty()) return nullptr;
    HttpSettings http = api_settings(settings_);
    http.listen = settings_.proxy.listen;
    http.flag = "--proxy-listen";
    http.max_body_bytes = settings_.proxy.max_body_bytes;
    http.refusal_style = [this](const Refusal& refusal, const Head& head) {
      return proxy_->word(refusal, head);
    };
    http.screen = [this](const Exchange& exchange) { return proxy_->screen(exchange); };
    return std::make_unique<HttpServer>(http, budget_.proxy);
  }

  std::unique_ptr<UsageLog> open_usage_log() {
    if (settings_.proxy.usage_log.empty()) return nullptr;
    return std::make_unique<UsageLog>(
        settings_.proxy.usage_log,
        [monitor = monitor_](std::size_t lines) { monitor->on_usage_lines_dropped(lines); });
  }

  void make_proxy() {
    ProxySettings proxy = settings_.proxy;
    proxy.idle_connections = budget_.idle_upstream_connections();
    FileWatch key_watch(
        [file = proxy.upstream_key_file] { return std::vector<std::filesystem::path>{file}; });
    proxy_.emplace(service_, *monitor_, usage_log_.get(), proxy, settings_.guard,
                   proxy_http_->address());
    if (proxy.upstream_key_file.empty()) return;
    reloaders_.emplace_back(
        "--upstream-key-file", std::move(key_watch), [this] { proxy_->reload_key(); }, *monitor_);
  }

  void start_envoy_listener() {
    const ListenAddress address = resolve_listen_address(settings_.grpc_listen, "--grpc-listen");
    grpc_ =
        start_grpc(address, budget_.grpc, settings_.tls, Guard(settings_.guard, address), envoy_);
    log(LogLevel::info, fmt::format("serving gRPC on {}:{}", address.host, grpc_->port()));
  }

  void reload_rules() {
    const ConfigPtr config = read_config(settings_.rules_file, config_->jwt.get());
    proxy_ ? proxy_->check_config(*config) : warn_of_absent_proxy(*config);
    // A new URL that gives no keys would lock every client out.
    if (has_new_key_url(*config)) fetch_keys_once(*config->jwt);
    service_.api.reload(config->compiled);
    service_.config.replace(config_ = config);
    follow_key_url();
  }

  [[nodiscard]] bool has_new_key_url(const Config& config) const {
    return config.jwt && config.jwt->fetched &&
           (!key_fetcher_ || key_fetcher_->keys() != config.jwt->fetched);
  }

  void follow_key_url() {
    if (has_new_key_url(*config_)) key_fetcher_.emplace(config_->jwt);
    if (!config_->jwt || !config_->jwt->fetched) key_fetcher_.reset();
  }

  [[nodiscard]] std::vector<std::filesystem::path> rule_files() const {
    std::vector<std::filesystem::path> files = config_->key_files;
    files.emplace_back(settings_.rules_file);
    return files;
  }

  const ServeSettings& settings_;
  ConfigPtr config_ = read_config(settings_.rules_file, nullptr);
  FileWatch rules_watch_{[this] { return rule_files(); }};
  FileWatch envoy_watch_{[this] { return envoy_files(settings_.envoy_config); }};
  std::shared_ptr<Monitor> monitor_ = std::make_shared<Monitor>();
  /// Outlives the listeners, whose calls write their last lines as they are cut.
  std::unique_ptr<UsageLog> usage_log_ = open_usage_log();
  ConnectionBudget budget_{
      {.max_connections = settings_.max_connections.value_or(kUsualMaxConnections),
       .threads = settings_.http.threads,
       .proxy = !settings_.proxy.listen.empty(),
       .grpc = !settings_.grpc_listen.empty()}};
  HttpServer http_{routed_settings(), budget_.api};
  std::unique_ptr<HttpServer> proxy_http_ = proxy_listener();
  Guard guard_{settings_.guard, http_.address()};
  Service service_ = open_service(settings_, config_, monitor_);
  EnvoyService envoy_{.service = service_,
                      .domains = detail::Replaceable(read_domains(settings_)),
                      .counts_denied = settings_.envoy_counts_denied};
  AdminRoutes admin_{service_};
  Router router_{guard_};
  std::optional<Proxy> proxy_;
  std::unique_ptr<GrpcServer> grpc_;
  std::list<Reloader> reloaders_;
  std::optional<KeyFetcher> key_fetcher_;
};

}  // namespace

void serve(const ServeSettings& settings) {
  const Signals signals;
  const LogWriter writer(settings.log_format);
  {
    Server server(settings);
    for (int number = 0; !Signals::means_stop(number); number = signals.await(250ms))
      server.tend(number == SIGHUP);
    log(LogLevel::info, "draining; signal again to stop at once");
    server.drain(signals);
  }
  log(LogLevel::info, "stopped");
}

}  // namespace sluice::server
