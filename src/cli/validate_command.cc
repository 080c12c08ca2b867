#include <fmt/format.h>

#include <iostream>

#include "cli/commands.h"
#include "server/config/config.h"
#include "server/envoy/domains.h"

namespace sluice::cli {
namespace {

struct ValidateCommand {
  std::string file;
  bool envoy = false;
  bool merges_domains = false;
  bool strict = false;

  void declare(CLI::App& command) {
    command.add_option("FILE", file, "The rules, in YAML")->required();
    command.add_flag("--strict", strict, "Fails on a warning");
    CLI::Option* is_envoy =
        command.add_flag("--envoy", envoy, "It is a file or folder for --envoy-config");
    command.add_flag("--envoy-merge-domains", merges_domains, "As for sluice serve")
        ->needs(is_envoy);
  }

  [[nodiscard]] bool run() const {
    if (envoy) {
      const server::EnvoyDomainsPtr domains = server::load_envoy_domains(file, merges_domains);
      return conclude(domains->warnings, domains->by_name.size(), "domain");
    }
    const server::ConfigPtr config = server::load_config(file);
    std::vector<std::string> warnings = config->warnings;
    if (config->is_for_proxy)
      std::ranges::copy(config->proxy_warnings, std::back_inserter(warnings));
    return conclude(warnings, config->rules.size(), "rule");
  }

  [[nodiscard]] bool conclude(const std::vector<std::string>& warnings, std::size_t count,
                              std::string_view noun) const {
    for (const std::string& warning : warnings) std::cerr << warning << '\n';
    if (strict && !warnings.empty()) {
      std::cerr << fmt::format("{}: --strict allows no warning\n", file);
      return false;
    }
    std::cout << fmt::format("{}: ok, {} {}{}\n", file, count, noun, count == 1 ? "" : "s");
    return true;
  }
};

}  // namespace

void add_validate_command(CLI::App& app, bool& succeeded) {
  const auto validate = std::make_shared<ValidateCommand>();
  validate->declare(
      *app.add_subcommand("validate", "Check a rules file")->callback([validate, &succeeded] {
        succeeded = validate->run();
      }));
}

}  // namespace sluice::cli
