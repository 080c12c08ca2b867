#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <fstream>
#include <iostream>
#include <thread>

#include "limiter/settings.h"
#include "replay/replay.h"
#include "rules/scalars.h"
#include "server/serve.h"
#include "sluice/error.h"
#include "sluice/rules_file.h"

namespace sluice::cli {
namespace {

using std::chrono::milliseconds;

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;
constexpr std::size_t kMaxSecretBytes = 4096;

std::ifstream open_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  file.peek();
  if (file.is_open() && !file.bad()) return file;
  throw ConfigError("", fmt::format("{}: cannot read the file: {}", path,
                                    std::generic_category().message(errno)));
}

std::string read_secret(const std::string& path) {
  std::string text(kMaxSecretBytes + 1, '\0');
  text.resize(
      static_cast<std::size_t>(open_file(path).read(text.data(), std::ssize(text)).gcount()));
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  absl::StripAsciiWhitespace(&text);
  if (text.empty() || text.size() >= kMaxSecretBytes) {
    throw ConfigError(
        "", fmt::format("{}: must hold a secret of under {} bytes", path, kMaxSecretBytes));
  }
  return text;
}

/// Declares the flags of `serve`, each with its SLUICE_ variable.
class ServeCommand {
 public:
  explicit ServeCommand(CLI::App& app)
      : command_(app.add_subcommand("serve", "Serve the HTTP API")) {
    settings_.http.threads = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
    add_server_flags();
    add_access_flags();
    add_redis_flags();
    add_limiter_flags();
    command_->callback([this] { run(); });
  }

 private:
  CLI::Option* named(CLI::Option* option) {
    const std::string name = absl::StrReplaceAll(option->get_lnames().front(), {{"-", "_"}});
    return option->envname("SLUICE_" + absl::AsciiStrToUpper(name))->group(group_);
  }

  template <typename Value>
  CLI::Option* option(const std::string& name, Value& value, const std::string& type,
                      const std::string& help) {
    return named(command_->add_option(name, value, help))->type_name(type);
  }

  void text(const std::string& name, const std::string& type, const std::string& help,
            const std::function<void(const std::string&)>& set) {
    const auto checked = [name, set](const std::string& value) {
      try {
        set(value);
      } catch (const std::invalid_argument& error) {
        throw CLI::ValidationError(name, error.what());
      }
    };
    named(command_->add_option_function<std::string>(name, checked, help))->type_name(type);
  }

  void duration(const std::string& name, const std::string& help,
                const std::function<void(milliseconds)>& set) {
    text(name, "DURATION", help, [set](const std::string& value) {
      const milliseconds span = detail::parse_duration(value);
      if (span > std::chrono::days(366)) throw std::invalid_argument("must be at most 366d");
      set(span);
    });
  }

  void count(const std::string& name, const std::string& help,
             const std::function<void(std::size_t)>& set) {
    text(name, "N", help, [set](const std::string& value) {
      set(static_cast<std::size_t>(detail::parse_amount(value)));
    });
  }

  void secret(const std::string& name, std::string& value, const std::string& help) {
    CLI::Option* direct = option(name, value, "SECRET", help + "; others can see a flag's value");
    text(name + "-file", "FILE", "The same, from a file",
         [&value](const std::string& path) { value = read_secret(path); });
    direct->excludes(name + "-file");
  }

  void add_server_flags() {
    group_ = "Server";
    server::HttpSettings& http = settings_.http;
    option("--rules", settings_.rules_file, "FILE", "The rules, in YAML");
    option("--listen", http.listen, "HOST:PORT", "Default: 127.0.0.1:8080");
    option("--threads", http.threads, "N", "Default: one per core, up to 8")
        ->check(CLI::Range(1, 256));
    option("--max-connections", http.max_connections, "N", "Default: 20000")
        ->check(CLI::Range(1, 10'000'000));
    duration("--idle-timeout", "Closes silent connections. Default: 75s",
             [&http](milliseconds span) {
               if (span.count() == 0) throw std::invalid_argument("must be above 0");
               http.idle_timeout = span;
             });
    duration("--drain-delay", "Goes on serving after SIGTERM, with /readyz failing. Default: 0s",
             [this](milliseconds span) { settings_.drain_delay = span; });
    named(command_->add_flag("--x-ratelimit-headers", settings_.legacy_headers,
                             "Also sends X-RateLimit-Limit, -Remaining and -Reset"));
    count("--max-keys", "The most counters in memory, without --redis. Default: 1000000",
          [this](std::size_t keys) { settings_.memory.max_keys(keys); });
  }

  void add_access_flags() {
    group_ = "Access";
    server::GuardSettings& guard = settings_.guard;
    secret("--token", guard.token, "The bearer token that clients must send");
    secret("--admin-token", guard.admin_token, "The bearer token for /v1/reset");
    named(command_->add_flag("--no-auth", guard.no_auth, "Serves beyond loopback without a token"));
    option("--allow-host", guard.allowed_hosts, "NAME",
           "Another Host that callers without a token use")
        ->delimiter(',');
  }

