#include <fmt/format.h>

#include <iostream>

#include "cli/commands.h"
#include "server/config/config.h"
#include "server/envoy/domains.h"

namespace sluice::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

void validate(const std::string& file, bool envoy) {
  std::size_t count = 0;
  if (envoy) {
    const server::EnvoyDomainsPtr domains = server::load_envoy_domains(file);
    for (const std::string& warning : domains->warnings) std::cerr << warning << '\n';
    count = domains->by_name.size();
  } else {
    const server::ConfigPtr config = server::load_config(file);
    for (const std::string& warning : config->warnings) std::cerr << warning << '\n';
    if (config->is_for_proxy) {
      for (const std::string& warning : config->proxy_warnings) std::cerr << warning << '\n';
    }
    count = config->rules.size();
  }
  std::cout << fmt::format("{}: ok, {} {}{}\n", file, count, envoy ? "domain" : "rule",
                           count == 1 ? "" : "s");
}

int run(int argc, char** argv) {
  CLI::App app("Sluice: rate limits that many processes share through Redis.", "sluice");
  app.set_version_flag("--version", "sluice " SLUICE_VERSION);
  app.get_formatter()->column_width(34);
  add_serve_command(app);

  std::string file;
  bool envoy = false;
  CLI::App* check = app.add_subcommand("validate", "Check a rules file");
  check->add_option("FILE", file, "The rules, in YAML")->required();
  check->add_flag("--envoy", envoy, "It is a file or folder for --envoy-config");
  check->callback([&] { validate(file, envoy); });

  bool succeeded = true;
  add_replay_command(app, succeeded);
  add_admin_commands(app);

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
