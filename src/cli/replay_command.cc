#include <fmt/format.h>

#include "algorithms/calendar.h"
#include "algorithms/time_zones.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "replay/replay.h"
#include "server/forms/addresses.h"
#include "server/identity/client_address.h"
#include "server/identity/stated.h"

namespace sluice::cli {
namespace {

double parse_share(const std::string& text) {
  if (const std::optional<double> share = read_share(text); share && *share < 1) return *share;
  throw std::invalid_argument("must be a share under 100%, like 1% or 0.01");
}

absl::TimeZone parse_zone(const std::string& name) {
  absl::TimeZone zone;
  if (detail::find_time_zone(name) != nullptr && absl::LoadTimeZone(name, &zone)) return zone;
  throw std::invalid_argument(detail::missing_time_zone_data().value_or(
      "must be an IANA name with its capitals, like Europe/Paris"));
}

std::string logged_client(std::string_view peer, std::string_view forwarded_for,
                          const server::TrustedProxies& proxies) {
  const std::optional<detail::IpAddress> address = server::parse_hop(peer);
  if (!address) return std::string(peer);
  server::Head head;
  head.add("X-Forwarded-For", forwarded_for);
  return server::address_text(server::client_address(*address, head, proxies).address);
}

replay::Derivation derivation_for(const server::ConfigPtr& config,
                                  const server::TrustedProxies& proxies) {
  replay::Derivation derivation{
      .set = [config](
                 Attributes& attributes, std::string_view name,
                 std::string_view value) { server::set_stated(attributes, name, value, *config); },
      .restore =
          [config](Attributes& attributes) { server::mark_as_via_says(attributes, *config); },
      .target_attributes = {"path"}};
  for (const server::AttributeSource& source : config->sources) {
    if (source.is_in_target()) derivation.target_attributes.insert(source.attribute);
    if (source.kind == server::AttributeSource::Kind::header)
      derivation.header_attributes.emplace(source.attribute, source.name);
  }
  if (!proxies.networks.empty()) {
    derivation.client = [proxies](std::string_view peer, std::string_view forwarded_for) {
      return logged_client(peer, forwarded_for, proxies);
    };
  }
  return derivation;
}

struct ReplayCommand {
  replay::ReplaySettings settings;
  std::string rules_file;
  std::string format = "table";
  std::string of = "requests";
  bool decisions = false;
  std::vector<std::string> mappings;
  std::vector<std::string> trusted_proxies;

  void declare(CLI::App& command) {
    command.add_option("--rules", rules_file, "The rules, in YAML")->type_name("FILE")->required();
    command
        .add_option("TRACE", settings.trace,
                    "An access log, JSON or CSV, gzipped or not; - for standard input")
        ->required();
    CLI::Option* each = command.add_flag("--decisions", decisions,
                                         "Prints one decision per line instead of a report");
    command.add_option("--format", format, "Of the report. Default: table")
        ->check(CLI::IsMember({"table", "json", "html"}))
        ->excludes(each);
    command
        .add_flag("--compare", settings.compare, "Also tries each rule alone with every algorithm")
        ->excludes(each);
    CLI::Option* suggest =
        add_parsed(
            command, "--suggest", "SHARE",
            "Finds the lowest limits that deny at most this share, like 1%",
            [this](const std::string& text) { settings.goal = {.share = parse_share(text)}; })
            ->excludes(each);
    command.add_option("--of", of, "What that is a share of. Default: requests")
        ->check(CLI::IsMember({"requests", "keys"}))
        ->needs(suggest);
    add_parsed(command, "--timezone", "NAME",
               "For times without an offset, and for the table and HTML reports",
               [this](const std::string& name) { settings.times.zone = parse_zone(name); });
    command
        .add_option("--time-format", settings.times.format,
                    "As for strptime, or the unit of a number: s, ms, us or ns")
        ->type_name("FORMAT");
    command
        .add_option("--map", mappings,
                    "Takes the time, an attribute or a cost from a field; A+B sums costs")
        ->type_name("NAME=FIELD")
        ->allow_extra_args(false);
    command
        .add_option("--trusted-proxy", trusted_proxies, "A proxy whose X-Forwarded-For is believed")
        ->type_name("CIDR")
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  [[nodiscard]] replay::Fields fields_for(const server::ConfigPtr& config) const {
    const server::TrustedProxies proxies = {.networks = parse_trusted_proxies(trusted_proxies)};
    try {
      std::vector<replay::Mapping> parsed;
      std::ranges::transform(mappings, std::back_inserter(parsed), replay::parse_mapping);
      return {config->rules, derivation_for(config, proxies), std::move(parsed)};
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError("--map", error.what());
    }
  }

  bool run() {
    settings.rules_yaml = detail::read_small_file(rules_file);
    const server::ConfigPtr config =
        server::parse_config(settings.rules_yaml, rules_file, server::Credentials::skip);
    settings.rules = config->rules;
    if (settings.goal) settings.goal->of_keys = of == "keys";
    if (format != "table")
      settings.output = format == "json" ? replay::Output::json : replay::Output::html;
    if (decisions) settings.output = replay::Output::decisions;
    std::ios::sync_with_stdio(false);
    return replay::replay(settings, fields_for(config));
  }
};

}  // namespace

void add_replay_command(CLI::App& app, bool& succeeded) {
  const auto replay = std::make_shared<ReplayCommand>();
  replay->declare(*app.add_subcommand("replay", "Try rules on recorded traffic")
                       ->callback([replay, &succeeded] { succeeded = replay->run(); }));
}

}  // namespace sluice::cli