  void add_redis_flags() {
    group_ = "Redis";
    RedisOptions& redis = settings_.redis;
    option(
        "--redis", settings_.redis_url, "URL",
        "redis://, rediss://, unix://, redis+cluster://H:P,H:P or redis+sentinel://H:P,H:P/NAME. "
        "Without it, counters live in this process");
    duration("--redis-timeout", "The deadline of each call. Default: 100ms",
             [&redis](milliseconds span) { redis.timeout(span); });
    text("--redis-prefix", "TEXT", "Starts every key. Default: sluice:",
         [&redis](const std::string& prefix) { redis.key_prefix(prefix); });
    count("--redis-max-pending", "The most unanswered calls. Default: 65536",
          [&redis](std::size_t calls) { redis.max_pending(calls); });
    text("--redis-username", "NAME", "An ACL user",
         [&redis](const std::string& name) { redis.username(name); });
    secret("--redis-password", redis_password_, "Replaces the one in the URL");
    option("--sentinel-username", sentinel_username_, "NAME", "An ACL user of the sentinels");
    secret("--sentinel-password", sentinel_password_, "For the sentinels themselves");
    text("--redis-ca", "FILE", "Trusts this PEM file instead of the system's authorities",
         [&redis](const std::string& file) { redis.tls_ca(file); });
    option("--redis-cert", certificate_, "FILE", "A client certificate");
    option("--redis-key", certificate_key_, "FILE", "Its private key");
    text("--redis-server-name", "NAME", "The name on the certificates, if not the host's",
         [&redis](const std::string& name) { redis.tls_server_name(name); });
  }

  void add_limiter_flags() {
    group_ = "Accounting and outages";
    LimiterOptions& limiter = settings_.limiter;
    count("--max-waiters", "The most callers held at once. Default: 100000",
          [&limiter](std::size_t waiters) { limiter.max_waiters(waiters); });
    duration("--id-lifetime", "How long an admitted id is remembered. Default: 5m",
             [&limiter](milliseconds span) { limiter.id_lifetime(span); });
    duration("--ticket-lifetime", "How long a ticket can be settled. Default: 15m",
             [&limiter](milliseconds span) { limiter.ticket_lifetime(span); });
    option("--local-share", local_share_, "FRACTION",
           "This instance's part of each limit in an outage. Default: 1 / instances");
    duration("--allow-for", "How long on_failure: allow lasts. Default: 1m",
             [this](milliseconds span) { allow_for_ = span; });
    count("--allow-count", "How many requests each such rule lets through. Default: 100000",
          [this](std::size_t requests) { allow_count_ = static_cast<std::int64_t>(requests); });
  }

  void run() {
    settings_.redis.password(redis_password_)
        .sentinel_credentials(sentinel_username_, sentinel_password_)
        .tls_client_certificate(certificate_, certificate_key_);
    settings_.limiter.allow_on_failure(allow_for_, allow_count_);
    if (local_share_) settings_.limiter.local_share(*local_share_);
    server::serve(settings_);
  }

  CLI::App* command_;
  std::string group_;
  server::ServeSettings settings_;
  std::string redis_password_;
  std::string sentinel_username_;
  std::string sentinel_password_;
  std::string certificate_;
  std::string certificate_key_;
  std::optional<double> local_share_;
  milliseconds allow_for_ = detail::LimiterSettings().allow_for;
  std::int64_t allow_count_ = detail::LimiterSettings().allow_count;
};

void validate(const std::string& file) {
  const std::size_t rules = load_rules(file).size();
  std::cout << fmt::format("{}: ok, {} rule{}\n", file, rules, rules == 1 ? "" : "s");
}

bool replay_file(const std::string& rules_file, const std::string& trace, bool decisions) {
  const std::vector<Rule> rules = load_rules(rules_file);
  std::ifstream file = trace == "-" ? std::ifstream() : open_file(trace);
  std::ios::sync_with_stdio(false);
  return replay::replay(
      rules, trace, decisions,
      {.trace = trace == "-" ? std::cin : file, .out = std::cout, .errors = std::cerr});
}

int run(int argc, char** argv) {
  CLI::App app("Sluice: rate limits that many processes share through Redis.", "sluice");
  app.set_version_flag("--version", "sluice " SLUICE_VERSION);
  app.get_formatter()->column_width(34);
  ServeCommand serve(app);

  std::string rules;
  CLI::App* check = app.add_subcommand("validate", "Check a rules file");
  check->add_option("FILE", rules, "The rules, in YAML")->required();
  check->callback([&] { validate(rules); });

  std::string trace;
  bool decisions = false;
  bool succeeded = true;
  CLI::App* replay = app.add_subcommand("replay", "Run recorded requests through a rules file");
  replay->add_option("--rules", rules, "The rules, in YAML")->type_name("FILE")->required();
  replay->add_flag("--decisions", decisions, "Prints one decision per line instead of a summary");
  replay->add_option("TRACE", trace, "JSON Lines: acquire bodies with a time; - for standard input")
      ->required();
  replay->callback([&] { succeeded = replay_file(rules, trace, decisions); });

  try {
    app.require_subcommand(0, 1)->parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kBadUsage;
  }
  if (!std::cout.flush()) throw std::runtime_error("the output could not be written");
  return succeeded ? 0 : kFailure;
}

}  // namespace
}  // namespace sluice::cli

int main(int argc, char** argv) {
  try {
    return sluice::cli::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "sluice: " << error.what() << '\n';
    return sluice::cli::kFailure;
  }
}
